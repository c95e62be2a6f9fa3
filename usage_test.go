package h5_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/vfs"
)

func assertAdvice(err, kind error, advice string) {
	assert(errors.Is(err, kind) && strings.Contains(err.Error(), advice), "got %v, want %v with %q", err, kind, advice)
}

func TestCommonSlipsSayWhatToDo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(path))
		_, err := h5.Create(path)
		assertAdvice(err, vfs.ErrLocked, "h5.Parallel")

		rows := [][]int{{1, 2}, {3, 4}}
		d := must(f.WriteDataset("grid", rows))
		assertAdvice(d.Write(rows), fs.ErrInvalid, "flat slice")
		_, err = h5.Read[[]int](d)
		assertAdvice(err, fs.ErrInvalid, "flat slice")
		try(must(f.CreateDataset("ragged", dtype.SequenceOf(dtype.Int8), []int{2})).Write(rows))
		try(f.Close())
	})
}

func TestAMissingFileIsNamedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing.h5")
	_, err := h5.Open(path)
	if !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAPointerToAValueStandsForIt(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create("f.h5", h5.Storage(vfs.Memory())))
		d := must(f.WriteDataset("d", &h5.Value{Data: []int{1, 2}, Type: dtype.Int8}))
		assert(d.Type() == dtype.Int8, "stored as %v", d.Type())
		assertAdvice(f.SetAttr("a", (*h5.Value)(nil)), fs.ErrInvalid, "nil")
		try(f.Close())
	})
}
