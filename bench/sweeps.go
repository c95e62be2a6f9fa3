package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

const (
	sweepCount = 100
	// scramble is a prime, so its multiples visit every piece once.
	scramble = 2654435761
)

// A call is one hyperslab of a sweep, and where its values are in the buffer.
type call struct {
	start, stride, count [3]int
	from, to             int
}

// grid returns the number of pieces along each axis.
func (s spec) grid() []int {
	grid := make([]int, len(s.Shape))
	for i, n := range s.Shape {
		grid[i] = (n + s.Piece[i] - 1) / s.Piece[i]
	}
	return grid
}

// calls cuts the array into pieces, which the ranks take in turn. All make as many calls.
func (s share) calls() (list []call) {
	grid := s.grid()
	pieces, at := product(grid), 0
	used := min(s.Count, pieces)
	for k := s.rank; k-s.rank < used; k += s.Ranks {
		c, rest := call{from: at}, k
		if s.Shuffled {
			rest = k * scramble % pieces
		}
		for i, n := range slices.Backward(grid) {
			c.start[i], c.stride[i] = rest%n*s.Piece[i], 1
			c.count[i] = min(s.Piece[i], s.Shape[i]-c.start[i])
			if s.Cyclic {
				c.start[i], c.stride[i], c.count[i] = rest%n, n, (s.Shape[i]-rest%n+n-1)/n
			}
			rest /= n
		}
		if k >= used {
			c.count = [3]int{}
		}
		at += product(c.count[:len(grid)])
		c.to = at
		list = append(list, c)
	}
	return list
}

// sweep moves arrays piece by piece: each piece of all the arrays, which hold the same values, before the next.
func sweep(s share) job {
	calls, dims, sign := s.calls(), len(s.Shape), float32(1)
	if s.edited() {
		sign = -1
	}
	buf := make([]float32, calls[len(calls)-1].to)
	for _, c := range calls {
		for i := range c.to - c.from {
			var at [3]int
			for axis, rest := dims-1, i; axis >= 0; axis, rest = axis-1, rest/c.count[axis] {
				at[3-dims+axis] = c.start[axis] + rest%c.count[axis]*c.stride[axis]
			}
			buf[c.from+i] = sign * field(at[0], at[1], at[2])
		}
	}
	buf = slices.Repeat(buf, s.Arrays)
	move := func(f *h5.File) error {
		arrays, err := s.sweptArrays(f)
		for i := 0; i < len(calls) && err == nil; i++ {
			for n := 0; n < len(arrays) && err == nil; n++ {
				err = s.move(arrays[n], &calls[i], buf[n*len(buf)/len(arrays):])
			}
			if s.Flushed && err == nil && !s.action.reads() {
				err = f.Flush()
			}
		}
		return err
	}
	return newJob(buf, move, move)
}

func (s share) sweptArrays(f *h5.File) (arrays []*h5.Dataset, err error) {
	if s.Appended {
		s.Shape, s.Format = append([]int{0}, s.Shape[1:]...), "extensible"
	}
	arrays = make([]*h5.Dataset, s.Arrays)
	for n := 0; n < len(arrays) && err == nil; n++ {
		if name := fmt.Sprint("data", n); s.action == write {
			arrays[n], err = s.create(f, name, dtype.Float32)
		} else {
			arrays[n], err = f.OpenDataset(name)
		}
	}
	return arrays, err
}

func (s *share) move(d *h5.Dataset, c *call, buf []float32) (err error) {
	var mode h5.TransferOption
	if s.Ranks > 1 && !s.Independent {
		mode = h5.Collective()
	}
	if s.Appended && s.action == write {
		_, err = d.Append(buf[c.from:c.to], mode)
		return err
	}
	dims := len(s.Shape)
	piece := h5.At(space.Hyperslab(c.start[:dims], c.stride[:dims], c.count[:dims], nil))
	if s.action.reads() {
		return d.Read(buf[c.from:c.to], piece, mode)
	}
	return d.Write(buf[c.from:c.to], piece, mode)
}

// whole returns a sweep that writes all of the arrays that s picks from.
func (s spec) whole() spec {
	s.Ranks, s.Piece, s.Count, s.Edits, s.Cyclic, s.Flushed = 1, s.Shape, 1, 0, false, false
	return s
}

