package transfer

import (
	"iter"
	"slices"
)

// Boxes cuts a shape into boxes of whole chunks, of at most most elements unless one chunk is larger,
// and yields their starts and sizes in row-major order. An axis for which chunk has no positive size
// can be cut anywhere. A nil shape has no boxes.
func Boxes(shape, chunk []int, most int) iter.Seq2[[]int, []int] {
	return func(yield func(start, size []int) bool) {
		if shape == nil || slices.ContainsFunc(shape, func(n int) bool { return n <= 0 }) {
			return
		}
		box, next := boxShape(shape, chunk, most), make([]int, len(shape))
		for {
			size := make([]int, len(box))
			for i := range size {
				size[i] = min(box[i], shape[i]-next[i])
			}
			if !yield(slices.Clone(next), size) {
				return
			}
			i := len(next) - 1
			for ; i >= 0 && shape[i]-next[i] <= box[i]; i-- {
				next[i] = 0
			}
			if i < 0 {
				return
			}
			next[i] += box[i]
		}
	}
}

func boxShape(shape, chunk []int, most int) []int {
	box := slices.Repeat([]int{1}, len(shape))
	for i := range min(len(chunk), len(box)) {
		box[i] = min(max(chunk[i], 1), shape[i])
	}
	volume, ok := Volume(box, 1)
	for i := len(box) - 1; i >= 0 && ok; i-- {
		volume /= box[i]
		box[i] = min(max(most/volume/box[i], 1)*box[i], shape[i])
		if volume *= box[i]; box[i] < shape[i] {
			break
		}
	}
	return box
}
