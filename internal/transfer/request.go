package transfer

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
)

// Mode says which ranks take part in a transfer, and how.
type Mode int

// The modes.
const (
	Independent Mode = iota
	Collective       // Direct or TwoPhase, whichever suits
	Direct
	TwoPhase
)

// Buffer is the caller's slice.
type Buffer struct {
	Ptr  unsafe.Pointer
	Len  int
	Elem reflect.Type // nil for bytes as stored
}

// Request is one rank's arguments to a transfer.
type Request struct {
	Buffer Buffer

	File    space.Selection
	HasFile bool // otherwise the whole dataset

	Memory      space.Selection
	MemoryShape []int
	HasMemory   bool // otherwise the whole buffer

	Clamp   bool
	Context context.Context // may be nil
	Report  *Report         // may be nil
}

// job is a checked Request.
type job struct {
	d     *Dataset
	write bool
	maps  bool // a write that is large enough for several cores to share through the mapping
	n     int  // elements

	file space.Selection
	// A selection that is one range of the row-major dataset is described by its first element,
	// and file is built only if it is needed.
	linear  bool
	first   int
	hasFile bool

	base     unsafe.Pointer
	elemSize int           // in memory
	plan     *convert.Plan // nil if the bytes are the same on both sides
	dense    bool          // the elements follow base in order
	memory   space.Selection
	shape    []int

	ctx    context.Context
	report *Report
	tally  *atomic.Int64 // of the bytes that its workers take from the heaps; may be nil

	// For the sources of a virtual dataset.
	elem  reflect.Type
	clamp bool
	trail *trail
}

type cachedPlan struct {
	elem         reflect.Type
	write, clamp bool
	plan         *convert.Plan
}

func (d *Dataset) planFor(elem reflect.Type, write, clamp bool) (*convert.Plan, error) {
	if elem == nil {
		return nil, rawAllowed(d.desc.Type)
	}
	if c := d.plan.Load(); c != nil && c.elem == elem && c.write == write && c.clamp == clamp {
		return c.plan, nil
	}
	compile := convert.Decoder
	if write {
		compile = convert.Encoder
	}
	plan, err := compile(d.desc.Type, elem, clamp)
	if err != nil {
		return nil, err
	}
	if plan.Identity() {
		plan = nil
	}
	d.plan.Store(&cachedPlan{elem, write, clamp, plan})
	return plan, nil
}

// CheckSelection returns the selection's own error, or ErrRange if it does not fit shape.
func CheckSelection(s space.Selection, shape []int) error {
	err := s.Check(shape)
	if err != nil && s.Err() == nil {
		return errs.New(errs.ErrRange, "%w", err)
	}
	return err
}

// bindMemory fills in j's memory side, and returns how many elements that holds.
func (d *Dataset) bindMemory(j *job, r *Request, write bool) (n int, err error) {
	*j = job{d: d, write: write, base: r.Buffer.Ptr, dense: true, ctx: r.Context, report: r.Report, elem: r.Buffer.Elem, clamp: r.Clamp}
	if r.Buffer.Elem != nil || r.Buffer.Len > 0 {
		if j.plan, err = d.planFor(r.Buffer.Elem, write, r.Clamp); err != nil {
			return 0, err
		}
	}
	if n = r.Buffer.Len; r.Buffer.Elem != nil {
		j.elemSize = int(r.Buffer.Elem.Size())
	} else if j.elemSize = d.size; n%d.size == 0 {
		n /= d.size
	} else {
		return 0, errs.Invalid("a raw buffer of %d bytes does not hold whole elements of %d", n, d.size)
	}
	if !r.HasMemory {
		return n, nil
	}
	if want, ok := Volume(r.MemoryShape, 1); !ok || want != n {
		return 0, errs.Invalid("the buffer has length %d, which is not that of the memory shape %v", n, r.MemoryShape)
	}
	if err := CheckSelection(r.Memory, r.MemoryShape); err != nil {
		return 0, fmt.Errorf("memory selection: %w", err)
	}
	if n = r.Memory.Len(); n > 0 {
		var offset int
		if offset, j.dense = r.Memory.Contiguous(r.MemoryShape); j.dense {
			j.base = unsafe.Add(j.base, offset*j.elemSize)
		}
		j.memory, j.shape = r.Memory, r.MemoryShape
	}
	return n, nil
}

