package main

import (
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

type transferOptions = []h5.TransferOption

func at(sel space.Selection) transferOptions { return transferOptions{h5.At(sel)} }

func everything() transferOptions { return nil }

// array returns the job of moving buf in one call. choose is timed, as building selections is.
func array[T any](s share, buf []T, choose func() transferOptions) job {
	options := func() transferOptions {
		if s.Ranks > 1 {
			return append(choose(), h5.Collective())
		}
		return choose()
	}
	return newJob(buf, func(f *h5.File) error {
		d, err := s.create(f, "data", dtype.Of[T]())
		if err != nil {
			return err
		}
		return d.Write(buf, options()...)
	}, func(f *h5.File) error {
		d, err := f.OpenDataset("data")
		if err != nil {
			return err
		}
		return d.Read(buf, options()...)
	})
}

var pipelines = map[string][]filter.Filter{
	"gzip":       {filter.Shuffle(), filter.Gzip(4)},
	"zstd":       {filter.Shuffle(), filter.Zstd(3)},
	"lz4":        {filter.Shuffle(), filter.LZ4()},
	"fletcher32": {filter.Fletcher32()},
	"blosc":      {filter.Blosc(filter.WithLZ4, 5, filter.ByteShuffle)},
	"bitshuffle": {filter.Bitshuffle(filter.WithLZ4)},
}

var storedTypes = map[string]dtype.Type{
	"f64":   dtype.Float64,
	"f32be": dtype.WithOrder(dtype.Float32, dtype.BigEndian),
	"i16be": dtype.WithOrder(dtype.Int16, dtype.BigEndian),
}

// create makes the array, for elements that are of type t in memory.
func (s share) create(f *h5.File, name string, t dtype.Type) (*h5.Dataset, error) {
	if s.Stored != "" {
		t = storedTypes[s.Stored]
	}
	var options []h5.DatasetOption
	if s.Chunks != nil {
		options = append(options, h5.Chunks(s.Chunks...))
	}
	if s.Filter != "" {
		options = append(options, h5.Filters(pipelines[s.Filter]...))
	}
	if axes := map[string]int{"extensible": 1, "btree2": 2}[s.Format]; axes > 0 {
		options = append(options, h5.MaxShape(append(slices.Repeat([]int{h5.Unlimited}, axes), s.Shape[axes:]...)...))
	}
	return f.CreateDataset(name, t, s.Shape, options...)
}

// split returns this rank's box when the ranks divide one axis.
func (s share) split(axis int) (start, size []int) {
	start, size = make([]int, len(s.Shape)), slices.Clone(s.Shape)
	start[axis] = s.Shape[axis] * s.rank / s.Ranks
	size[axis] = s.Shape[axis]*(s.rank+1)/s.Ranks - start[axis]
	return start, size
}

// slab returns the values of this rank's part of the first axis.
func (s share) slab() []float32 {
	start, size := s.split(0)
	height, width := size[len(size)-2], size[len(size)-1]
	buf := make([]float32, product(size))
	for i := range len(buf) / width {
		z, y, row := start[0]+i/height, i%height, buf[i*width:][:width]
		for x := range row {
			row[x] = field(z, y, x)
		}
	}
	switch {
	case s.Rounded:
		for i, v := range buf {
			buf[i] = math.Float32frombits((math.Float32bits(v) + 0x800) &^ 0xfff)
		}
	case s.Stored == "i16be":
		for i, v := range buf {
			buf[i] = float32(math.Floor(float64(v) * 256))
		}
	}
	return buf
}

// slabs splits the first axis among the ranks. One rank moves the whole array.
func slabs(s share) job {
	switch {
	case s.edited():
		return middlePlane(s)
	case s.Fresh && s.action == read:
		return fresh(s.slab())
	case s.Ranks == 1:
		return array(s, s.slab(), everything)
	}
	return array(s, s.slab(), func() transferOptions { return at(space.Box(s.split(0))) })
}

// fresh reads into a slice that the call allocates, from a heap that has returned its memory.
func fresh(buf []float32) job {
	return job{
		clear:  func() { buf = nil; debug.FreeOSMemory() },
		digest: func() uint64 { return digest(buf) },
		read: func(f *h5.File) error {
			d, err := f.OpenDataset("data")
			if err == nil {
				buf, err = h5.Read[float32](d)
			}
			return err
		},
	}
}

// middlePlane negates one plane of an array that exists.
func middlePlane(s share) job {
	buf, z, area := s.slab(), s.Shape[0]/2, product(s.Shape[1:])
	plane := buf[z*area:][:area]
	for i := range plane {
		plane[i] *= -1
	}
	j := array(s, buf, everything)
	j.write = func(f *h5.File) error {
		d, err := f.OpenDataset("data")
		if err != nil {
			return err
		}
		return d.Write(plane, h5.At(space.Box([]int{z, 0, 0}, []int{1, s.Shape[1], s.Shape[2]})))
	}
	return j
}

// pencils splits the last axis, and keeps a layer of ghost cells in memory.
func pencils(s share) job {
	start, size := s.split(2)
	padded := []int{size[0] + 2, size[1] + 2, size[2] + 2}
	buf := make([]float32, product(padded))
	for z := range size[0] {
		for y := range size[1] {
			row := buf[((z+1)*padded[1]+y+1)*padded[2]+1:]
			for x := range size[2] {
				row[x] = field(z, y, start[2]+x)
			}
		}
	}
	return array(s, buf, func() transferOptions {
		return transferOptions{h5.At(space.Box(start, size)), h5.Memory(padded, space.Box([]int{1, 1, 1}, size))}
	})
}

// irregular gives each rank a band of columns: 3×2 blocks, 4×3 apart, in its upper half, and all of its lower.
// With Overlap the blocks fill the band, and the box is the middle of it.
func irregular(s share) job {
	start, size := s.split(1)
	blocks, top, left, height, width := size[0]/2/4, size[0]/2, 0, size[0]-size[0]/2, size[1]
	if s.Overlap {
		blocks, top, left, height, width = size[0]/4, size[0]/4, size[1]/4, size[0]/2, size[1]/2
	}
	var buf []int32
	for y := range size[0] {
		for x := range size[1] {
			if y >= top && y < top+height && x >= left && x < left+width || y < blocks*4 && y%4 < 3 && x < size[1]/3*3 && x%3 > 0 {
				buf = append(buf, int32(y*s.Shape[1]+start[1]+x+1))
			}
		}
	}
	return array(s, buf, func() transferOptions {
		return at(space.Union(
			space.Hyperslab([]int{0, start[1] + 1}, []int{4, 3}, []int{blocks, size[1] / 3}, []int{3, 2}),
			space.Box([]int{top, start[1] + left}, []int{height, width})))
	})
}

// records writes particles of nine fields.
func records(s share) job {
	type particle struct{ X, Y, Z, U, V, W, Mass, Charge, Energy float64 }
	buf := make([]particle, s.Shape[0])
	for i := range buf {
		f := func(member int) float64 { return float64(field(0, member, i)) }
		buf[i] = particle{f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8)}
	}
	return array(s, buf, everything)
}

