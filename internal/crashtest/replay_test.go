package crashtest

import (
	"context"
	"fmt"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

var types = map[string]dtype.Type{
	numbers: dtype.Int32, texts: dtype.String, sequences: dtype.SequenceOf(dtype.Int32),
	records: dtype.Of[record](), references: dtype.Of[dtype.Ref](),
}

var filters = map[string][]filter.Filter{
	"gzip": {filter.Gzip(1)}, "shuffle": {filter.Shuffle(), filter.Gzip(4)}, "fletcher32": {filter.Fletcher32()},
	"lzf": {filter.LZF()}, "scaleoffset": {filter.ScaleOffset(0)}, "zstd": {filter.Zstd(1)}, "lz4": {filter.LZ4()},
	"blosc": {must(filter.Parse("blosc"))}, "bitshuffle": {must(filter.Parse("bitshuffle"))}, "nbit": {filter.NBit()},
}

// replay does a history's ops to a file.
type replay struct {
	path string
	opts []h5.FileOption
	// Rank 0 calls this after each commit, if it is set.
	committed func()
	// Every rank calls this before each op, if it is set.
	before func(c *comm.Comm, step int)
}

func (r replay) onRanks(ctx context.Context, ranks int, ops []op) error {
	return comm.Run(ctx, ranks, func(c *comm.Comm) error { return r.run(c, ops) })
}

// run stops at the first error, and aborts the file.
func (r replay) run(c *comm.Comm, ops []op) error {
	p := player{replay: r, c: c}
	for i := range ops {
		if r.before != nil {
			r.before(c, i)
		}
		if err := caught(func() { p.do(&ops[i]) }); err != nil {
			if p.f != nil {
				_ = p.f.Abort() // it may be closed
			}
			return fmt.Errorf("op %d, %s %s: %w", i, ops[i].Kind, ops[i].Path, err)
		}
	}
	return nil
}

// player is one rank of a replay.
type player struct {
	replay
	c *comm.Comm
	f *h5.File
}

func (p *player) open(open func(string, ...h5.FileOption) (*h5.File, error)) {
	p.f = must(open(p.path, append([]h5.FileOption{h5.Parallel(p.c), h5.ReadWrite()}, p.opts...)...))
}

func (p *player) commit(err error) {
	if try(err); p.committed != nil && p.c.Rank() == 0 {
		p.committed()
	}
}

func (p *player) do(o *op) {
	switch o.Kind {
	case "create":
		p.open(h5.Create)
	case "open":
		p.open(h5.Open)
	case "flush":
		p.commit(p.f.Flush())
	case "close":
		p.commit(p.f.Close())
	case "reopen":
		p.commit(p.f.Close())
		p.open(h5.Open)
	case "abort":
		try(p.f.Abort())
		p.open(h5.Open)
	case "replace":
		try(p.f.Close())
		p.open(h5.Create)
	case "ballast":
		must(p.f.WriteDataset("ballast", slices.Repeat([]int32{-1}, 70_000)))
		try(p.f.Remove("ballast"))
	default:
		p.edit(o)
	}
}

func (p *player) edit(o *op) {
	f := p.f
	switch o.Kind {
	case "group":
		try(must(f.CreateGroup(o.Path)).SetAttr(idAttr, o.ID))
	case "type":
		try(must(f.CommitType(o.Path, dtype.Int32)).SetAttr(idAttr, o.ID))
	case "dataset":
		try(must(f.CreateDataset(o.Path, types[o.Elem], o.Shape, p.datasetOptions(o)...)).SetAttr(idAttr, o.ID))
	case "write":
		p.write(o)
	case "append":
		p.append(o)
	case "read":
		d := must(f.OpenDataset(o.Path))
		got := digestOf(f, d.Type(), d.Len(), func(buf any) error { return d.Read(buf, h5.Collective()) })
		assert(got == o.Expected, "the writer reads %s, want %s", got, o.Expected)
	case "resize":
		try(must(f.OpenDataset(o.Path)).Resize(o.Shape...))
	case "attr":
		try(must(f.OpenObject(o.Path)).SetAttr(o.Name, h5.Value{Data: p.values(o, o.Codes), Type: types[o.Elem]}))
	case "unattr":
		try(must(f.OpenObject(o.Path)).RemoveAttr(o.Name))
	case "hard":
		try(f.LinkObject(must(f.OpenObject(o.To)), o.Path))
	case "soft":
		try(f.Symlink(o.To, o.Path))
	case "external":
		try(f.LinkExternal("other.h5", o.To, o.Path))
	case "remove":
		try(f.Remove(o.Path))
	case "rename":
		try(f.Rename(o.Path, o.To))
	}
}

func (p *player) datasetOptions(o *op) (opts []h5.DatasetOption) {
	switch o.Layout {
	case "chunked":
		opts = append(opts, h5.Chunks(o.Chunk...), h5.MaxShape(slices.Repeat([]int{h5.Unlimited}, len(o.Shape))...),
			h5.Filters(filters[o.Filter]...))
	case "compact":
		opts = append(opts, h5.Compact())
	}
	if o.Fill != 0 {
		opts = append(opts, h5.Fill(o.Fill))
	}
	if o.To != "" {
		opts = append(opts, h5.Committed(must(p.f.OpenObject(o.To)).(*h5.Datatype)))
	}
	if o.Variant%5 == 0 {
		opts = append(opts, h5.Sparse())
	}
	return opts
}

func (p *player) values(o *op, codes []int) any {
	if o.Elem == references {
		return slices.Repeat([]dtype.Ref{must(p.f.OpenObject(o.To)).Ref()}, len(codes))
	}
	return valuesOf(o.Elem, codes)
}

func (o *op) mode() []h5.TransferOption {
	return [][]h5.TransferOption{nil, nil, {h5.Collective()}, {h5.Direct()}, {h5.TwoPhase(1)}}[o.Variant%5]
}

// write deals the rows of a dataset to the ranks in turn.
func (p *player) write(o *op) {
	var codes []int
	mine := []space.Selection{space.None()}
	for row, width := 0, columns(o.Shape); row < o.Shape[0]; row++ {
		if at := o.Start[0] + row; at%p.c.Size() == p.c.Rank() {
			codes = append(codes, o.Codes[row*width:][:width]...)
			mine = append(mine, space.Box(append([]int{at}, o.Start[1:]...), append([]int{1}, o.Shape[1:]...)))
		}
	}
	try(must(p.f.OpenDataset(o.Path)).Write(p.values(o, codes), append(o.mode(), h5.At(space.Union(mine...)))...))
}

// append gives later ranks more rows, and often the first none.
func (p *player) append(o *op) {
	edge := func(rank int) int { return o.Shape[0] * rank * rank / (p.c.Size() * p.c.Size()) }
	first, last, width := edge(p.c.Rank()), edge(p.c.Rank()+1), columns(o.Shape)
	start := must(must(p.f.OpenDataset(o.Path)).Append(p.values(o, o.Codes[first*width:last*width]), o.mode()...))
	assert(start == o.Start[0]+first, "the rows went to %d, want %d", start, o.Start[0]+first)
}
