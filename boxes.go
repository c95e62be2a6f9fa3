package h5

import (
	"iter"

	"github.com/h5/h5/internal/transfer"
)

// Boxes cuts a shape into boxes of whole chunks and yields their starts and sizes in row-major order,
// for callers that read a dataset piece by piece on goroutines of their own. A box holds no more than
// most elements, unless one chunk does. chunk is nil, or has a size for each axis of shape.
func Boxes(shape, chunk []int, most int) iter.Seq2[[]int, []int] {
	return transfer.Boxes(shape, chunk, most)
}
