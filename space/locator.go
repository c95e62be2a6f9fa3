package space

import "slices"

// A lattice is the offsets of a regular pattern: nested loops, innermost first, around an offset.
// The innermost loop is over adjacent elements.
type lattice struct {
	offset int
	loops  []loop
}

func newLattice(rank int) lattice {
	return lattice{loops: append(make([]loop, 0, rank+1), loop{1, 1, 1})}
}

// wrap puts a loop around the others, fusing it with the outermost if it continues that.
func (l *lattice) wrap(count, step int) {
	switch outer := &l.loops[len(l.loops)-1]; {
	case count == 1:
	case outer.count*outer.offsetStep == step:
		outer.count *= count
	default:
		l.loops = append(l.loops, loop{count, step, outer.count * outer.posStep})
	}
}

// addRuns adds elements [from, to), whose positions count from base.
func (l *lattice) addRuns(k *sink, from, to, base int, yield consumer) bool {
	width := l.loops[0].count
	for from < to {
		row, column := from/width, from%width
		r := block(l.offset+column, base+from, min(width-column, to-from))
		for i, outer := range l.loops[1:] {
			index := row % outer.count
			row /= outer.count
			r.Offset += index * outer.offsetStep
			if i == 0 && r.Len == width {
				r.repeat(min(outer.count-index, (to-from)/width), outer.offsetStep, width)
			}
		}
		from += r.Len * r.Count
		if !k.add(&r, yield) {
			return false
		}
	}
	return true
}

// tree returns the n ascending offsets of l as a 1-D tree.
func (l *lattice) tree(n int) *node {
	line := newLineBuilder()
	l.addRuns(&line.sink, 0, n, 0, line.consume)
	return line.finish()
}

// A lineBuilder makes a 1-D tree from the ascending offsets of the runs in its sink.
type lineBuilder struct {
	sink
	out builder
}

func newLineBuilder() *lineBuilder { return &lineBuilder{sink: newSink(nil)} }

func (b *lineBuilder) consume(runs []Run) bool {
	for _, r := range runs {
		b.out.addRun(r)
	}
	return true
}

func (b *lineBuilder) finish() *node {
	b.close(b.consume)
	return b.out.finish()
}

// Locator finds where the elements of a selection lie in a row-major array, given their positions
// in the selection's order. It is a cursor: copy it for each goroutine.
type Locator struct {
	whole      Selection
	shape      []int
	contiguous bool // whole is one run, at lattice.offset

	// The operand of a concatenation that was used last; otherwise the whole selection.
	current Selection
	base    int
	lattice lattice // if current is regular
	steps   []int   // if it is any other tree
}

// Locator returns a locator for s within an array of the given shape. If s fails
// [Selection.Check], the locator finds nothing.
func (s Selection) Locator(shape []int) Locator {
	s.settle()
	if s.Check(shape) != nil {
		return Locator{}
	}
	l := Locator{whole: s}
	if offset, ok := s.Contiguous(shape); ok {
		l.contiguous, l.lattice.offset = true, offset
		return l
	}
	l.shape = slices.Clone(shape)
	if s.body == nil || s.body.operands == nil {
		l.enter(s, 0)
	}
	return l
}

func (l *Locator) enter(s Selection, base int) {
	l.current, l.base, l.lattice, l.steps = s, base, lattice{}, nil
	switch {
	case s.body == nil:
		l.lattice = boxLattice(s.start(), s.size(), l.shape)
	case s.body.flat != nil:
		l.lattice = *s.body.flat
	case s.body.root != nil:
		l.steps = s.body.signedStrides(l.shape)
		if axes, ok := s.body.root.regular(); ok {
			l.lattice = regularLattice(axes, l.steps)
		}
	}
}

func boxLattice(start, size, shape []int) lattice {
	l, step := newLattice(len(shape)), 1
	l.offset = linear(start, shape)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		l.wrap(size[axis], step)
		step *= shape[axis]
	}
	return l
}

func regularLattice(axes []Run, steps []int) lattice {
	l := newLattice(2 * len(axes))
	for axis, r := range slices.Backward(axes) {
		step := steps[axis]
		if step < 0 {
			l.offset -= (r.Offset + (r.Count-1)*r.OffsetStep + r.Len - 1) * step
		} else {
			l.offset += r.Offset * step
		}
		l.wrap(r.Len, step)
		l.wrap(r.Count, r.OffsetStep*step)
	}
	return l
}

// Runs returns the runs of up to n elements from position pos on, and how many elements they
// cover: fewer than n if the capacity of dst or the selection ends first. A dst without capacity
// gets a fresh buffer. The runs follow each other in the selection's order, so PosStep equals Len.
func (l *Locator) Runs(pos, n int, dst []Run) (runs []Run, covered int) {
	if n = min(n, l.whole.n-pos); pos < 0 || n <= 0 {
		return dst[:0], 0
	}
	if l.contiguous {
		return append(dst[:0], block(l.lattice.offset+pos, pos, n)), n
	}
	k := newSink(dst)
	for at, end, more := pos, pos+n, true; at < end && more; {
		if at < l.base || at >= l.base+l.current.n {
			concat := l.whole.body
			i, _ := slices.BinarySearch(concat.ends, at+1)
			l.enter(concat.operands[i], concat.ends[i]-concat.operands[i].n)
		}
		to := min(end, l.base+l.current.n)
		more = l.addRuns(&k, at-l.base, to-l.base)
		at = to
	}
	k.close(nil)
	last := &k.batch[len(k.batch)-1]
	return k.batch, last.Pos + last.Count*last.Len - pos
}

func (l *Locator) addRuns(k *sink, from, to int) bool {
	switch {
	case l.lattice.loops != nil:
		return l.lattice.addRuns(k, from, to, l.base, nil)
	case l.steps != nil:
		w := walker{steps: l.steps}
		return w.walkPositions(k, l.current.body.root, 0, from, to, 0, l.base)
	}
	for i := from; i < to; i++ {
		if !k.addBlock(linear(l.current.point(i), l.shape), l.base+i, 1, nil) {
			return false
		}
	}
	return true
}
