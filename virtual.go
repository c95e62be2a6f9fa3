package h5

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/space"
)

// Source maps elements of another dataset into a virtual one. The two selections pair off in
// row-major order, and cannot be lists of points.
//
// If both repeat, the virtual dataset grows as the source does. If only To repeats, each repeat has
// a source of its own, and in the names %b stands for its number, from 0, and %% for a percent sign.
type Source struct {
	File    string          // "." or "" for the virtual dataset's own
	Dataset string          // the path in File
	From    space.Selection // in the source; the zero value is all of it
	To      space.Selection // in the virtual dataset; the zero value is all of it

	FromRepeat, ToRepeat Repeat
}

// Repeat continues a selection without end: it occurs every Stride elements along Axis, on which it
// must be a single block. The zero value does not repeat.
type Repeat struct{ Axis, Stride int }

// Virtual makes a dataset that stores nothing, and reads its elements from sources, which need not
// exist yet. What no source has reads as the fill value, and where sources overlap the later counts.
func Virtual(sources ...Source) DatasetOption {
	return func(o *datasetOptions) { o.Virtual, o.sources = true, append(o.sources, sources...) }
}

func (s *Source) numbered() bool { return s.ToRepeat.Stride != 0 && s.FromRepeat.Stride == 0 }

func mappingsOf(sources []Source) ([]format.Mapping, error) {
	mappings := make([]format.Mapping, len(sources))
	for i := range sources {
		var err error
		if mappings[i], err = sources[i].mapping(); err != nil {
			return nil, fmt.Errorf("source %d: %w", i, err)
		}
	}
	return mappings, nil
}

func (s *Source) mapping() (m format.Mapping, err error) {
	m.File, m.Dataset = cmp.Or(s.File, "."), s.Dataset
	if m.Dataset == "" || strings.Contains(m.File+m.Dataset, "\x00") {
		return m, errs.Invalid("a name can neither be empty nor hold a NUL")
	}
	for _, name := range []*string{&m.File, &m.Dataset} {
		if !s.numbered() {
			*name = strings.ReplaceAll(*name, "%", "%%")
		} else if strings.Contains(strings.NewReplacer("%%", "", "%b", "").Replace(*name), "%") {
			return m, errs.Invalid("in %q, a percent sign must be followed by b or by another", *name)
		}
	}
	if m.Source, err = storedSelection(s.From, s.FromRepeat); err == nil {
		m.Virtual, err = storedSelection(s.To, s.ToRepeat)
	}
	return m, err
}

func storedSelection(sel space.Selection, r Repeat) (format.Selection, error) {
	stored := format.SelectionOf(sel)
	switch {
	case sel.Err() != nil:
		return stored, sel.Err()
	case stored.Kind == format.SelectPoints || !sel.Ordered():
		return stored, errs.Invalid("a selection must be in row-major order, and not a list of points")
	case r.Stride == 0 && sel.Rank() == 0:
		return format.Selection{Kind: format.SelectAll}, nil
	case r.Stride == 0:
		return stored, nil
	case r.Axis < 0 || r.Axis >= len(stored.Start) || stored.Count[r.Axis] != 1 || stored.Block[r.Axis] > r.Stride:
		return stored, errs.Invalid("%v cannot repeat every %d elements along axis %d", sel, r.Stride, r.Axis)
	}
	stored.Stride, stored.Count = slices.Clone(stored.Stride), slices.Clone(stored.Count)
	stored.Stride[r.Axis], stored.Count[r.Axis] = r.Stride, format.Unlimited
	return stored, nil
}

// publicSelection is the inverse of storedSelection.
func publicSelection(stored format.Selection) (space.Selection, Repeat) {
	axis := stored.UnlimitedAxis()
	switch {
	case stored.Kind == format.SelectAll:
		return space.Selection{}, Repeat{}
	case axis < 0:
		return stored.Resolve(nil), Repeat{}
	case stored.Block[axis] == format.Unlimited:
		stored.Block[axis], stored.Stride[axis] = 1, 1
	}
	stored.Count[axis] = 1
	return stored.Resolve(nil), Repeat{axis, stored.Stride[axis]}
}

// Sources returns the mappings of a virtual dataset, less any that select nothing, and none for
// another kind of dataset.
func (d *Dataset) Sources() (sources []Source, err error) {
	err = d.use("list the sources of", func(state *transfer.Dataset) error {
		mappings, err := state.Mappings()
		for _, m := range mappings {
			s := Source{File: m.File, Dataset: m.Dataset}
			s.From, s.FromRepeat = publicSelection(m.Source)
			if s.To, s.ToRepeat = publicSelection(m.Virtual); !s.numbered() {
				s.File, s.Dataset = transfer.SourceName(m.File, 0), transfer.SourceName(m.Dataset, 0)
			}
			if s.To.Len() > 0 || m.Virtual.Kind == format.SelectAll {
				sources = append(sources, s)
			}
		}
		return err
	})
	return sources, err
}

// ExternalFile is a stretch of a plain file that holds some of a dataset's bytes.
type ExternalFile struct {
	Name         string
	Offset, Size int // Size may be Unlimited
}

// ExternalFiles returns the stretches that hold the bytes of a dataset with external storage, in order.
func (d *Dataset) ExternalFiles() (files []ExternalFile) {
	for _, file := range d.description().External {
		files = append(files, ExternalFile(file))
	}
	return files
}
