package h5hut

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// particleView is the particles that this rank's buffers hold. The zero value is no view.
type particleView struct {
	set          bool
	start, count int
	indices      []int // if not nil, in place of start
	stride       int   // in memory; 0 for none
	total        int   // the length of datasets that are made for the view
	index        domain.Index
}

func (v *particleView) String() string {
	if v.indices != nil {
		return fmt.Sprintf("of indices up to %d", v.end()-1)
	}
	return fmt.Sprintf("%d..%d", v.start, v.end()-1)
}

// end returns the least length of a dataset that holds the view.
func (v *particleView) end() int {
	if len(v.indices) > 0 {
		return slices.Max(v.indices) + 1
	}
	return v.start + v.count
}

func (v *particleView) checkWithin(length int) error {
	if v.count > 0 && v.end() > length {
		return outOfRange("the view %v reaches past the %d particles", v, length)
	}
	return nil
}

func (v *particleView) selection() space.Selection {
	if len(v.indices) > 0 {
		return space.Points(1, v.indices)
	}
	return domain.Patch{Start: v.start, Count: v.count}.Selection()
}

// transfer moves the view between d and buf, a slice of the given length.
func (v *particleView) transfer(d *h5.Dataset, buf any, length int) h5.Transfer {
	t := h5.Transfer{Dataset: d, Buffer: buf, Options: append(make([]h5.TransferOption, 0, 3), h5.At(v.selection()))}
	if v.stride > 1 {
		t.Options = append(t.Options, h5.Memory([]int{length}, space.Hyperslab([]int{0}, []int{v.stride}, []int{v.count}, nil)))
	}
	return t
}

// SetNumParticles sets the view to this rank's n particles, which follow those of the lower ranks.
func (f *File) SetNumParticles(n int) error {
	start, total, err := domain.Offsets(f.comm, n)
	return f.declare(particleView{set: true, start: start, count: n, total: total}, err)
}

// SetNumParticlesStrided is SetNumParticles for buffers in which they are every stride-th element.
func (f *File) SetNumParticlesStrided(n, stride int) (err error) {
	if stride < 1 {
		err = errs.Invalid("the stride %d is not positive", stride)
	}
	if err = f.comm.Agree("set", "the stride", err, nil, nil); err != nil {
		return f.declare(particleView{}, err)
	}
	if err = f.SetNumParticles(n); err == nil {
		f.particles.stride = stride
	}
	return err
}

// SetNumParticlesIn is SetNumParticles for particles that all lie in box. Datasets written through
// this view keep an index of the ranks' boxes, which serves region queries and which H5hut ignores.
func (f *File) SetNumParticlesIn(n int, box Box) error {
	index, err := domain.GatherIndex(f.comm, box, n)
	view := particleView{set: true, count: n, total: index.Len(), index: index}
	if err == nil {
		view.start = index[f.comm.Rank()].Start
	}
	return f.declare(view, err)
}

func (f *File) declare(view particleView, err error) error {
	if err == nil {
		f.particles, f.declared = view, view.total
	}
	return f.done("set the number of particles of", f.inStep(""), err)
}

// SetView sets the view to the particles from start to end, inclusive. A negative end counts from
// the last particle, which is -1; end = start-1 is an empty view, and (-1,-1) is none.
// In a step without particles, the views of all ranks together give the length.
func (f *File) SetView(start, end int) error {
	return f.setView(func(length int) (particleView, error) {
		last := end
		switch {
		case start == -1 && end == -1:
			return particleView{}, nil
		case end < 0 && length >= 0:
			last += length
		}
		if start < 0 || last < start-1 || domain.Line(start, max(last, 0)).Check() != nil {
			return particleView{}, outOfRange("the view %d..%d is no range of particles", start, end)
		}
		return particleView{set: true, start: start, count: last - start + 1}, nil
	})
}

// SetViewIndices sets the view to the particles listed, in that order. They may repeat.
func (f *File) SetViewIndices(indices []int) error {
	return f.setView(func(int) (particleView, error) {
		for _, i := range indices {
			if domain.Line(0, i).Check() != nil {
				return particleView{}, outOfRange("the view has the index %d", i)
			}
		}
		return particleView{set: true, count: len(indices), indices: append([]int{}, indices...)}, nil
	})
}

// SetCanonicalView deals the step's particles out evenly to the ranks, in order.
func (f *File) SetCanonicalView() error {
	return f.setView(func(length int) (particleView, error) {
		start, count := domain.Share(length, f.comm.Size(), f.comm.Rank())
		return particleView{set: true, start: start, count: count}, nil
	})
}

// setView changes the view on all ranks or on none. choose gets the step's length, or -1 if it has none yet.
func (f *File) setView(choose func(length int) (particleView, error)) error {
	length, unlisted := f.stepLength()
	view, err := choose(length)
	if err == nil && length >= 0 {
		err = view.checkWithin(length)
	}
	total := []int{length}
	if length < 0 {
		total[0] = view.end() * min(view.count, 1)
	}
	if err = f.comm.Agree("set", "the particle view", cmp.Or(unlisted, err), nil, total); err == nil {
		view.total = total[0]
		f.particles = view
	}
	return f.done("set the view of", f.inStep(""), err)
}

// stepLength returns the length of the step's first dataset, or else that declared for it, or else -1.
func (f *File) stepLength() (int, error) {
	datasets, err := f.datasets()
	if len(datasets) == 0 {
		return f.declared, err
	}
	return datasets[0].Len(), nil
}

// ResetView drops the view, so that reads get all particles. It is local.
func (f *File) ResetView() { f.particles = particleView{} }

// HasView reports whether a view is set.
func (f *File) HasView() bool { return f.particles.set }

// GetView returns the first and last particle of the view, or without one of the step.
// It is an error for a view of indices.
func (f *File) GetView() (start, end int, err error) {
	if f.particles.indices != nil {
		return 0, 0, f.done("get the view of", f.inStep(""), errs.Invalid("it is a list of indices, not a range"))
	}
	n, err := f.GetNumParticles()
	return f.particles.start, f.particles.start + n - 1, err
}

// GetNumParticles returns the size of the view, or without one the length of the step's first dataset.
func (f *File) GetNumParticles() (int, error) {
	if f.particles.set {
		return f.particles.count, nil
	}
	length, err := f.stepLength()
	return max(length, 0), f.done("count the particles of", f.inStep(""), err)
}

// SetChunkSize stores later particle datasets in chunks of n elements. 0 restores the default.
func (f *File) SetChunkSize(n int) error {
	err := domain.Line(0, n).Check()
	if err == nil {
		f.chunk = n
	}
	return f.done("set the chunk size of", "", err)
}
