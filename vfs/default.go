package vfs

import (
	"os"
	"path/filepath"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

// Default chooses the storage for path, on all ranks of c together; a nil c is one rank. A URL gets
// HTTP. A file gets OS where plain writes are safe, which is on one node and on Lustre and GPFS, and
// otherwise the transport's own file I/O: MPI-IO.
func Default(c *comm.Comm, path string) (FS, error) {
	if IsURL(path) {
		return HTTP(nil), nil
	}
	if c == nil || c.Nodes() == 1 {
		return OS(), nil
	}
	kind := kindOfPath(path)
	unlike := []int{0, 0} // some rank's file system is not parallel; nor even local
	if kind != parallelFS {
		unlike[0] = 1
		if kind != localFS {
			unlike[1] = 1
		}
	}
	if err := c.Agree("choose the storage of", "a file", nil, nil, unlike); err != nil {
		return nil, err
	}
	transport, hasIO := c.Transport().(interface{ FileIO() FS })
	switch {
	case unlike[0] == 1 && hasIO:
		return transport.FileIO(), nil
	case unlike[1] == 1:
		return nil, errs.Unsupported("ranks on %d nodes may not see each other's writes on this file system, "+
			"and their transport has no file I/O; choose one with the Storage option", c.Nodes())
	}
	return OS(), nil // a local file that all ranks can open is on one machine after all
}

// kindOfPath asks about the directory, since the file may not exist yet.
func kindOfPath(path string) fsKind {
	target, err := osFS{}.Resolve(path)
	if err != nil {
		return otherFS
	}
	name, _ := filepath.Split(target)
	dir, err := os.Open(name + ".")
	if err != nil {
		return otherFS
	}
	defer func() { _ = dir.Close() }()
	return kindOfFile(dir.Fd())
}
