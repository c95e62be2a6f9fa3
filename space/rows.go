package space

// A rowReader lists elements of a selection as stretches of the last axis.
type rowReader struct {
	locator Locator
	shape   []int
	coord   []int
	runs    []Run
}

// newRowReader reads s, which must not be empty, and reports whether offsets within it fit an int.
func newRowReader(s Selection) (*rowReader, bool) {
	shape := make([]int, s.Rank())
	for axis := range shape {
		_, shape[axis] = s.extent(axis)
	}
	_, ok := volume(shape)
	r := &rowReader{locator: s.Locator(shape), shape: shape, runs: make([]Run, defaultBatch)}
	if len(shape) == 0 {
		r.shape = ones[:1]
	}
	r.coord = make([]int, len(r.shape))
	return r, ok
}

// read visits n elements from pos on. A scalar has the single coordinate 0.
func (r *rowReader) read(pos, n int, visit func(coord []int, n, pos int)) {
	inner := len(r.shape) - 1
	for end := pos + n; pos < end; {
		runs, _ := r.locator.Runs(pos, end-pos, r.runs)
		for _, run := range runs {
			for i := range run.Count {
				for offset, left := run.Offset+i*run.OffsetStep, run.Len; left > 0; {
					for axis, rest := inner, offset; axis >= 0; axis-- {
						r.coord[axis], rest = rest%r.shape[axis], rest/r.shape[axis]
					}
					n := min(left, r.shape[inner]-r.coord[inner])
					visit(r.coord, n, pos)
					offset, left, pos = offset+n, left-n, pos+n
				}
			}
		}
	}
}

// A collector makes a selection from stretches of rows in any order.
type collector struct {
	rank     int
	coords   []int       // if the result is a point list
	rows     *rowBuilder // otherwise, the stretches since the order last went backwards
	operands []Selection
}

func newCollector(rank int, points bool) *collector {
	c := &collector{rank: rank}
	if !points {
		c.rows = newRowBuilder(max(rank, 1))
	}
	return c
}

func (c *collector) add(coord []int, n, _ int) {
	switch {
	case c.rank == 0:
		c.operands = append(c.operands, All(nil))
	case c.rows == nil:
		for i := range n {
			c.coords = append(c.coords, coord...)
			c.coords[len(c.coords)-1] += i
		}
	default:
		if !c.rows.follows(coord) {
			c.cut()
		}
		c.rows.add(coord, n)
	}
}

func (c *collector) cut() { c.operands = append(c.operands, fromTree(c.rows.finish(), c.rank, nil)) }

func (c *collector) finish() Selection {
	if c.coords != nil {
		return ownPoints(c.rank, c.coords)
	}
	if c.rows != nil {
		c.cut()
	}
	return Concat(append(c.operands, empty(c.rank))...)
}
