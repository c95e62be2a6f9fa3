package main

import (
	"hash/maphash"
	"math"
	"unsafe"

	"github.com/h5/h5"
)

// mix is the source of random numbers: 32 bits for each i.
func mix(i int) int {
	h := (uint64(i) + 1) * 0x9e3779b97f4a7c15
	return int((h ^ h>>32) * 0xd6e8feb86659fd93 >> 32)
}

// unit is 1 in the fixed point that lets Go and C agree on every bit of field.
const unit = 1 << 26

var waveX, waveY, waveZ = wave(240, 14), wave(320, 9), wave(400, 6)

func wave(period int, amplitude float64) []int {
	values := make([]int, period)
	for i := range values {
		values[i] = int(math.Round(amplitude * unit * math.Sin(2*math.Pi*float64(i)/float64(period))))
	}
	return values
}

// field is a simulation's output: 24, plus three slow waves, plus uniform noise of ±1/64.
func field(z, y, x int) float32 {
	noise := mix(z<<42+y<<21+x)>>11 - unit/64
	return float32(24*unit+waveX[uint(x)%240]+waveY[uint(y)%320]+waveZ[uint(z)%400]+noise) / unit
}

// A job is one rank's share of a workload. Its buffer starts with the values to write, or that a
// read must give.
type job struct {
	write, read func(*h5.File) error
	clear       func()
	digest      func() uint64
}

var seed = maphash.MakeSeed()

// newJob returns a job on buf, whose elements hold no pointers.
func newJob[T any](buf []T, write, read func(*h5.File) error) job {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buf))), len(buf)*int(unsafe.Sizeof(*new(T))))
	return job{write, read, func() { clear(buf) }, func() uint64 { return maphash.Bytes(seed, bytes) }}
}

// kinds prepares the job of each spec.Kind. Those that pick from an array write all of it.
var kinds = map[string]struct{ write, read func(share) job }{
	"slabs":     {slabs, slabs},
	"pencils":   {pencils, pencils},
	"irregular": {irregular, irregular},
	"columns":   {records, columns},
	"strided":   {slabs, strided},
	"points":    {slabs, points},
	"boxes":     {slabs, boxes},
	"rows":      {slabs, rows},
	"appends":   {appends, slabs},
	"strings":   {shortStrings, shortStrings},
	"steps":     {steps, steps},
	"tree":      {tree, tree},
}

// A share is what one rank is asked to do.
type share struct {
	spec
	action action
	rank   int
}

func (s share) prepare() job {
	if s.action == write {
		return kinds[s.Kind].write(s)
	}
	return kinds[s.Kind].read(s)
}
