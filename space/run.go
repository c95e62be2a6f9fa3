package space

// Run is Count blocks of Len adjacent elements. Block i is at Offset+i*OffsetStep in a row-major
// array, and holds the elements from Pos+i*PosStep on in the selection's order.
// Len and Count are at least 1, and both steps are at least Len.
type Run struct{ Offset, Pos, Len, Count, OffsetStep, PosStep int }

// defaultBatch is the number of runs in a batch when the caller lends no room.
const defaultBatch = 64

func block(offset, pos, n int) Run {
	return Run{Offset: offset, Pos: pos, Len: n, Count: 1, OffsetStep: n, PosStep: n}
}

// repeat turns r into count copies of itself, if one run can hold them.
func (r *Run) repeat(count, offsetStep, posStep int) bool {
	switch {
	case count == 1:
	case offsetStep < 0:
		return false
	case r.Count > 1:
		if r.Count*r.OffsetStep != offsetStep || r.Count*r.PosStep != posStep {
			return false
		}
		r.Count *= count
	case r.Len == offsetStep && r.Len == posStep:
		r.setLen(r.Len * count)
	default:
		r.Count, r.OffsetStep, r.PosStep = count, offsetStep, posStep
	}
	return true
}

// setLen resizes a run of one block.
func (r *Run) setLen(n int) { r.Len, r.OffsetStep, r.PosStep = n, n, n }

// absorb extends r by the run that follows it, if one run can hold both.
func (r *Run) absorb(next *Run) bool {
	offsetStep := next.Offset - r.Offset - (r.Count-1)*r.OffsetStep
	posStep := next.Pos - r.Pos - (r.Count-1)*r.PosStep
	if r.Count == 1 && next.Count == 1 && offsetStep == r.Len && posStep == r.Len {
		r.setLen(r.Len + next.Len)
		return true
	}
	if r.Len != next.Len || offsetStep < r.Len || !r.keepsPace(offsetStep, posStep) || !next.keepsPace(offsetStep, posStep) {
		return false
	}
	r.Count, r.OffsetStep, r.PosStep = r.Count+next.Count, offsetStep, posStep
	return true
}

func (r *Run) keepsPace(offsetStep, posStep int) bool {
	return r.Count == 1 || (r.OffsetStep == offsetStep && r.PosStep == posStep)
}

// A consumer takes full batches from a sink; a nil one makes the sink stop when it is full.
// It travels beside the sink because, stored in it, the caller's closure would escape to the heap.
type consumer = func([]Run) bool

// A sink merges runs and gathers them into batches. With no batch, it holds one run at most.
type sink struct {
	last    Run // may still grow; Count is 0 if there is none
	batch   []Run
	stopped bool
}

func newSink(dst []Run) sink {
	if cap(dst) == 0 {
		dst = make([]Run, defaultBatch)
	}
	return sink{batch: dst[:0]}
}

// add takes the next run, and reports whether more are wanted.
func (k *sink) add(r *Run, yield consumer) bool {
	if k.last.Count > 0 {
		if k.last.absorb(r) {
			return true
		}
		if !k.push(yield) {
			return false
		}
	}
	k.last.Offset, k.last.Pos, k.last.Len = r.Offset, r.Pos, r.Len
	k.last.Count, k.last.OffsetStep, k.last.PosStep = r.Count, r.OffsetStep, r.PosStep
	return true
}

func (k *sink) addBlock(offset, pos, n int, yield consumer) bool {
	r := block(offset, pos, n)
	return k.add(&r, yield)
}

// push moves the last run into the batch.
func (k *sink) push(yield consumer) bool {
	if len(k.batch) == cap(k.batch) {
		if yield == nil || !yield(k.batch) {
			k.stopped = true
			return false
		}
		k.batch = k.batch[:0]
	}
	k.batch = append(k.batch, k.last)
	return true
}

// close hands over what is left.
func (k *sink) close(yield consumer) {
	if !k.stopped && k.last.Count > 0 && k.push(yield) && yield != nil {
		yield(k.batch)
	}
}

// A loop repeats whatever is inside it.
type loop struct{ count, offsetStep, posStep int }

// addNested adds r as repeated by loops, innermost first. It changes r.
func (k *sink) addNested(r *Run, loops []loop, yield consumer) bool {
	for len(loops) > 0 && r.repeat(loops[0].count, loops[0].offsetStep, loops[0].posStep) {
		loops = loops[1:]
	}
	if len(loops) == 0 {
		return k.add(r, yield)
	}
	return k.unroll(r, loops, yield)
}

func (k *sink) unroll(r *Run, loops []loop, yield consumer) bool {
	outer, inner := loops[len(loops)-1], loops[:len(loops)-1]
	offset, pos, more := r.Offset, r.Pos, true
	for i := 0; i < outer.count && more; i++ {
		if len(inner) == 0 {
			more = k.add(r, yield)
		} else {
			more = k.unroll(r, inner, yield)
		}
		r.Offset += outer.offsetStep
		r.Pos += outer.posStep
	}
	r.Offset, r.Pos = offset, pos
	return more
}
