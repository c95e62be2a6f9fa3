package main

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A workload is one row of the table.
type workload struct {
	name   string
	action action
	target float64 // for libhdf5's time over h5's
	spec
}

// A spec describes a file and how it is used. Both sides write and read every kind.
type spec struct {
	Kind          string // a key of kinds
	Ranks         int
	Shape, Chunks []int
	Count         int    // of points, boxes, calls, steps or datasets
	Width         int    // elements in each attribute
	Edits         int    // places that an edit changes
	Stored        string // "i16be", "f32be", "f64" or "string", if not as in memory
	Filter        string // a key of pipelines
	Format        string // "earliest", or the chunk index: "extensible", "btree2" or "implicit"
	Rounded       bool   // to 11 bits of mantissa
	Flush         string // after each step: "sync" or "nosync", which also opens the file with NoSync
	Overlap       bool   // an irregular box lies across the blocks
	Fresh         bool   // a read goes to memory that was never touched
	Flat          bool   // all datasets are in one group
	HTTP          bool   // a read goes through a server

	// For a sweep, of at most Count pieces.
	Piece       []int
	Arrays      int
	Appended    bool // the arrays grow by each piece
	Flushed     bool // after each piece
	Shuffled    bool // the pieces come in no order
	Cyclic      bool // each piece is spread evenly over the array
	Independent bool // h5's calls are not collective
}

type action string

const (
	write   action = "write"
	read    action = "read"
	check   action = "check"   // an untimed read, which leaves nothing out
	edit    action = "edit"    // of a file that libhdf5 wrote
	replace action = "replace" // a write over such a file
)

// reads reports whether the action leaves the file alone.
func (a action) reads() bool { return a == read || a == check }

var (
	cube   = []int{512, 512, 512}
	volume = []int{320, 256, 256}
	tile   = []int{64, 64, 64}

	block            = spec{Kind: "slabs", Ranks: 2, Shape: cube}
	pencil           = spec{Kind: "pencils", Ranks: 2, Shape: []int{256, 512, 512}}
	irregularPlain   = spec{Kind: "irregular", Ranks: 2, Shape: []int{2048, 3072}}
	irregularChunked = spec{Kind: "irregular", Ranks: 2, Shape: []int{512, 768}, Chunks: []int{4, 4}}
	parallelGzip     = spec{Kind: "slabs", Ranks: 2, Shape: volume, Chunks: tile, Filter: "gzip"}
	contiguous       = spec{Kind: "slabs", Ranks: 1, Shape: cube}
	serialGzip       = spec{Kind: "slabs", Ranks: 1, Shape: volume, Chunks: tile, Filter: "gzip"}
	roundedGzip      = spec{Kind: "slabs", Ranks: 1, Shape: volume, Chunks: tile, Filter: "gzip", Rounded: true}
	serialZstd       = spec{Kind: "slabs", Ranks: 1, Shape: volume, Chunks: tile, Filter: "zstd"}
	manyObjects      = spec{Kind: "tree", Ranks: 1, Count: 20_000}
	manyStrings      = spec{Kind: "strings", Ranks: 1, Shape: []int{1_000_000}}
)

var workloads = []workload{
	{"block-write", write, 2, block},
	{"block-read", read, 1.2, block},
	{"pencil-write", write, 2, pencil},
	{"pencil-read", read, 1.6, pencil},
	{"irregular-write", write, 5, irregularPlain},
	{"irregular-read", read, 5, irregularPlain},
	{"irregular-chunked-write", write, 8, irregularChunked},
	{"irregular-chunked-read", read, 8, irregularChunked},
	{"gzip-write", write, 7, parallelGzip},
	{"gzip-read", read, 1.8, parallelGzip},
	{"steps", write, 3, spec{Kind: "steps", Ranks: 2, Count: 500}},
	{"steps-flush", write, 1.2, spec{Kind: "steps", Ranks: 2, Count: 500, Flush: "sync"}},
	{"steps-flush-nosync", write, 3, spec{Kind: "steps", Ranks: 2, Count: 500, Flush: "nosync"}},
	{"contig-write", write, 2, contiguous},
	{"contig-read", read, 2, contiguous},
	{"serial-gzip-write", write, 10, serialGzip},
	{"serial-gzip-read", read, 2.8, serialGzip},
	{"rounded-gzip-write", write, 6, roundedGzip},
	{"rounded-gzip-read", read, 2.2, roundedGzip},
	{"zstd-write", write, 2, serialZstd},
	{"zstd-read", read, 2.2, serialZstd},
	{"convert-i16-read", read, 50, spec{Kind: "slabs", Ranks: 1, Shape: []int{128, 256, 256}, Stored: "i16be"}},
	{"convert-f64-read", read, 2.5, spec{Kind: "slabs", Ranks: 1, Shape: []int{256, 512, 512}, Stored: "f64"}},
	{"column-read", read, 4, spec{Kind: "columns", Ranks: 1, Shape: []int{8 << 20}}},
	{"strided-read", read, 8, spec{Kind: "strided", Ranks: 1, Shape: cube, Chunks: tile}},
	{"points-read", read, 30, spec{Kind: "points", Ranks: 1, Shape: cube, Chunks: tile, Count: 1_000_000}},
	{"union-build", read, 50, spec{Kind: "boxes", Ranks: 1, Shape: []int{4096, 4096}, Count: 5000}},
	{"small-reads", read, 4, spec{Kind: "rows", Ranks: 1, Shape: []int{1 << 18, 64}, Count: 100_000}},
	{"append", write, 5, spec{Kind: "appends", Ranks: 1, Shape: []int{100_000, 16}, Chunks: []int{1024, 16}}},
	{"meta-create", write, 5, manyObjects},
	{"meta-walk", read, 5, manyObjects},
	{"strings-write", write, 3, manyStrings},
	{"strings-read", read, 5, manyStrings},
}

// scaled returns s with about factor times the elements and calls. Its sizes are odd, so that
// neither chunks nor ranks divide them.
func (s spec) scaled(factor float64) spec {
	if factor == 1 {
		return s
	}
	s.Count = int(math.Ceil(float64(s.Count) * factor))
	s.Edits = int(math.Ceil(float64(s.Edits) * factor))
	s.Shape, s.Chunks = slices.Clone(s.Shape), slices.Clone(s.Chunks)
	axes := s.Shape
	if s.Kind == "rows" || s.Kind == "appends" {
		axes = axes[:1] // a row keeps its size
	}
	for i, n := range axes {
		axes[i] = max(9, int(math.Round(float64(n)*math.Pow(factor, 1/float64(len(axes)))))|1)
	}
	for i := range s.Chunks {
		s.Chunks[i] = min(s.Chunks[i], s.Shape[i])
	}
	if s.Appended {
		s.Piece = append([]int{s.Piece[0]}, s.Shape[1:]...)
	}
	return s
}

// roughBytes estimates the size of the file.
func (s spec) roughBytes() int {
	switch s.Kind {
	case "steps":
		return s.Count * stepValues * 8 * s.Ranks
	case "tree":
		return s.Count * 512
	case "attrs":
		return s.Count * (s.Width*8 + 64)
	case "splash", "h5hut", "openpmd":
		return s.Count * product(s.Shape) * 16
	case "strings":
		return s.Shape[0] * 48
	}
	if s.Stored == "f64" {
		return product(s.Shape) * max(s.Arrays, 1) * 8
	}
	return product(s.Shape) * max(s.Arrays, 1) * 4
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

func joinSizes(sizes []int) string {
	var parts []string
	for _, size := range sizes {
		parts = append(parts, strconv.Itoa(size))
	}
	return strings.Join(parts, "x")
}
