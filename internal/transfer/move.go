package transfer

import (
	"reflect"
	"unsafe"

	"github.com/h5/h5/internal/simd"
	"github.com/h5/h5/space"
)

const (
	// streamBytes is the size of transfer past which copies bypass the processor's caches.
	streamBytes = 16 << 20
	// stageBytes is how many bytes of scattered elements are gathered for one conversion.
	stageBytes = 16 << 10
)

func (j *job) streams() bool { return j.n*j.d.size >= streamBytes }

// move moves a piece between the caller's memory and window, which starts at element lo of the tile.
func (w *worker) move(p *piece, window []byte, lo int) error {
	defer w.clock.stop(w.clock.start(), &w.counts.Copy)
	j := &w.j
	if p.part == nil {
		return w.moveRun(p.run(), window, lo)
	}
	if j.plan == nil && j.dense {
		if offsets, positions, ok := p.part.Points(); ok {
			copyPoints(window, lo, offsets, j.base, positions, j.d.size, j.write)
			return nil
		}
	}
	return w.eachRuns(p, func(runs []space.Run) error { return w.moveRuns(runs, window, lo) })
}

func (w *worker) moveRuns(runs []space.Run, window []byte, lo int) error {
	if j := &w.j; j.plan == nil && j.dense {
		for i := range runs {
			j.copyRun(&runs[i], window, lo)
		}
		return nil
	}
	for _, r := range runs {
		if err := w.moveRun(r, window, lo); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) moveRun(r space.Run, window []byte, lo int) error {
	r.Offset -= lo
	if w.j.dense {
		return w.moveBlocks(r, window)
	}
	if r.Count == 1 || r.PosStep == r.Len {
		return w.moveScattered(r, window)
	}
	for block := (space.Run{Offset: r.Offset, Pos: r.Pos, Len: r.Len, Count: 1}); r.Count > 0; r.Count-- {
		if err := w.moveScattered(block, window); err != nil {
			return err
		}
		block.Offset += r.OffsetStep
		block.Pos += r.PosStep
	}
	return nil
}

// moveScattered moves a run of consecutive positions that the memory selection scatters, by
// matching its blocks against the memory's in the largest regular steps that both allow.
func (w *worker) moveScattered(file space.Run, window []byte) error {
	used := 0 // of the current file block
	for pos, left := file.Pos, file.Len*file.Count; left > 0; {
		runs, covered := w.locator.Runs(pos, left, w.memoryRuns[:0])
		pos, left = pos+covered, left-covered
		for _, memory := range runs {
			for taken := 0; memory.Count > 0; {
				step := space.Run{
					Offset: file.Offset + used, Pos: memory.Offset + taken,
					Len: min(file.Len-used, memory.Len-taken),
				}
				var fileRoom, memoryRoom int
				fileRoom, step.OffsetStep = blocksOf(file, used, step.Len)
				memoryRoom, step.PosStep = blocksOf(memory, taken, step.Len)
				step.Count = min(fileRoom, memoryRoom)
				if err := w.moveBlocks(step, window); err != nil {
					return err
				}
				advance(&file, &used, step)
				advance(&memory, &taken, step)
			}
		}
	}
	return nil
}

// blocksOf returns how many blocks of n elements r offers at a regular step, once used elements
// of its first block are gone.
func blocksOf(r space.Run, used, n int) (count, step int) {
	if n == r.Len {
		return r.Count, r.OffsetStep
	}
	return (r.Len - used) / n, n
}

func advance(r *space.Run, used *int, step space.Run) {
	blocks := step.Count
	if step.Len != r.Len {
		if *used += step.Len * step.Count; *used < r.Len {
			return
		}
		*used, blocks = 0, 1
	}
	r.Offset += blocks * r.OffsetStep
	r.Count -= blocks
}

// moveBlocks moves blocks whose Offset is in window and whose Pos is in the caller's buffer.
func (w *worker) moveBlocks(r space.Run, window []byte) error {
	j := &w.j
	if j.plan == nil {
		j.copyRun(&r, window, 0)
		return nil
	}
	size := j.d.size
	if r.Count > 1 && r.OffsetStep == r.Len && r.PosStep == r.Len {
		r.Len, r.Count = r.Len*r.Count, 1
	}
	file := blocksAt(window, r, size)
	memory := unsafe.Add(j.base, r.Pos*j.elemSize)
	n, fileStep, memoryStep := r.Len*size, r.OffsetStep*size, r.PosStep*j.elemSize
	together, gathers := 1, r.PosStep != r.Len // blocks that one conversion takes
	if r.Count > 1 && n <= stageBytes/16 && (!gathers || j.numbers() && n <= 64) {
		together = stageBytes / n
	}
	for i := 0; i < r.Count; i += together {
		count := min(together, r.Count-i)
		at, elements := unsafe.Add(file, i*fileStep), unsafe.Add(memory, i*memoryStep)
		if count == 1 {
			if err := w.convert(unsafe.Slice((*byte)(at), n), elements, r.Len); err != nil {
				return err
			}
			continue
		}
		stored := side{at, at, n, fileStep}.through(&w.staged, count)
		held := side{elements, elements, r.Len * j.elemSize, memoryStep}.through(&w.held, count)
		from, to := &stored, &held
		if j.write {
			from, to = to, from
		}
		from.gather(count)
		if err := w.convert(unsafe.Slice((*byte)(stored.dense), count*n), held.dense, count*r.Len); err != nil {
			return err
		}
		to.scatter(count)
	}
	return nil
}

// side is the blocks of n bytes on one side of a conversion, and where they lie end to end.
type side struct {
	blocks, dense unsafe.Pointer
	n, step       int
}

func (s side) through(stage *[]byte, count int) side {
	if s.step != s.n {
		s.dense = unsafe.Pointer(&sized(stage, max(count*s.n, stageBytes))[0])
	}
	return s
}

func (s *side) gather(count int) {
	if s.dense != s.blocks {
		copyBlocks(s.dense, s.blocks, s.n, count, s.n, s.step, false)
	}
}

func (s *side) scatter(count int) {
	if s.dense != s.blocks {
		copyBlocks(s.blocks, s.dense, s.n, count, s.step, s.n, false)
	}
}

// numbers reports whether the caller's elements hold no pointers, and nothing that a read must leave alone.
func (j *job) numbers() bool {
	return j.elem != nil && j.elem.Kind() >= reflect.Bool && j.elem.Kind() <= reflect.Complex128
}

// copyRun is moveBlocks for elements that need no conversion, and a window that starts at element lo.
func (j *job) copyRun(r *space.Run, window []byte, lo int) {
	size := j.d.size
	file := blocksAt(window, space.Run{Offset: r.Offset - lo, Len: r.Len, Count: r.Count, OffsetStep: r.OffsetStep}, size)
	memory := unsafe.Add(j.base, r.Pos*size)
	n, count := r.Len*size, r.Count
	if r.OffsetStep == r.Len && r.PosStep == r.Len {
		n, count = n*count, 1
	}
	if j.write {
		copyBlocks(file, memory, n, count, r.OffsetStep*size, r.PosStep*size, j.streams() && j.d.pipeline == nil)
	} else {
		copyBlocks(memory, file, n, count, r.PosStep*size, r.OffsetStep*size, j.streams())
	}
}

func (w *worker) convert(stored []byte, memory unsafe.Pointer, n int) error {
	if w.j.write {
		return w.j.plan.Encode(&w.env, stored, memory, n)
	}
	return w.j.plan.Decode(&w.env, memory, stored, n)
}

// blocksAt returns where r starts in window, after checking that all of it lies there.
func blocksAt(window []byte, r space.Run, size int) unsafe.Pointer {
	lo, hi := runSpan(r)
	_ = window[lo*size : hi*size : len(window)]
	return unsafe.Pointer(&window[r.Offset*size])
}

// runSpan returns the offsets of a run's lowest element and one past its highest.
func runSpan(r space.Run) (lo, hi int) {
	last := r.Offset + (r.Count-1)*r.OffsetStep
	return min(r.Offset, last), max(r.Offset, last) + r.Len
}

// copyBlocks copies count blocks of n bytes.
func copyBlocks(dst, src unsafe.Pointer, n, count, dstStep, srcStep int, stream bool) {
	switch n {
	case 1:
		copyAs[[1]byte](dst, src, count, dstStep, srcStep)
	case 2:
		copyAs[[2]byte](dst, src, count, dstStep, srcStep)
	case 4:
		copyAs[[4]byte](dst, src, count, dstStep, srcStep)
	case 8:
		copyAs[[8]byte](dst, src, count, dstStep, srcStep)
	case 12:
		copyAs[[12]byte](dst, src, count, dstStep, srcStep)
	case 16:
		copyAs[[16]byte](dst, src, count, dstStep, srcStep)
	default:
		if !stream || n < 32<<10 {
			simd.CopyRows(dst, src, n, count, dstStep, srcStep, stream)
			return
		}
		for i := range count {
			simd.CopyLarge(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStep)), n), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStep)), n))
		}
	}
}

