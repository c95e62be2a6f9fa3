package vfs

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/h5/h5/comm"
)

// spread puts each of two ranks on a node of its own.
type spread struct{ comm.Transport }

func (spread) Placement() [][]int32 { return [][]int32{{0}, {1}} }
func (spread) Leave()               {}
func (spread) FileIO() FS           { return Memory() }

func TestDefaultDependsOnThePathAndTheNodes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "f")
	expect := func(c *comm.Comm, path, want string) error {
		storage, err := Default(c, path)
		if err == nil && storage.Name() != want {
			err = fmt.Errorf("%s got %s, want %s", path, storage.Name(), want)
		}
		return err
	}
	check(t, expect(nil, "HTTPS://example.org/f.h5", "http"))
	check(t, comm.Run(t.Context(), 2, func(c *comm.Comm) error { return expect(c, file, "posix") }))
	if kindOfPath(file) == parallelFS {
		return
	}
	check(t, comm.Run(t.Context(), 2, func(c *comm.Comm) error {
		own, err := c.Dup()
		if err != nil {
			return err
		}
		return comm.Serve(spread{own.Transport()}, func(c *comm.Comm) error { return expect(c, file, "memory") })
	}))
}
