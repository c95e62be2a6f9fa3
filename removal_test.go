package h5_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/vfs"
)

// churn removes groups at as many different addresses.
func churn(f *h5.File, groups int) {
	for i := range groups {
		must(f.CreateGroup(fmt.Sprint("passing/", i)))
	}
	try(f.Flush())
	try(f.Remove("passing"))
	try(f.Flush())
}

func TestIdleHandlesLearnOfARemovalAmongMany(t *testing.T) {
	f := must(h5.Create("f.h5", h5.Storage(vfs.Memory())))
	gone, stays := must(f.CreateGroup("gone")), must(f.CreateGroup("stays"))
	churn(f, 5000)
	try(f.Remove("gone"))
	churn(f, 5000)
	for range 2 {
		assertFails(gone.SetAttr("a", 1), fs.ErrNotExist, "removed")
		try(stays.SetAttr("a", 1))
	}
	try(f.Close())
}