func copyAs[T any](dst, src unsafe.Pointer, count, dstStep, srcStep int) {
	to, from := 0, 0
	for ; count >= 4; count -= 4 {
		d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
		*(*T)(d) = *(*T)(s)
		*(*T)(unsafe.Add(d, dstStep)) = *(*T)(unsafe.Add(s, srcStep))
		*(*T)(unsafe.Add(d, 2*dstStep)) = *(*T)(unsafe.Add(s, 2*srcStep))
		*(*T)(unsafe.Add(d, 3*dstStep)) = *(*T)(unsafe.Add(s, 3*srcStep))
		to, from = to+4*dstStep, from+4*srcStep
	}
	for ; count > 0; count-- {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
		to, from = to+dstStep, from+srcStep
	}
}

// copyPoints moves single elements between window, which starts at element lo, and memory.
func copyPoints(window []byte, lo int, offsets []int, memory unsafe.Pointer, positions []int, size int, write bool) {
	switch size {
	case 4:
		copyPointsAs[[4]byte](window, lo, offsets, memory, positions, write)
	case 8:
		copyPointsAs[[8]byte](window, lo, offsets, memory, positions, write)
	default:
		for i, offset := range offsets {
			from := window[(offset-lo)*size:][:size]
			to := unsafe.Slice((*byte)(unsafe.Add(memory, positions[i]*size)), size)
			if write {
				from, to = to, from
			}
			copy(to, from)
		}
	}
}