// count returns how many elements a request selects in the file. The caller holds d.mu.
func (d *Dataset) count(r *Request) (int, error) {
	switch {
	case r.HasFile && d.desc.Space.Null && r.File.Len() > 0:
		return 0, errs.New(errs.ErrRange, "the selection is out of bounds: the dataset has no elements")
	case r.HasFile:
		return r.File.Len(), CheckSelection(r.File, d.seen())
	case d.desc.Space.Null:
		return 0, nil
	}
	n, ok := Volume(d.seen(), 1)
	if !ok {
		return 0, errs.Limit("a shape of %v is too large to transfer at once; select a part", d.shape)
	}
	return n, nil
}

// prepare checks a request and turns it into j. The caller holds d.mu.
func (d *Dataset) prepare(j *job, r *Request, write bool) error {
	held, err := d.bindMemory(j, r, write)
	if err != nil {
		return err
	}
	if j.n, err = d.count(r); err != nil {
		return err
	}
	if held != j.n {
		return errs.Invalid("the buffer has length %d, but %d elements are selected in the file", held, j.n)
	}
	j.linear = true
	if j.file, j.hasFile = r.File, r.HasFile; r.HasFile && j.n > 0 {
		j.first, j.linear = r.File.Contiguous(d.shape)
		j.linear = j.linear && !d.vast
	}
	if err := d.checkStorage(); err != nil || !write {
		return err
	}
	return d.checkWrite(j)
}

// checkStorage holds the stored sizes against the shape.
func (d *Dataset) checkStorage() error {
	class := d.desc.Layout.Class
	if d.desc.Space.Null || class != format.Compact && d.start == format.Undefined && len(d.desc.External) == 0 {
		return nil
	}
	n, err := d.bytes()
	switch {
	case err != nil:
		return err
	case class == format.Compact && len(d.compact) < n:
		return errs.Corrupt("its header holds %d bytes of data, where the shape needs %d", len(d.compact), n)
	case d.start != format.Undefined && d.e.store.Writable():
		return d.e.store.Check(d.start, n) // a write past the end would land in later allocations
	}
	return nil
}

// checkWrite finds every reason to refuse a write before a byte of it is stored.
func (d *Dataset) checkWrite(j *job) error {
	switch {
	case d.desc.Layout.Class == format.Virtual:
		return errs.Unsupported("it is virtual: write to its sources")
	case len(d.desc.External) > 0:
		return errs.Unsupported("its data is in external files; make an editable copy with h5 repack")
	case j.n == 0:
		return nil
	case d.vast:
		return errs.Limit("a shape of %v has more than the 2^62 elements that can be written", d.shape)
	case d.start != format.Undefined:
		n, _ := d.bytes() // checkStorage has
		if err := d.e.store.CheckOverwrite(d.start, n); err != nil {
			return err
		}
	}
	if d.pipeline != nil {
		if err := d.pipeline.CanEncode(); err != nil {
			return err
		}
	}
	if d.chunked() && (d.pipeline != nil || !d.e.alone()) {
		if err := d.holdable(); err != nil {
			return err
		}
	}
	if j.plan != nil && j.plan.CanFail() {
		if err := j.rehearse(); err != nil {
			return err
		}
	}
	if d.inPlace() {
		return nil // overwritten where it is
	}
	return d.change()
}

// selection returns the file selection.
func (j *job) selection() space.Selection {
	if j.hasFile {
		return j.file
	}
	shape := j.d.shape
	if whole, _ := Volume(shape, 1); j.n == whole {
		j.file = space.All(shape)
	} else { // appended rows
		row := whole / shape[0]
		start, size := make([]int, len(shape)), slices.Clone(shape)
		start[0], size[0] = j.first/row, j.n/row
		j.file = space.Box(start, size)
	}
	j.hasFile = true
	return j.file
}

// verbatim returns the caller's bytes if the job is small and is only a copy of them to or from one
// range of the dataset, which needs no worker.
func (j *job) verbatim() []byte {
	const small = 64 << 10
	if !j.linear || !j.dense || j.plan != nil || j.report != nil || j.ctx != nil || j.n == 0 || j.n > small/j.d.size {
		return nil
	}
	return unsafe.Slice((*byte)(j.base), j.n*j.d.size)
}

func (j *job) cancelled() error {
	if j.ctx == nil {
		return nil
	}
	return context.Cause(j.ctx)
}
