package claim

import (
	"errors"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

// Guard returns file with a Check before each change.
func (c *Claim) Guard(file vfs.File) vfs.File {
	if c == nil || file == nil {
		return file
	}
	g := guarded{file, c}
	switch file := file.(type) {
	case vfs.Collective:
		return guardedViews{g, file}
	case vfs.Mapper:
		return guardedDisk{g}
	}
	return g
}

type guarded struct {
	vfs.File
	claim *Claim
}

func (g guarded) WriteAt(p []byte, offset int64) (int, error) {
	const most = 16 << 20 // so that a call ends soon after its check
	done := 0
	for done < len(p) {
		if err := g.claim.Check(); err != nil {
			return done, err
		}
		n, err := g.File.WriteAt(p[done:min(done+most, len(p))], offset+int64(done))
		if done += n; err != nil || n == 0 {
			return done, err
		}
	}
	return done, nil
}

func (g guarded) Truncate(size int64) error {
	if err := g.claim.Check(); err != nil {
		return err
	}
	return g.File.Truncate(size)
}

// Sync checks afterwards, so that no commit goes on from writes that may have landed too late.
func (g guarded) Sync() error {
	if err := g.File.Sync(); err != nil {
		return err
	}
	return g.claim.Check()
}

func (g guarded) Coherent() bool {
	cached, ok := g.File.(vfs.Cached)
	return !ok || cached.Coherent()
}

// DefersErrors errs on the safe side: what lacks locks is most likely served from elsewhere.
func (guarded) DefersErrors() bool { return true }

func (g guarded) BlockSize() int {
	if striped, ok := g.File.(vfs.Striped); ok {
		return striped.BlockSize()
	}
	return 0
}

// guardedDisk is on a disk, but is never mapped: nothing could check a store to memory.
type guardedDisk struct{ guarded }

func (guardedDisk) Map(int) ([]byte, error)   { return nil, errors.ErrUnsupported }
func (guardedDisk) Allocate(_, _ int64) error { return errors.ErrUnsupported }

type guardedViews struct {
	guarded
	vfs.Collective
}

// WriteAll has all ranks check, since any may write for the others.
func (g guardedViews) WriteAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	if err := c.Agree("check the claim on", "a file", g.claim.Check(), nil, nil); err != nil {
		return err
	}
	return g.Collective.WriteAll(c, extents, data)
}
