package main

// suites holds the workloads of each -suite but "sweeps" and "tools". Outside "core", the target is to be no slower.
var suites = map[string][]workload{
	"core": workloads,

	"calls": {
		{"fresh-small-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{64, 64, 64}, Fresh: true}},
		{"fresh-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: halfCube, Fresh: true}},
		{"fresh-gzip-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: smallVolume, Chunks: tile, Filter: "gzip", Fresh: true}},
		{"few-attrs-write", write, 1, fewAttrs},
		{"few-attrs-read", read, 1, fewAttrs},
		{"many-attrs-write", write, 1, manyAttrs},
		{"many-attrs-read", read, 1, manyAttrs},
		{"large-attrs-write", write, 1, largeAttrs},
		{"large-attrs-read", read, 1, largeAttrs},
		{"string-attrs-write", write, 1, stringAttrs},
		{"string-attrs-read", read, 1, stringAttrs},
		{"one-edit", edit, 1, spec{Kind: "tree", Ranks: 1, Count: 20_000, Edits: 1}},
		{"one-edit-nosync", edit, 1, spec{Kind: "tree", Ranks: 1, Count: 20_000, Edits: 1, Flush: "nosync"}},
		{"many-edits", edit, 1, spec{Kind: "tree", Ranks: 1, Count: 20_000, Edits: 1000}},
		{"many-edits-nosync", edit, 1, spec{Kind: "tree", Ranks: 1, Count: 20_000, Edits: 1000, Flush: "nosync"}},
		{"gzip-edit", edit, 1, spec{Kind: "slabs", Ranks: 1, Shape: smallVolume, Chunks: tile, Filter: "gzip", Edits: 1}},
		{"gzip-edit-nosync", edit, 1, spec{Kind: "slabs", Ranks: 1, Shape: smallVolume, Chunks: tile, Filter: "gzip", Edits: 1, Flush: "nosync"}},
		{"small-replace", replace, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{16, 64, 64}}},
		{"small-replace-nosync", replace, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{16, 64, 64}, Flush: "nosync"}},
		{"replace", replace, 1, spec{Kind: "slabs", Ranks: 1, Shape: smallVolume}},
		{"replace-nosync", replace, 1, spec{Kind: "slabs", Ranks: 1, Shape: smallVolume, Flush: "nosync"}},
	},

	"http": {
		{"http-small-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{16, 64, 64}, HTTP: true}},
		{"http-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: volume, HTTP: true}},
		{"http-gzip-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: volume, Chunks: tile, Filter: "gzip", HTTP: true}},
		{"http-strided-read", read, 1, spec{Kind: "strided", Ranks: 1, Shape: volume, Chunks: []int{32, 32, 32}, HTTP: true}},
		{"http-small-reads", read, 1, spec{Kind: "rows", Ranks: 1, Shape: []int{1 << 19, 64}, Count: 50, HTTP: true}},
		{"http-walk", read, 1, spec{Kind: "tree", Ranks: 1, Count: 2000, HTTP: true}},
	},

	"conventions": conventionWorkloads(),

	"variants": {
		{"odd-chunks-write", write, 1, oddChunks},
		{"odd-chunks-read", read, 1, oddChunks},
		{"thin-chunks-write", write, 1, thinChunks},
		{"thin-chunks-read", read, 1, thinChunks},
		{"odd-gzip-write", write, 1, oddGzip},
		{"odd-gzip-read", read, 1, oddGzip},
		{"tiny-gzip-write", write, 1, tinyGzip},
		{"tiny-gzip-read", read, 1, tinyGzip},
		{"i16be-write", write, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{31, 255, 257}, Stored: "i16be"}},
		{"f64-write", write, 1, spec{Kind: "slabs", Ranks: 1, Shape: odd, Stored: "f64"}},
		{"f32be-write", write, 1, spec{Kind: "slabs", Ranks: 1, Shape: odd, Stored: "f32be"}},
		{"f32be-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: odd, Stored: "f32be"}},
		{"records-write", write, 1, spec{Kind: "columns", Ranks: 1, Shape: []int{500_001}, Chunks: []int{1000}}},
		{"fletcher32-write", write, 1, filtered("fletcher32")},
		{"lz4-write", write, 1, filtered("lz4")},
		{"blosc-write", write, 1, filtered("blosc")},
		{"bitshuffle-write", write, 1, filtered("bitshuffle")},
		{"single-chunk-write", write, 1, singleChunk},
		{"single-chunk-read", read, 1, singleChunk},
		{"fixed-array-write", write, 1, indexed("")},
		{"fixed-array-read", read, 1, indexed("")},
		{"extensible-array-write", write, 1, indexed("extensible")},
		{"extensible-array-read", read, 1, indexed("extensible")},
		{"btree2-write", write, 1, indexed("btree2")},
		{"btree2-read", read, 1, indexed("btree2")},
		{"implicit-read", read, 1, indexed("implicit")},
		{"earliest-chunks-read", read, 1, indexed("earliest")},
		{"earliest-rows-read", read, 1, spec{Kind: "rows", Ranks: 1, Shape: []int{1 << 17, 64}, Chunks: []int{16, 64}, Count: 20_000, Format: "earliest"}},
		{"gzip-rows-read", read, 1, spec{Kind: "rows", Ranks: 1, Shape: []int{1 << 14, 64}, Chunks: []int{256, 64}, Count: 20_000, Filter: "gzip"}},
		{"earliest-walk", read, 1, spec{Kind: "tree", Ranks: 1, Count: 5000, Format: "earliest"}},
	},

	"ranks": {
		{"overlap-write", write, 1, overlapping},
		{"overlap-read", read, 1, overlapping},
		{"8-block-write", write, 1, spec{Kind: "slabs", Ranks: 8, Shape: odd}},
		{"8-block-read", read, 1, spec{Kind: "slabs", Ranks: 8, Shape: odd}},
		{"8-pencil-write", write, 1, spec{Kind: "pencils", Ranks: 8, Shape: odd}},
		{"8-pencil-read", read, 1, spec{Kind: "pencils", Ranks: 8, Shape: odd}},
		{"5-gzip-write", write, 1, spec{Kind: "pencils", Ranks: 5, Shape: smallOdd, Chunks: oddTile, Filter: "gzip"}},
		{"5-gzip-read", read, 1, spec{Kind: "pencils", Ranks: 5, Shape: smallOdd, Chunks: oddTile, Filter: "gzip"}},
	},

	// Each runs at the two growthScales. Plain arrays outgrow the processor's caches at both.
	"growth": {
		{"elements-write", write, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{256, 256, 512}}},
		{"elements-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{256, 256, 512}}},
		{"chunks-write", write, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{512, 1024}, Chunks: []int{4, 4}, Format: "btree2"}},
		{"chunks-read", read, 1, spec{Kind: "slabs", Ranks: 1, Shape: []int{512, 1024}, Chunks: []int{4, 4}, Format: "btree2"}},
		{"shared-chunks-write", write, 1, spec{Kind: "irregular", Ranks: 2, Shape: []int{256, 512}, Chunks: []int{4, 4}}},
		{"objects-create", write, 1, spec{Kind: "tree", Ranks: 1, Count: 10_000}},
		{"objects-walk", read, 1, spec{Kind: "tree", Ranks: 1, Count: 10_000}},
		{"one-group-create", write, 1, spec{Kind: "tree", Ranks: 1, Count: 10_000, Flat: true}},
		{"one-group-walk", read, 1, spec{Kind: "tree", Ranks: 1, Count: 10_000, Flat: true}},
		{"attrs-write", write, 1, manyAttrs},
		{"attrs-read", read, 1, manyAttrs},
		{"steps", write, 1, spec{Kind: "steps", Ranks: 2, Count: 300, Flush: "nosync"}},
		{"splash-steps", write, 1, spec{Kind: "splash", Ranks: 2, Shape: []int{4, 4, 4}, Count: 300, Flush: "nosync"}},
		{"h5hut-steps", write, 1, spec{Kind: "h5hut", Ranks: 2, Shape: []int{4, 4, 4}, Count: 300, Flush: "nosync"}},
		{"openpmd-steps", write, 1, spec{Kind: "openpmd", Ranks: 2, Shape: []int{4, 4, 4}, Count: 100, Flush: "nosync"}},
		{"edits", edit, 1, spec{Kind: "tree", Ranks: 1, Count: 10_000, Edits: 1000, Flush: "nosync"}},
		{"appends", write, 1, spec{Kind: "appends", Ranks: 1, Shape: []int{100_000, 16}, Chunks: []int{1024, 16}}},
		{"strings-write", write, 1, manyStrings},
		{"boxes", read, 1, spec{Kind: "boxes", Ranks: 1, Shape: []int{2048, 2048}, Count: 2000}},
		{"points", read, 1, spec{Kind: "points", Ranks: 1, Shape: []int{256, 256, 512}, Chunks: tile, Count: 100_000}},
	},
}

var growthScales = [2]float64{0.3, 3}

var (
	halfCube    = []int{256, 512, 512}
	smallVolume = []int{128, 256, 256}
	odd         = []int{201, 255, 257}
	smallOdd    = []int{67, 255, 257}
	oddTile     = []int{30, 50, 70}

	fewAttrs    = spec{Kind: "attrs", Ranks: 1, Count: 20, Width: 1}
	manyAttrs   = spec{Kind: "attrs", Ranks: 1, Count: 10_000, Width: 1}
	largeAttrs  = spec{Kind: "attrs", Ranks: 1, Count: 32, Width: 1 << 17}
	stringAttrs = spec{Kind: "attrs", Ranks: 1, Count: 10_000, Width: 2, Stored: "string"}
	overlapping = spec{Kind: "irregular", Ranks: 2, Shape: irregularPlain.Shape, Overlap: true}
	oddChunks   = spec{Kind: "slabs", Ranks: 1, Shape: odd, Chunks: oddTile}
	thinChunks  = spec{Kind: "slabs", Ranks: 1, Shape: smallOdd, Chunks: []int{67, 255, 1}}
	oddGzip     = spec{Kind: "slabs", Ranks: 1, Shape: smallOdd, Chunks: oddTile, Filter: "gzip"}
	tinyGzip    = spec{Kind: "slabs", Ranks: 1, Shape: []int{999, 1001}, Chunks: []int{16, 16}, Filter: "gzip"}
	singleChunk = spec{Kind: "slabs", Ranks: 1, Shape: smallOdd, Chunks: smallOdd, Filter: "gzip"}
)

func filtered(name string) spec {
	return spec{Kind: "slabs", Ranks: 1, Shape: odd, Chunks: []int{60, 64, 64}, Filter: name}
}

// indexed has about 16,000 chunks of 1 KiB.
func indexed(format string) spec {
	return spec{Kind: "slabs", Ranks: 1, Shape: []int{1999, 2001}, Chunks: []int{16, 16}, Format: format}
}

// conventionWorkloads has many small steps and a few large ones. As the defaults stand, the conventions
// commit each step and wait for the disk, and libhdf5 does neither. With "nosync", both flush each
// step and neither waits.
func conventionWorkloads() (list []workload) {
	for _, kind := range []string{"splash", "h5hut", "openpmd"} {
		small := spec{Kind: kind, Ranks: 2, Shape: []int{16, 16, 16}, Count: 100}
		large := spec{Kind: kind, Ranks: 2, Shape: []int{64, 256, 256}, Count: 2, Flush: "nosync"}
		unsynced := small
		unsynced.Flush = "nosync"
		list = append(list,
			workload{kind + "-small-write", write, 1, small},
			workload{kind + "-small-write-nosync", write, 1, unsynced},
			workload{kind + "-small-read", read, 1, unsynced},
			workload{kind + "-large-write-nosync", write, 1, large},
			workload{kind + "-large-read", read, 1, large})
	}
	return list
}