// columns reads two fields of records.
func columns(s share) job {
	buf := make([]struct{ X, Y float64 }, s.Shape[0])
	for i := range buf {
		buf[i].X, buf[i].Y = float64(field(0, 0, i)), float64(field(0, 1, i))
	}
	return array(s, buf, everything)
}

// strided reads every fourth element along each axis.
func strided(s share) job {
	count := []int{(s.Shape[0] + 3) / 4, (s.Shape[1] + 3) / 4, (s.Shape[2] + 3) / 4}
	buf := make([]float32, product(count))
	for i := range buf {
		buf[i] = field(i/count[2]/count[1]*4, i/count[2]%count[1]*4, i%count[2]*4)
	}
	return array(s, buf, func() transferOptions { return at(space.Hyperslab([]int{0, 0, 0}, []int{4, 4, 4}, count, nil)) })
}

// points reads random elements.
func points(s share) job {
	coords, buf := make([]int, 3*s.Count), make([]float32, s.Count)
	for i := range coords {
		coords[i] = mix(i) % s.Shape[i%3]
	}
	for i := range buf {
		buf[i] = field(coords[3*i], coords[3*i+1], coords[3*i+2])
	}
	return array(s, buf, func() transferOptions { return at(space.Points(3, coords)) })
}

// boxes reads the union of random boxes of up to 12×12.
func boxes(s share) job {
	list := make([]struct{ start, size [2]int }, s.Count)
	covered, width := make([]bool, product(s.Shape)), s.Shape[1]
	for i := range list {
		b := &list[i]
		for axis, n := range s.Shape {
			b.size[axis] = 1 + mix(4*i+2+axis)%min(n, 12)
			b.start[axis] = mix(4*i+axis) % (n - b.size[axis] + 1)
		}
		for cell := range b.size[0] * b.size[1] {
			covered[(b.start[0]+cell/b.size[1])*width+b.start[1]+cell%b.size[1]] = true
		}
	}
	var buf []float32
	for i, inside := range covered {
		if inside {
			buf = append(buf, field(0, i/width, i%width))
		}
	}
	return array(s, buf, func() transferOptions {
		parts := make([]space.Selection, len(list))
		for i := range list {
			parts[i] = space.Box(list[i].start[:], list[i].size[:])
		}
		return at(space.Union(parts...))
	})
}

// rows reads random rows, one in each call.
func rows(s share) job {
	height, width := s.Shape[0], s.Shape[1]
	buf := make([]float32, s.Count*width)
	for i := range buf {
		buf[i] = field(0, mix(i/width)%height, i%width)
	}
	return newJob(buf, nil, func(f *h5.File) error {
		d, err := f.OpenDataset("data")
		for i := 0; i < s.Count && err == nil; i++ {
			err = d.Read(buf[i*width:][:width], h5.At(space.Box([]int{mix(i) % height, 0}, []int{1, width})))
		}
		return err
	})
}

// appends grows a dataset by one row in each call.
func appends(s share) job {
	buf, width := s.slab(), s.Shape[1]
	return newJob(buf, func(f *h5.File) error {
		d, err := f.CreateDataset("data", dtype.Float32, []int{0, width}, h5.Chunks(s.Chunks...), h5.MaxShape(h5.Unlimited, width))
		for i := 0; i < len(buf) && err == nil; i += width {
			_, err = d.Append(buf[i : i+width])
		}
		return err
	}, nil)
}

func shortString(i int) string { return fmt.Sprint("item-", mix(i)>>(i%24)) }

// shortStrings moves variable-length strings of 6 to 15 bytes.
func shortStrings(s share) job {
	buf := make([]string, s.Shape[0])
	for i := range buf {
		buf[i] = shortString(i)
	}
	j := array(s, buf, everything)
	j.digest = func() uint64 { return digestStrings(buf) }
	return j
}
