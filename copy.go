package h5

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/clone"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// CopyOption changes what Copy takes, or how it stores it. The functions that options are given
// must not use either file, and must answer alike on all ranks.
type CopyOption func(*copyOptions)

type copyOptions struct {
	clone.Options
	salvage func(error)
}

// CopyOnly leaves out each link, and what lies only behind it, for whose path in the source keep is false.
func CopyOnly(keep func(path string) bool) CopyOption {
	return func(o *copyOptions) { o.Keep = keep }
}

// CopyPlan says how the copy of a dataset is to be stored.
type CopyPlan struct {
	Path  string // in the source
	Type  dtype.Type
	Shape []int
	Files []string // the other files that a virtual or external dataset names

	// Only these may be changed. Layout is as Dataset.Layout returns it, and may be set to "chunked",
	// or to "contiguous", which drops the filters and any room to grow. If it is left alone, Chunks or
	// Filters imply "chunked". Without Chunks, h5 chooses them. A scalar or null dataset has neither.
	Layout  string
	Chunks  []int
	Filters []filter.Filter
}

// CopyLayout lets arrange change the plan for each dataset, which starts out as it is stored.
func CopyLayout(arrange func(*CopyPlan)) CopyOption {
	return func(o *copyOptions) {
		if o.Arrange = nil; arrange != nil {
			o.Arrange = func(p *clone.Plan) { arrange((*CopyPlan)(p)) }
		}
	}
}

// CopyContext stops the copy when ctx is done.
func CopyContext(ctx context.Context) CopyOption { return func(o *copyOptions) { o.Context = ctx } }

// CopyProgress tells done, from any goroutine, of the bytes of the source's elements that this rank has copied.
func CopyProgress(done func(bytes int)) CopyOption { return func(o *copyOptions) { o.Progress = done } }

// Salvage makes Copy go on without what it cannot read, and tell lost of each, from any goroutine of
// one rank. Every chunk is then verified; elements that are lost read as the fill value.
func Salvage(lost func(error)) CopyOption { return func(o *copyOptions) { o.salvage = lost } }

// Copy copies source, from this file or another, with all below it, to path. If path names g itself
// ("."), or the root ("/"), source must be a group, whose attributes and links go into that one.
// A copy that fails leaves no link. On a Parallel file all ranks call it, and share the work.
//
// Types, attributes, links of every kind, creation order, comments, fill values and maximum shapes are
// kept. So are layouts and filters, and chunks then move as they are, even behind unknown filters.
// What was never written stays so. References follow their targets; between files, one whose target
// is not copied becomes null. A virtual or external dataset stays one if the names of its sources
// mean the same in the copy, and otherwise has its values stored.
func (g *Group) Copy(source Object, path string, opts ...CopyOption) error {
	from := handleOf(source)
	if g == nil || g.file == nil || from == nil || from.file == nil {
		return errNoHandle
	}
	src, dst := from.file, g.file
	o := applyCopyOptions(src, opts)
	c := change{op: "copy to", exclusive: true}
	c.aim(g, path)
	// A source that is being written stands still meanwhile, unless several ranks share its handle.
	lock := src.gate.RLocker()
	ours := src.store.Writable() && (src.comm == dst.comm || src.comm.Size() == 1 && dst.comm.Size() == 1)
	var unready error
	if ours {
		lock = &src.gate
	} else {
		unready = src.settleAlone()
	}
	// Two copies in opposite directions must take the gates in one order.
	sourceFirst := uintptr(unsafe.Pointer(src)) < uintptr(unsafe.Pointer(dst))
	if sourceFirst {
		lock.Lock()
		defer lock.Unlock()
	}
	return g.edit(&c, func(node *object.Node) error {
		if !sourceFirst && src != dst {
			lock.Lock()
			defer lock.Unlock()
		}
		top, err := from.node()
		if err = cmp.Or(err, unready); err != nil {
			return errorAbout("source", err)
		}
		var v vacancy
		var into place
		if _, name := lastName(path); name == "" && path != "" {
			into, err = new(resolver).resolve(place{dst, node}, path)
		} else {
			v, err = new(resolver).vacancy(place{dst, node}, path)
		}
		if err != nil {
			return err
		}
		if c.digest = uint64(from.ref.Addr()); into.node != nil {
			c.on = into.node.Addr()
		} else {
			c.on = v.identity()
		}
		if c.record(nil); ours {
			if err := src.heard(src.engine.Settle()); err != nil {
				return err
			}
		}
		made, err := clone.Copy(src.side(), dst.side(), top, from.path, into.node, o.Options)
		if err != nil || into.node != nil {
			return errorAbout("from "+src.name, err)
		}
		return v.fill(format.Link{Addr: made.Addr()})
	})
}

func applyCopyOptions(src *file, opts []CopyOption) (o copyOptions) {
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	if o.Context == nil {
		o.Context = context.Background()
	}
	o.Enter = src.checkDepth
	o.Candidates = func(dir, name string) []string { return candidates(disk{}, []string{dir}, name) }
	if lost := o.salvage; lost != nil {
		o.Lost = func(path string, err error) { lost(src.wrap("read", path, err)) }
	}
	return o
}

// settleAlone makes all that has been written to f visible to a copy by ranks that are not its own.
func (f *file) settleAlone() error {
	switch {
	case !f.store.Writable():
		return nil
	case f.comm.Size() > 1:
		return errs.Invalid("%s is being written by other ranks than those that copy from it", f.name)
	}
	f.gate.Lock()
	defer f.gate.Unlock()
	if err := f.usable(); err != nil {
		return err
	}
	return f.engine.Settle()
}

func (f *file) side() clone.File {
	side := clone.File{Store: f.store, Graph: f.graph, Engine: f.engine}
	if where, local := territoryOf(&f.opts).(disk); local && f.opts.File == nil {
		side.Path = where.locate(f.opts.Path)
	}
	return side
}
