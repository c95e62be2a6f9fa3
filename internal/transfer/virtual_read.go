package transfer

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// rereads bounds how often nested virtual datasets may ask for each element of a read. Mappings
// that overlap at every level would otherwise multiply the work without end.
const rereads = 8 * maxNesting

// virtualRead is a read of a virtual dataset.
type virtualRead struct {
	job
	view      *view
	satisfied atomic.Bool // one source had every element
}

// readVirtual reads each source straight into the caller's memory, and then fills what none had.
// Where mappings overlap, the later one counts.
func (j *job) readVirtual() (err error) {
	if j.n == 0 {
		return nil
	}
	r := &virtualRead{job: *j}
	if r.trail, err = j.trail.enter(j.d); err != nil {
		return err
	}
	if r.view = j.d.view(j.trail); r.view.err != nil {
		return r.view.err
	}
	if j.trail == nil {
		r.trail.budget.Store(int64(min(j.n, 1<<40)+256) * rereads)
	}
	request := r.selection()
	patches, covered, elements := r.view.touching(request)
	var group errgroup.Group
	group.SetLimit(j.d.e.cores)
	together := j.dense && j.n*j.d.size >= 2*leastShare && len(patches) > 1 && space.Union(covered...).Len() == elements
	for i, p := range patches {
		read := func() error {
			found, err := r.readPatch(p)
			if !found {
				covered[i] = space.None()
			}
			return err
		}
		if together {
			group.Go(read)
		} else if err := read(); err != nil {
			return err
		}
	}
	if err := group.Wait(); err != nil || r.satisfied.Load() {
		return err
	}
	return r.fill(space.Subtract(request, space.Union(covered...)))
}

// touching returns the patches whose bounds meet the request's, their selections, and the sum of
// the lengths of those.
func (v *view) touching(request space.Selection) (patches []*patch, covered []space.Selection, elements int) {
	start, size := request.Bounds()
next:
	for i := range v.patches {
		p := &v.patches[i]
		for axis := range start {
			if p.start[axis] >= start[axis]+size[axis] || start[axis] >= p.start[axis]+p.size[axis] {
				continue next
			}
		}
		patches, covered, elements = append(patches, p), append(covered, p.virtual), elements+p.virtual.Len()
	}
	return patches, covered, elements
}

func (r *virtualRead) readPatch(p *patch) (found bool, err error) {
	if err := r.cancelled(); err != nil {
		return false, err
	}
	if wanted := space.Intersect(r.file, p.virtual); wanted.Len() == 0 {
		return false, wanted.Err()
	}
	err = r.trail.source(p.file, p.dataset, func(source *Dataset) error {
		found = true
		shape := p.sourceShape
		if shape == nil {
			shape = source.Shape()
		}
		onto := p.source.Resolve(shape)
		if onto.Err() == nil && onto.Len() != p.virtual.Len() {
			return errs.Invalid("%d of its elements are mapped to %d", onto.Len(), p.virtual.Len())
		}
		if source.e != r.d.e && dtype.HasRefs(r.d.desc.Type) {
			return errs.Unsupported("its references point into its own file; read them there")
		}
		request, err := r.part(p.virtual, onto)
		if err != nil {
			return err
		}
		n := request.File.Len()
		if r.trail.outer != nil && r.trail.budget.Add(-int64(n)) < 0 {
			return errs.Limit("the mappings of nested virtual datasets overlap more than %d times, which is a fixed limit", rereads)
		}
		if n == r.n {
			r.satisfied.Store(true)
		}
		if (r.elem == nil || r.elem.Kind() == reflect.Interface) && !dtype.Equal(source.desc.Type, r.d.desc.Type) {
			return r.readStaged(source, request)
		}
		return source.readFor(r.trail, request)
	})
	return found, err
}

// part returns the request for those of the read's elements that lie in from, where each element of
// from stands for one of onto.
func (r *virtualRead) part(from, onto space.Selection) (*Request, error) {
	file, memory := space.Project(r.file, from, onto, r.view.frame)
	shape := []int{r.n}
	if !r.dense && memory.Err() == nil {
		memory, _ = space.Project(memory, space.All(shape), r.memory, shape)
		shape = r.shape
	}
	n, _ := Volume(shape, 1)
	if r.elem == nil {
		n *= r.d.size
	}
	return &Request{
		Buffer: Buffer{r.base, n, r.elem}, File: file, HasFile: true,
		Memory: memory, MemoryShape: shape, HasMemory: true,
		Clamp: r.clamp, Context: r.ctx, Report: r.report,
	}, memory.Err()
}

// readFor is Read on behalf of a virtual dataset.
func (d *Dataset) readFor(t *trail, r *Request) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var j job
	if err := d.prepare(&j, r, false); err != nil {
		return err
	}
	j.trail = t
	return j.read()
}

// readStaged serves raw bytes and any, whose form the virtual dataset's type decides, from a source
// of another type.
func (r *virtualRead) readStaged(source *Dataset, request *Request) error {
	t, n := r.d.desc.Type, request.File.Len()
	elem := dtype.GoType(t)
	if r.elem == nil {
		elem = dtype.LiteralType(t)
	}
	if elem == nil {
		return dtype.Validate(t)
	}
	values := reflect.MakeSlice(reflect.SliceOf(elem), n, n)
	staged := *request
	staged.Buffer, staged.HasMemory = Buffer{values.UnsafePointer(), n, elem}, false
	if err := source.readFor(r.trail, &staged); err != nil {
		return err
	}
	store := func(at unsafe.Pointer, i int) { reflect.NewAt(r.elem, at).Elem().Set(values.Index(i)) }
	if r.elem == nil {
		raw, _, err := r.d.e.Encode(t, staged.Buffer)
		if err != nil {
			return err
		}
		store = func(at unsafe.Pointer, i int) { copy(unsafe.Slice((*byte)(at), r.elemSize), raw[i*r.elemSize:]) }
	}
	locator, room := request.Memory.Locator(request.MemoryShape), make([]space.Run, 0, 64)
	for i := 0; i < n; {
		runs, _ := locator.Runs(i, n-i, room)
		for _, run := range runs {
			for k := range run.Count * run.Len {
				store(unsafe.Add(r.base, (run.Offset+k/run.Len*run.OffsetStep+k%run.Len)*r.elemSize), i)
				i++
			}
		}
	}
	return nil
}

// fill gives the fill value to those of the read's elements that lie in rest.
func (r *virtualRead) fill(rest space.Selection) error {
	if rest.Len() == 0 {
		return rest.Err()
	}
	request, err := r.part(rest, rest)
	var j job
	if err == nil {
		err = r.d.prepare(&j, request, false)
	}
	if err != nil {
		return err
	}
	return j.eachPiece(func(w *worker, p piece) error { return w.moveFill(&p) })
}
