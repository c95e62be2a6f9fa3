package transfer

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
)

// StoredRegion selects at least the elements that have bytes in some file. All others have one value.
func (d *Dataset) StoredRegion() (region space.Selection, err error) {
	if d.isVirtual() {
		return d.mappedRegion()
	}
	d.mu.RLock()
	shape, unallocated, err := slices.Clone(d.seen()), d.unallocated(), d.checkStorage()
	d.mu.RUnlock()
	switch {
	case err != nil || d.desc.Space.Null:
	case len(d.desc.External) > 0:
		region, err = d.externalRegion(shape)
	case d.index != nil:
		region, err = d.chunkedRegion(shape)
	case !unallocated:
		region = space.All(shape)
	}
	if err != nil {
		return space.None(), err
	}
	return region, region.Err()
}

func (d *Dataset) chunkedRegion(shape []int) (region space.Selection, err error) {
	chunks, err := d.StoredChunks()
	if err != nil {
		return region, err
	}
	size := make([]int, len(shape))
	for chunk, err := range chunks {
		if err != nil {
			return region, err
		}
		for i, at := range chunk.Offset {
			size[i] = max(min(d.tile[i], shape[i]-at), 0) // it may have been appended meanwhile
		}
		region = space.Union(region, space.Box(chunk.Offset, size))
	}
	return region, nil
}

// externalRegion leaves out what lies past the end of each file, which reads as zeros.
func (d *Dataset) externalRegion(shape []int) (region space.Selection, err error) {
	total, _ := d.bytes() // checkStorage has
	at := 0
	for _, file := range d.desc.External {
		size := total - at
		if file.Size != format.Unlimited {
			size = min(size, file.Size)
		}
		if size == 0 {
			continue
		}
		there := 0
		err := d.e.opts.Sources.Bytes(file.Name, func(r io.ReaderAt) error {
			// Any failure but the file's end is for a read to report.
			there = sort.Search(size, func(i int) bool {
				n, err := r.ReadAt(make([]byte, 1), int64(file.Offset+i))
				return n == 0 && err == io.EOF //nolint:errorlint // as io.ReaderAt promises
			})
			return nil
		})
		if err != nil {
			return region, fmt.Errorf("external storage %q: %w", file.Name, err)
		}
		if there > 0 {
			region = space.Union(region, between(shape, at/d.size, (at+there-1)/d.size+1))
		}
		at += size
	}
	return region, nil
}

// between selects the elements of an array from one row-major offset up to another.
func between(shape []int, from, to int) space.Selection {
	before := func(offset int) space.Selection {
		inner, _ := Volume(shape, 1)
		if offset == inner {
			return space.All(shape)
		}
		var boxes []space.Selection
		start, size := make([]int, len(shape)), slices.Clone(shape)
		for axis, n := range shape {
			inner /= n
			size[axis] = offset / inner
			boxes = append(boxes, space.Box(start, size))
			start[axis], size[axis], offset = size[axis], 1, offset%inner
		}
		return space.Union(boxes...)
	}
	return space.Subtract(before(to), before(from))
}

// mappedRegion joins the patches whose sources exist. A large patch counts only where its source
// stores something, if the rest of the source reads as this dataset's fill value does.
func (d *Dataset) mappedRegion() (region space.Selection, err error) {
	const large = 1 << 22 // elements; fewer are read sooner than their chunks are listed
	v := d.view(nil)
	if v.err != nil {
		return region, v.err
	}
	t, _ := (*trail)(nil).enter(d)
	var parts []space.Selection
	for i := range v.patches {
		p := &v.patches[i]
		err := t.source(p.file, p.dataset, func(source *Dataset) error {
			part := p.virtual
			if part.Len() >= large && d.fillsLike(source) {
				part = p.storedPart(source)
			}
			parts = append(parts, part)
			return nil
		})
		if err != nil {
			return region, err
		}
	}
	if region = space.Union(parts...); !slices.Equal(v.shape, v.frame) {
		region = space.Intersect(region, space.All(v.shape))
	}
	return region, region.Err()
}

// fillsLike reports whether the unwritten elements of a source equal those that d has no source for.
func (d *Dataset) fillsLike(source *Dataset) bool {
	return !source.isVirtual() && len(source.desc.External) == 0 && !Addressed(d.desc.Type) &&
		dtype.Equal(d.desc.Type, source.desc.Type) && bytes.Equal(d.fill, source.fill)
}

// storedPart returns the elements of a patch that its source stores, or all of them if that is not clear.
func (p *patch) storedPart(source *Dataset) space.Selection {
	shape := p.sourceShape
	if shape == nil {
		shape = source.Shape()
	}
	stored, err := source.StoredRegion()
	if err != nil {
		return p.virtual
	}
	var parts []space.Selection
	from := p.source.Resolve(shape)
	if from.Check(shape) != nil || from.Len() != p.virtual.Len() {
		return p.virtual
	}
	for start, size := range stored.Boxes() {
		part, _ := space.Project(space.Box(start, size), from, p.virtual, shape)
		parts = append(parts, part)
	}
	if all := space.Union(parts...); all.Err() == nil {
		return all
	}
	return p.virtual
}
