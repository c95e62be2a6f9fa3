package h5_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

func assertFails(err, kind error, mentions ...string) {
	assert(err != nil, "no error where %q was expected", mentions)
	assert(kind == nil || errors.Is(err, kind), "%v is not %v", err, kind)
	for _, text := range mentions {
		assert(strings.Contains(err.Error(), text), "%q does not mention %q", err, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestOneRanksBadArgumentFailsAllAndHarmsNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "bad.h5")
	onRanks(t, 3, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c)))
		want := []int32{1, 2, 3, 4, 5, 6}
		mine := space.Box([]int{2 * c.Rank()}, []int{2})
		for name, layout := range sortedPairs(map[string]h5.DatasetOption{"plain": nil, "packed": h5.Filters(filter.Gzip(1))}) {
			d := must(f.WriteDataset(name, want, layout))
			for _, mode := range []h5.TransferOption{h5.Collective(), h5.Direct(), h5.TwoPhase(2)} {
				for _, bad := range []struct {
					buf  any
					sel  space.Selection
					kind error
					says string
				}{
					{[]int32{0, 0}, space.Box([]int{5}, []int{2}), h5.ErrRange, "bounds"},
					{[]int32{0}, mine, fs.ErrInvalid, "length"},
					{[]string{"a", "b"}, mine, nil, "string"},
					{7, mine, fs.ErrInvalid, "slice"},
					{[]float64{0, 2.5}, mine, h5.ErrRange, "2.5"},
				} {
					if c.Rank() != 1 {
						bad.buf, bad.sel = []int32{0, 0}, mine
					}
					assertFails(d.Write(bad.buf, h5.At(bad.sel), mode), bad.kind, "write", "bad.h5:/"+name, "rank 1", bad.says)
				}
				assertFails(d.Read(make([]int32, 6+c.Rank()/2), mode), fs.ErrInvalid, "rank 2", "length")
			}
			assertFails(errorOf(f.CreateDataset(name, dtype.Int8, nil)), fs.ErrExist, "/"+name, "exists")
			assertFails(errorOf(f.CreateGroup(name+"/below")), nil, "not a group")
			assertEqual(name, must(h5.Read[int32](d)), want)
			expect(c, path, name, want)
		}
		try(f.Close())
	})
	judge(t, dir)
}

func TestOpeningWhatIsNotHDF5FailsOnEveryRank(t *testing.T) {
	dir := t.TempDir()
	text := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(text, []byte("just words"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ranks := range []int{1, 3} {
		onRanks(t, ranks, func(c *comm.Comm) {
			assertFails(errorOf(h5.Open(text, h5.Parallel(c), h5.ReadWrite())), h5.ErrCorrupt, "notes.txt", "not an HDF5 file")
			assertFails(errorOf(h5.Open(filepath.Join(dir, "none.h5"), h5.Parallel(c))), fs.ErrNotExist, "none.h5")
			assert(string(must(os.ReadFile(text))) == "just words", "the file changed")
		})
	}
}

func TestFilesOfOlderFormatsAreNamed(t *testing.T) {
	for start, name := range map[string]string{"CDF\x01": "classic netCDF", "\x0e\x03\x13\x01": "HDF4", "CD": "no signature"} {
		path := filepath.Join(t.TempDir(), "old")
		try(os.WriteFile(path, []byte(start), 0o600))
		assertFails(errorOf(h5.Open(path)), h5.ErrCorrupt, "not an HDF5 file", name)
	}
}
