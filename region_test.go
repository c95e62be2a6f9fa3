package h5_test

import (
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func TestStoredRegionIsWhatHasBeenGivenSpace(t *testing.T) {
	f := must(h5.Create("f.h5", h5.Storage(vfs.Memory())))
	shape, corner := []int{10, 10}, space.Box([]int{9, 5}, []int{1, 1})
	for name, c := range map[string]struct {
		options       []h5.DatasetOption
		before, after string
	}{
		"compact": {[]h5.DatasetOption{h5.Compact()}, "box [0 0]+[10 10]", "box [0 0]+[10 10]"},
		"chunked": {[]h5.DatasetOption{h5.Chunks(4, 4)}, "none", "box [8 4]+[2 4]"},
		"plain":   {[]h5.DatasetOption{h5.Sparse()}, "none", "box [0 0]+[10 10]"},
	} {
		d := must(f.CreateDataset(name, dtype.Int8, shape, c.options...))
		assertEqual(name, []string{must(d.StoredRegion()).String()}, []string{c.before})
		try(d.Write([]int8{1}, h5.At(corner)))
		assertEqual(name, []string{must(d.StoredRegion()).String()}, []string{c.after})
	}
	try(f.Close())
}
