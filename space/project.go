package space

import (
	"cmp"
	"slices"

	"github.com/h5/h5/internal/errs"
)

// maxMapped bounds a mapping whose from is not in row-major order, which needs a table of its elements.
const maxMapped = 1 << 25

// Project carries a request through a mapping, such as that of a virtual dataset, in which element
// i of from stands for element i of onto. request and from lie in an array of the given shape.
//
// source is the elements of onto that request needs. positions is a 1-D selection that gives, in
// the same order, the position of each in request's order. Where from repeats an element, its last
// occurrence counts. Bad arguments are reported by the Err of both results.
func Project(request, from, onto Selection, shape []int) (source, positions Selection) {
	request.settle()
	from.settle()
	onto.settle()
	if err := cmp.Or(request.Check(shape), from.Check(shape), onto.Err()); err != nil {
		return twice(failed(err))
	}
	if from.n != onto.n {
		return twice(invalid("project: cannot map %d elements onto %d", from.n, onto.n))
	}
	if request.n == 0 || from.n == 0 {
		return empty(onto.Rank()), empty(1)
	}
	if source, positions, ok := projectBoxes(request, from, onto); ok {
		return source, positions
	}
	return projectRows(request, from, onto, shape)
}

func twice(s Selection) (Selection, Selection) { return s, s }

// projectBoxes handles, in O(rank), a regular request through boxes whose shapes are equal but for
// axes of size 1.
func projectBoxes(request, from, onto Selection) (source, positions Selection, ok bool) {
	if !from.isBox() || !onto.isBox() || !slices.Equal(longAxes(from.size()), longAxes(onto.size())) {
		return source, positions, false
	}
	start, stride, count, block, ok := request.Regular()
	if !ok {
		return source, positions, false
	}
	common := Intersect(request, from)
	if common.n == 0 {
		return empty(onto.Rank()), empty(1), true
	}
	// In the array of request's own elements, those within from are a box.
	rank := request.Rank()
	first, size, shape := make([]int, rank), make([]int, rank), make([]int, rank)
	for axis := range rank {
		before := func(x int) int {
			if x -= start[axis]; count[axis] == 1 {
				return x
			}
			return x/stride[axis]*block[axis] + min(x%stride[axis], block[axis])
		}
		lo, hi := common.extent(axis)
		first[axis], size[axis], shape[axis] = before(lo), before(hi)-before(lo), count[axis]*block[axis]
	}
	return transplant(common, from, onto), flatten(first, size, shape), true
}

func longAxes(size []int) []int {
	return slices.DeleteFunc(slices.Clone(size), func(n int) bool { return n == 1 })
}

// transplant moves a product of per-axis sets from within one box to the same place in another.
func transplant(s, from, onto Selection) Selection {
	nd, _ := s.set() // only concatenations can fail
	var long []*node
	var by []int
	for axis, size := range from.size() {
		if size > 1 {
			long, by = append(long, nd), append(by, -from.bounds[axis])
		}
		nd = nd.groups[0].pieces[0].child
	}
	var out builder
	child := element
	for axis, size := range slices.Backward(onto.size()) {
		start := onto.bounds[axis]
		if size == 1 {
			out.add(start, start+1, child)
		} else {
			last := len(long) - 1
			start += by[last]
			long[last].clip(0, -by[last]+size, false, func(b band) bool {
				out.repeat([]piece{{start: start + b.start, end: start + b.start + b.width, child: child}}, b.stride, b.count)
				return true
			})
			long = long[:last]
		}
		child = out.finish()
	}
	return fromTree(child, onto.Rank(), nil)
}

// flatten returns the offsets of a non-empty box within an array, as a 1-D selection.
func flatten(start, size, shape []int) Selection {
	l := boxLattice(start, size, shape)
	n, reach := 1, 1
	for _, loop := range l.loops {
		n, reach = n*loop.count, reach+(loop.count-1)*loop.offsetStep
	}
	bounds := []int{l.offset, reach}
	switch len(l.loops) {
	case 1:
		return Selection{bounds: bounds, n: n}
	case 2:
		return fromTree(l.tree(n), 1, bounds)
	}
	return Selection{bounds: bounds, n: n, body: &body{flat: &l}}
}

// A projection carries a request through any mapping, a stretch of a row at a time.
type projection struct {
	from      *node
	order     []int // position in from of each element of its tree; nil if they are the same
	onto      *rowReader
	source    *collector // nil if the request needs all of onto, in order
	positions *lineBuilder
	n         int // elements so far
}

func projectRows(request, from, onto Selection, shape []int) (source, positions Selection) {
	if len(shape) == 0 { // a scalar is element 0 of a 1-D array
		return projectRows(Points(1, make([]int, request.n)), Points(1, make([]int, from.n)), onto, ones[:1])
	}
	// An ordered request is cut down first, so that the cost follows what the mapping supplies.
	wanted, requestTree := request, (*node)(nil)
	if request.Ordered() && !request.isPoints() {
		if wanted = Intersect(request, from); wanted.Err() != nil {
			return twice(wanted)
		}
		if wanted.n == 0 {
			return empty(onto.Rank()), empty(1)
		}
		requestTree, _ = request.set() // only concatenations can fail
	}
	p := projection{positions: newLineBuilder()}
	if requestTree == nil || wanted.n < from.n || !from.Ordered() {
		p.source = newCollector(onto.Rank(), request.isPoints() || onto.isPoints())
	}
	if err := p.index(from); err != nil {
		return twice(failed(err))
	}
	rows, wantedFits := newRowReader(wanted)
	var ontoFits bool
	if p.onto, ontoFits = newRowReader(onto); !wantedFits || !ontoFits {
		return twice(tooLarge("project"))
	}
	rows.read(0, wanted.n, func(coord []int, n, pos int) {
		if requestTree != nil {
			_, pos = requestTree.descend(coord)
		}
		p.addRow(coord, n, pos)
	})
	if p.source != nil {
		onto = p.source.finish()
	}
	return onto, fromTree(p.positions.finish(), 1, nil)
}

// index prepares to look up positions in from.
func (p *projection) index(from Selection) (err error) {
	if p.from, err = from.set(); err != nil || from.Ordered() {
		return err
	}
	rows, fits := newRowReader(from)
	if !fits || (!from.isPoints() && from.n > maxMapped) {
		return errs.Limit("space: project: a mapping that is not in row-major order may have at most %d elements; transfer a part at a time", maxMapped)
	}
	p.order = make([]int, p.from.n)
	rows.read(0, from.n, func(coord []int, n, pos int) {
		_, at := p.from.descend(coord)
		for i := range n {
			p.order[at+i] = pos + i
		}
	})
	return nil
}

// addRow maps n requested elements from coord on, the first of which has position pos.
func (p *projection) addRow(coord []int, n, pos int) {
	inner := len(coord) - 1
	row, rowPos := p.from.descend(coord[:inner])
	if row == nil {
		return
	}
	x := coord[inner]
	row.clip(x, x+n, true, func(b band) bool {
		r := block(pos+b.start-x, p.n, b.width)
		r.repeat(b.count, b.stride, b.width)
		p.positions.add(&r, p.positions.consume)
		first, count := rowPos+b.pos, b.count*b.width
		p.n += count
		switch {
		case p.order != nil:
			for _, at := range p.order[first:][:count] {
				p.onto.read(at, 1, p.source.add)
			}
		case p.source != nil:
			p.onto.read(first, count, p.source.add)
		}
		return true
	})
}
