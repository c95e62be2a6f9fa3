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

// calls cuts the array into pieces, which the ranks take in turn. All make as many calls.
func (s share) calls() (list []call) {
	grid := make([]int, len(s.Shape))
	for i, n := range s.Shape {
		grid[i] = (n + s.Piece[i] - 1) / s.Piece[i]
	}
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

// sweep moves an array piece by piece.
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
	each := func(d *h5.Dataset, err error, move func(*h5.Dataset, any, ...h5.TransferOption) error) error {
		options := make(transferOptions, 1, 2)
		if s.Ranks > 1 && !s.Independent {
			options = append(options, h5.Collective())
		}
		for i := 0; i < len(calls) && err == nil; i++ {
			c := &calls[i]
			options[0] = h5.At(space.Hyperslab(c.start[:dims], c.stride[:dims], c.count[:dims], nil))
			err = move(d, buf[c.from:c.to], options...)
		}
		return err
	}
	return newJob(buf, func(f *h5.File) error {
		if s.action == edit {
			d, err := f.OpenDataset("data")
			return each(d, err, (*h5.Dataset).Write)
		}
		d, err := s.create(f, dtype.Float32)
		return each(d, err, (*h5.Dataset).Write)
	}, func(f *h5.File) error {
		d, err := f.OpenDataset("data")
		return each(d, err, (*h5.Dataset).Read)
	})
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
	w.spec = spec{Kind: "sweep", Ranks: pick(r, 1, 1, 2), Count: pick(r, 1, 30, 1000, 20_000, 20_000), Shuffled: r.IntN(3) == 0, Cyclic: r.IntN(8) == 0}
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
	return w
}

// affordable leaves out the sweeps that libhdf5 takes minutes over, and chunks that nobody would choose.
func (w workload) affordable() bool {
	elements, touched := product(w.Shape), 1
	calls := min(w.Count, elements/product(w.Piece))
	if elements < 1<<14 || elements > 1<<25 || w.Cyclic && calls > 30 {
		return false
	}
	if w.Chunks == nil {
		return calls*product(w.Piece[:len(w.Piece)-1]) <= 1<<20
	}
	for i, n := range w.Chunks {
		touched *= (w.Piece[i]+n-1)/n + 1
	}
	chunk := product(w.Chunks)
	if w.Ranks > 1 && calls*touched*chunk > 1<<28 { // in parallel it has no chunk cache to write through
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
		{"cyclic", w.Cyclic}, {"shuffled", w.Shuffled}, {"chunks " + joinSizes(w.Chunks), w.Chunks != nil},
		{w.Filter, w.Filter != ""}, {w.Stored, w.Stored != ""}, {"2 ranks", w.Ranks > 1}, {"independent", w.Independent},
	} {
		if word.said {
			words = append(words, word.text)
		}
	}
	return strings.Join(words, " ")
}
