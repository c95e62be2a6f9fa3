package main

import (
	"hash/maphash"
	"math"
	"unsafe"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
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

	// openToClose takes the place of write and read, for a job that opens the file itself.
	openToClose func(c *comm.Comm, path string, options []h5.FileOption) error
}

var seed = maphash.MakeSeed()

// newJob returns a job on buf, whose elements hold no pointers.
func newJob[T any](buf []T, write, read func(*h5.File) error) job {
	return job{write: write, read: read, clear: func() { clear(buf) }, digest: func() uint64 { return digest(buf) }}
}

func digest[T any](buf []T) uint64 {
	return maphash.Bytes(seed, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buf))), len(buf)*int(unsafe.Sizeof(*new(T)))))
}

// digestStrings is digest for text.
func digestStrings(buf []string) (sum uint64) {
	for _, text := range buf {
		sum = sum*31 + maphash.String(seed, text)
	}
	return sum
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
	"sweep":     {sweep, sweep},
	"appends":   {appends, slabs},
	"strings":   {shortStrings, shortStrings},
	"steps":     {steps, steps},
	"tree":      {tree, tree},
	"attrs":     {attrs, attrs},
	"splash":    {convention, convention},
	"h5hut":     {convention, convention},
	"openpmd":   {convention, convention},
}

// A share is what one rank is asked to do.
type share struct {
	spec
	action action
	rank   int
}

// edited reports whether the buffer holds the values that an edit leaves.
func (s share) edited() bool { return s.action == edit || s.action == check && s.Edits > 0 }

func (s share) prepare() job {
	if !s.action.reads() {
		return kinds[s.Kind].write(s)
	}
	return kinds[s.Kind].read(s)
}
