package h5_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// band returns a rank's columns of a table in which each rank has width of them, and what they hold
// if the table counts in row-major order.
func band(c *comm.Comm, rows, width int) (shape []int, at h5.TransferOption, values []int32) {
	values = make([]int32, 0, rows*width)
	for row := range rows {
		for i := range width {
			values = append(values, int32((row*c.Size()+c.Rank())*width+i))
		}
	}
	return []int{rows, width * c.Size()}, h5.At(space.Box([]int{0, c.Rank() * width}, []int{rows, width})), values
}

func TestSeveralDatasetsMoveInOneCall(t *testing.T) { everywhere(t, severalDatasetsSuite, 1, 4) }

func severalDatasetsSuite(c *comm.Comm, s site) {
	layouts := []h5.DatasetOption{nil, h5.Compact(), h5.Sparse(), h5.Chunks(4, 7), h5.Filters(filter.Gzip(1))}
	shape, at, values := band(c, 9, 5)
	path := s.path(c, "several")
	f := must(h5.Create(path, s.options(c)...))
	for m, mode := range []h5.TransferOption{{}, h5.Direct(), h5.TwoPhase(2)} {
		var calls []int
		for _, copies := range []int{1, 3} {
			var writes, reads []h5.Transfer
			for i, layout := range slices.Repeat(layouts, copies) {
				name := fmt.Sprint("d", m, "-", copies, "-", i)
				d := must(f.CreateDataset(name, dtype.Int32, shape, layout))
				writes = append(writes, h5.Transfer{Dataset: d, Buffer: values, Options: []h5.TransferOption{at}})
				reads = append(reads, h5.Transfer{Dataset: d, Buffer: make([]int32, volume(shape))})
				expect(c, path, name, countFrom(0, volume(shape)))
			}
			bad := slices.Clone(writes)
			if c.Rank() == c.Size()-1 {
				bad[len(bad)-1].Buffer = values[1:]
			}
			assertFails(f.WriteAll(bad, mode), fs.ErrInvalid)
			try(f.ReadAll(reads, mode))
			for _, r := range reads {
				assertEqual("after a refused WriteAll", r.Buffer.([]int32), make([]int32, volume(shape)))
			}

			before := c.Epoch()
			try(f.WriteAll(writes, mode))
			try(f.ReadAll(reads, mode))
			calls = append(calls, c.Epoch()-before)
			for _, r := range reads {
				assertEqual(r.Dataset.Path(), r.Buffer.([]int32), countFrom(0, volume(shape)))
			}
		}
		if s.driver == "posix" { // a storage that gathers runs is called for each contiguous dataset
			assert(calls[1] <= calls[0]+2, "three times the datasets take %d exchanges in place of %d", calls[1], calls[0])
		}
	}
	try(f.Close())
}

// ledger records the reads and writes of all ranks' storage.
type ledger struct {
	mu            sync.Mutex
	linger        time.Duration // in each write, so that others can overlap it
	entries       []ledgerEntry
	writing       map[int]int // calls under way, by rank
	mostWritersAt int
}

type ledgerEntry struct {
	rank, offset, length int
}

type ledgerFS struct {
	vfs.FS
	*ledger
	rank int
}

func (s ledgerFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := s.FS.Open(path, mode)
	return ledgerFile{file, s}, err
}

type ledgerFile struct {
	vfs.File
	fs ledgerFS
}

func (s ledgerFS) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (f ledgerFile) ReadAt(p []byte, offset int64) (int, error) {
	f.fs.locked(func() { f.fs.entries = append(f.fs.entries, ledgerEntry{f.fs.rank, int(offset), len(p)}) })
	return f.File.ReadAt(p, offset)
}

func (f ledgerFile) WriteAt(p []byte, offset int64) (int, error) {
	s := f.fs
	s.locked(func() {
		s.entries = append(s.entries, ledgerEntry{s.rank, int(offset), len(p)})
		s.writing[s.rank]++
		s.mostWritersAt = max(s.mostWritersAt, len(s.writing))
	})
	defer s.locked(func() {
		if s.writing[s.rank]--; s.writing[s.rank] == 0 {
			delete(s.writing, s.rank)
		}
	})
	time.Sleep(s.linger)
	return f.File.WriteAt(p, offset)
}

// onLedger runs body on ranks that share a file in memory. Each call of fresh empties the ledger.
func onLedger(t *testing.T, ranks int, l *ledger, options []h5.FileOption, body func(c *comm.Comm, f *h5.File, fresh func())) {
	t.Helper()
	memory := vfs.Memory()
	l.writing = map[int]int{}
	onRanks(t, ranks, func(c *comm.Comm) {
		f := must(h5.Create("file.h5", append(slices.Clip(options), h5.Parallel(c), h5.Storage(ledgerFS{memory, l, c.Rank()}))...))
		body(c, f, func() {
			if try(c.Barrier()); c.Rank() == 0 {
				l.entries, l.mostWritersAt = nil, 0
			}
			try(c.Barrier())
		})
		try(c.Barrier())
		try(f.Abort())
	})
}