func copyPointsAs[T any](window []byte, lo int, offsets []int, memory unsafe.Pointer, positions []int, write bool) {
	size := int(unsafe.Sizeof(*new(T)))
	file := unsafe.Slice((*T)(unsafe.Pointer(&window[0])), len(window)/size)
	for i, offset := range offsets {
		if element := (*T)(unsafe.Add(memory, positions[i]*size)); write {
			file[offset-lo] = *element
		} else {
			*element = file[offset-lo]
		}
	}
}

// moveFill reads a piece of a tile that was never written.
func (w *worker) moveFill(p *piece) error {
	d := w.j.d
	most := min(max(stageBytes/d.size, 1), p.len())
	window := sized(&w.window, most*d.size)
	d.fill.spread(window)
	return w.eachRuns(p, func(runs []space.Run) error {
		for _, r := range runs {
			for done := 0; done < r.Len; done += most {
				same := space.Run{Pos: r.Pos + done, Len: min(most, r.Len-done), Count: r.Count, PosStep: r.PosStep}
				if err := w.moveRun(same, window, 0); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// rehearse converts a write's elements and discards them, to learn whether they all fit.
func (j job) rehearse() error {
	size := j.d.size
	most := max(4*stageBytes/size, 1)
	stretch := 32 * most
	stretches := func(yield func([]int) bool) {
		for pos := 0; pos < j.n && yield([]int{pos}); pos += stretch {
		}
	}
	return share(j.d.e, min(j.d.e.cores, j.n/stretch), &j, nil, stretches, func(w *worker, start *int) error {
		w.heap.discard = true
		for pos, end := *start, min(*start+stretch, j.n); pos < end; pos += most {
			n := min(most, end-pos)
			if err := w.moveRun(space.Run{Pos: pos, Len: n, Count: 1}, sized(&w.window, n*size), 0); err != nil {
				return err
			}
		}
		return nil
	})
}
