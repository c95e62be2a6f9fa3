package transfer

import (
	"iter"
	"slices"

	"github.com/h5/h5/space"
)

// Boxes cuts a shape into boxes of whole chunks, of at most most elements unless one chunk is larger,
// and yields their starts and sizes in row-major order. chunk may be nil; a nil shape has no boxes.
func Boxes(shape, chunk []int, most int) iter.Seq2[[]int, []int] {
	return func(yield func(start, size []int) bool) {
		if shape == nil || slices.Contains(shape, 0) {
			return
		}
		box, volume := make([]int, len(shape)), 1
		for i := range box {
			if box[i] = 1; chunk != nil {
				box[i] = min(chunk[i], shape[i])
			}
			volume *= box[i]
		}
		for i := len(box) - 1; i >= 0; i-- {
			volume /= box[i]
			box[i] = min(max(most/volume/box[i], 1)*box[i], shape[i])
			if volume *= box[i]; box[i] < shape[i] {
				break
			}
		}
		for part := range space.All(shape).Split(box) {
			start, size := make([]int, len(box)), make([]int, len(box))
			for i, t := range part.Tile {
				start[i] = t * box[i]
				size[i] = min(box[i], shape[i]-start[i])
			}
			if !yield(start, size) {
				return
			}
		}
	}
}