// randomSweeps draws workloads that nobody chose: any shape, layout, filter and type, in any pieces.
func randomSweeps(seed uint64) (list []workload) {
	r := rand.New(rand.NewPCG(seed, 0))
	for len(list) < sweepCount {
		if w := randomSweep(r); w.affordable() {
			w.name = w.describeSweep()
			list = append(list, w)
		}
	}
	return list
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomSweep(r *rand.Rand) workload {
	w := workload{action: pick(r, write, write, read, read, read, edit), target: 1}
	w.spec = spec{
		Kind: "sweep", Ranks: pick(r, 1, 1, 2), Count: pick(r, 1, 30, 1000, 20_000, 20_000),
		Shuffled: r.IntN(3) == 0, Cyclic: r.IntN(8) == 0,
		Arrays: pick(r, 1, 1, 1, 1, 5, 40, 300),
	}
	chunked := r.IntN(3) > 0
	for range pick(r, 2, 3) {
		n := pick(r, 3, 20, 100, 300, 1000, 4000, 30_000)
		n += r.IntN(n) * r.IntN(2)
		part := func() int { return min(n, pick(r, 1, 1+r.IntN(20), 16<<r.IntN(5), 1+r.IntN(n), n)) }
		w.Shape, w.Piece = append(w.Shape, n), append(w.Piece, part())
		if chunked {
			w.Chunks = append(w.Chunks, part())
		}
	}
	if chunked {
		w.Filter = pick(r, "", "", "", "gzip", "zstd", "lz4", "fletcher32")
	}
	if w.Stored = pick(r, "", "", "", "", "f64", "f32be"); w.Ranks > 1 && w.Filter != "" && w.action == write {
		w.Stored = "" // libhdf5 refuses to convert there
	}
	w.Independent = w.Ranks > 1 && r.IntN(2) == 0
	if w.action == edit {
		w.Edits, w.Ranks, w.Independent, w.Flush = 1, 1, false, "nosync"
	}
	if w.action == write && chunked && r.IntN(3) == 0 {
		w.Appended, w.Shuffled, w.Cyclic = true, false, false
		copy(w.Piece[1:], w.Shape[1:])
	}
	if w.action == write && w.Count <= 1000 && r.IntN(4) == 0 {
		w.Flushed, w.Flush = true, "nosync"
	}
	return w
}

// affordable leaves out the sweeps that libhdf5 takes minutes over, and chunks that nobody would choose.
func (w workload) affordable() bool {
	pieces, touched := product(w.grid()), 1
	elements, calls := product(w.Shape)*w.Arrays, min(w.Count, pieces)*w.Arrays
	if elements < 1<<14 || elements > 1<<25 || calls > 50_000 || w.Cyclic && calls > 30 {
		return false
	}
	if w.Chunks == nil {
		return calls*product(w.Piece[:len(w.Piece)-1]) <= 1<<20
	}
	for i, n := range w.Chunks {
		touched *= (w.Piece[i]+n-1)/n + 1
	}
	chunk := product(w.Chunks)
	if (w.Ranks > 1 || w.Flushed) && calls*touched*chunk > 1<<28 { // each call then rewrites its chunks
		return false
	}
	return chunk >= 256 && chunk <= 1<<21 && calls*touched <= 1<<18 && (w.Filter != "gzip" || elements <= 1<<23)
}

func (w workload) describeSweep() string {
	words := []string{string(w.action), joinSizes(w.Shape), fmt.Sprintf("%d×%s", len(share{spec: w.spec}.calls()), joinSizes(w.Piece))}
	for _, word := range []struct {
		text string
		said bool
	}{
		{fmt.Sprint(w.Arrays, " arrays"), w.Arrays > 1}, {"appended", w.Appended}, {"flushed", w.Flushed},
		{"cyclic", w.Cyclic}, {"shuffled", w.Shuffled}, {"chunks " + joinSizes(w.Chunks), w.Chunks != nil},
		{w.Filter, w.Filter != ""}, {w.Stored, w.Stored != ""}, {"2 ranks", w.Ranks > 1}, {"independent", w.Independent},
	} {
		if word.said {
			words = append(words, word.text)
		}
	}
	return strings.Join(words, " ")
}
