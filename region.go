package h5

import (
	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/space"
)

// StoredRegion selects at least the elements that are stored somewhere: in written chunks, in the
// sources of a virtual dataset, or before the end of an external file. All the others have one
// value, so a vast dataset can be examined at the cost of what it stores. On a Parallel file,
// independent writes show after the next Flush.
func (d *Dataset) StoredRegion() (region space.Selection, err error) {
	err = d.use("find the stored part of", func(state *transfer.Dataset) (err error) {
		region, err = state.StoredRegion()
		return err
	})
	return region, err
}