func TestNoTwoAggregatorsShareAStripe(t *testing.T) {
	for _, stripe := range []int{64 << 10, 3 << 19, 5 << 20} {
		var l ledger
		options := []h5.FileOption{h5.Align(stripe), h5.UserBlock([]byte("shifts every address"))}
		onLedger(t, 4, &l, options, func(c *comm.Comm, f *h5.File, fresh func()) {
			shape, at, values := band(c, 701, 2003) // several rounds, and rows that end anywhere
			d := must(f.CreateDataset("data", dtype.Int32, shape))
			fresh()
			try(d.Write(values, at, h5.TwoPhase(2)))
			writers, ranks, start, total := map[int]int{}, map[int]bool{}, 1<<62, 0
			for _, e := range l.entries {
				ranks[e.rank], start, total = true, min(start, e.offset), total+e.length
				for n := e.offset / stripe; n <= (e.offset+e.length-1)/stripe; n++ {
					other, written := writers[n]
					assert(!written || other == e.rank, "ranks %d and %d write stripe %d of %d bytes", other, e.rank, n, stripe)
					writers[n] = e.rank
				}
			}
			assert(start%stripe == 0 && len(ranks) == 2 && total == 4*volume(shape), "%d ranks write %d bytes from %d", len(ranks), total, start)
			fresh()
			assertEqual("data", must(h5.Read[int32](d, at)), values)
		})
	}
}

func TestTwoPhaseWritesCutAnySelectionAtStripes(t *testing.T) {
	const n = 1 << 20 // of 7 bytes, so that elements lie across stripes
	onLedger(t, 3, new(ledger), []h5.FileOption{h5.Align(1 << 20)}, func(c *comm.Comm, f *h5.File, _ func()) {
		d := must(f.CreateDataset("data", dtype.FixedString(7), []int{n}))
		model, r := make([]string, n), rand.New(rand.NewPCG(1, 2))
		for round := range 8 {
			for rank := range c.Size() {
				var offsets []int
				start, stride, block := r.IntN(n/2), 2+r.IntN(5000), 1
				block += r.IntN(min(stride, 300))
				count := (n - start) / stride
				for i := range count * block {
					offsets = append(offsets, start+i/block*stride+i%block)
				}
				sel := space.Hyperslab([]int{start}, []int{stride}, []int{count}, []int{block})
				if r.IntN(2) == 0 {
					slices.Reverse(offsets)
					sel = space.Points(1, offsets)
				}
				values := make([]string, len(offsets))
				for i, offset := range offsets {
					values[i] = strconv.Itoa(round*99991 + offset%99989)
					model[offset] = values[i]
				}
				if rank == c.Rank() {
					try(d.Write(values, h5.At(sel), h5.TwoPhase(2)))
				}
			}
		}
		if c.Rank() == 0 {
			assertEqual("data", must(h5.Read[string](d)), model)
		}
	})
}

func TestMaxWritersCapsTheRanksThatWriteAtOnce(t *testing.T) {
	for _, most := range []int{0, 2} {
		l := ledger{linger: 3 * time.Millisecond}
		onLedger(t, 6, &l, []h5.FileOption{h5.MaxWriters(most)}, func(c *comm.Comm, f *h5.File, fresh func()) {
			const share = 600_000
			at, values := h5.At(space.Box([]int{c.Rank() * share}, []int{share})), countFrom(int32(c.Rank()), share)
			var all []h5.Transfer
			for i, layout := range [][]h5.DatasetOption{nil, nil, {h5.Chunks(share / 2), h5.Fill(1)}, {h5.Chunks(share), h5.Filters(filter.Shuffle())}} {
				all = append(all, h5.Transfer{Dataset: must(f.CreateDataset(strconv.Itoa(i), dtype.Int32, []int{c.Size() * share}, layout...)), Buffer: values})
			}
			for _, mode := range []h5.TransferOption{h5.Direct(), h5.TwoPhase(6)} {
				fresh()
				var report h5.Report
				try(f.WriteAll(all, at, mode, h5.Explain(&report)))
				assert(most == 0 && l.mostWritersAt > 1 || l.mostWritersAt <= most && report.Aggregators <= most,
					"%d ranks write at once under a cap of %d: %v", l.mostWritersAt, most, report)
				fresh()
				for _, transfer := range all {
					assertEqual(transfer.Dataset.Path(), must(h5.Read[int32](transfer.Dataset, at)), values)
				}
			}
		})
	}
}

func TestExplainCountsWhatStorageAndRanksSee(t *testing.T) {
	var l ledger
	onLedger(t, 3, &l, nil, func(c *comm.Comm, f *h5.File, fresh func()) {
		shape, at, values := band(c, 600, 3000)
		d := must(f.CreateDataset("data", dtype.Int32, shape))
		for _, mode := range []h5.TransferOption{{}, h5.Direct(), h5.TwoPhase(1), h5.Collective()} {
			for _, move := range []func(any, ...h5.TransferOption) error{d.Write, d.Read} {
				fresh()
				var r h5.Report
				before := c.Stats().Bytes
				try(move(values, at, mode, h5.Explain(&r)))
				sent, calls, bytes := c.Stats().Bytes-before, 0, 0
				try(c.Barrier())
				for _, e := range l.entries {
					if e.rank == c.Rank() {
						calls, bytes = calls+1, bytes+e.length
					}
				}
				assert(r.Elements == len(values) && r.Calls == calls && r.Bytes == bytes && r.Mapped == 0 && r.Logged == 0,
					"storage saw %d bytes in %d calls: %v", bytes, calls, r)
				// An aggregator's messages to itself are in Stats only.
				const headers = 20_000
				assert(r.Exchanged <= sent && sent-r.Exchanged < headers, "the rank sent %d bytes: %v", sent, r)
				assert(r.Aggregators != 1 || (calls > 0) == (c.Rank() == 0), "rank %d: %v", c.Rank(), r)
			}
		}
	})
}
