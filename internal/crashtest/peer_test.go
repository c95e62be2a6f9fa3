package crashtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

// turn is one session of libhdf5's.
type turn struct {
	Path, Version string
	Creation      map[string]any // arguments of h5py.File
	Ops           []op
}

var versions = []string{"earliest", "v108", "v110", "latest"}

var creations = []map[string]any{
	nil,
	{"track_order": true},
	{"userblock_size": 512},
	{"fs_strategy": "fsm", "fs_persist": true},
	{"fs_strategy": "page", "fs_persist": true},
}

// sharedFile is a file that h5 and libhdf5 edit in turn.
type sharedFile struct {
	*history
	turn
	seed int
}

func (s *sharedFile) String() string {
	return fmt.Sprintf("seed %d, %s %v, session that ends with op %d", s.seed, s.Version, s.Creation, len(s.ops))
}

func sharedFiles(dir string, n int) (files []*sharedFile) {
	for seed := range n {
		s := &sharedFile{newHistory(500 + seed), turn{Path: filepath.Join(dir, fmt.Sprint(seed, name))}, 500 + seed}
		s.Version, s.Creation, s.portable = versions[seed%len(versions)], creations[seed%len(creations)], true
		files = append(files, s)
	}
	return files
}

func (s *sharedFile) next(byPeer bool) []op {
	if s.forPeer = byPeer; len(s.ops) == 0 {
		return s.session("create", 40)
	}
	return s.session("open", 25)
}

func (s *sharedFile) latest() exhibit { return s.exhibit(s.String(), s.Path, len(s.states)) }

func peerTurn(t *testing.T, python peer.Python, files []*sharedFile) {
	var failures map[string]string
	callPeer(t, python, "edit", mapped(files, func(s *sharedFile) turn {
		s.Ops = s.next(true)
		return s.turn
	}), &failures)
	for _, s := range files {
		if text := failures[s.Path]; text != "" {
			t.Fatalf("%v: %s", s, text)
		}
		if err := s.latest().verify(); err != nil {
			t.Fatal("after libhdf5: ", err)
		}
	}
}

func TestFilesGoBackAndForthWithLibhdf5(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		c := newCourt(t)
		files := sharedFiles(c.dir, scaled(24))
		all := len(files)
		for round := range 3 {
			peerTurn(t, python, slices.DeleteFunc(slices.Clone(files), func(s *sharedFile) bool {
				return round == 0 && s.seed%3 == 0 // h5 makes these
			}))
			files = slices.DeleteFunc(files, func(s *sharedFile) bool {
				done := len(s.states)
				r := replay{path: s.Path, opts: []h5.FileOption{h5.NoSync()}, committed: func() { done++ }}
				err := r.onRanks(t.Context(), 1+(s.seed/4+round)%4, s.next(false))
				if errors.Is(err, errors.ErrUnsupported) {
					t.Logf("%v: %v", s, err)
					s.states = s.states[:done]
				} else if err != nil {
					t.Fatalf("%v: %v", s, err)
				}
				if err != nil || round == 2 {
					c.admit(s.latest())
				} else if err := s.latest().verify(); err != nil {
					t.Fatal(err)
				}
				return err != nil
			})
		}
		if t.Logf("%d of %d files met a refusal", all-len(files), all); len(files) < all*2/3 {
			t.Error("too many refusals")
		}
		c.ask(t, python)
	})
}

func TestCrashesSpareTheFilesOfLibhdf5(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		c := newCourt(t)
		files := sharedFiles(c.dir, scaled(8))
		peerTurn(t, python, files)
		for _, s := range files {
			r := &recording{history: s.history, Recorder: vfs.NewRecorder(), what: s.String()}
			r.WriteFile(name, must(os.ReadFile(s.Path)))
			r.returned = slices.Repeat([]int{r.Len()}, len(s.states))
			if err := r.play(t.Context(), 1+s.seed%3, s.next(false)); err != nil && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatalf("%v: %v", s, err)
			}
			r.cutPower(c, 12)
		}
		c.ask(t, python)
	})
}

// libhdf5 keeps a chunk's filter mask when it rewrites the chunk to the same size, so a chunk must
// not skip a filter that libhdf5 would then apply.
func TestLibhdf5OverwritesChunksThatDidNotCompress(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		const size = 32
		path := filepath.Join(t.TempDir(), name)
		f := must(h5.Create(path))
		rows := mapped(make([]int, size), func(int) []byte { return []byte("the quick brown fox jumps over a") })
		must(f.WriteDataset("d", rows, h5.Chunks(1, size), h5.Filters(filters["gzip"]...)))
		try(f.Close())
		python.Run(t, `
import sys, h5py, numpy as np
rows = np.triu(np.tile(np.arange(32, dtype="u1"), (32, 1)))  # they compress to many sizes
with h5py.File(sys.argv[1], "r+") as f:
    f["d"][...] = rows
with h5py.File(sys.argv[1], "r") as f:
    assert np.array_equal(f["d"][...], rows)
`, path)
	})
}

const makeNetCDF = `
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1], "w") as f:
    f.createDimension("time", None)
    f.createDimension("x", 3)
    f.createVariable("time", "f8", ("time",))[:] = [0, 1]
    f.createVariable("t", "i4", ("time", "x"), zlib=True)[:] = [[0, 1, 2], [3, 4, 5]]
    f["t"].units = "K"
    f.createGroup("old")
`

const appendToNetCDF = `
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1], "a") as f:
    assert f["t"].dimensions == ("time", "x") and f["t"].shape == (3, 3), f["t"]
    assert f["t"].units == "mK" and f.title == "edited" and list(f.groups) == ["added"], f
    assert f["added/v"][:].tolist() == [7, 8]
    f["time"][3] = 3
    f["t"][3] = [9, 10, 11]
    f["t"].comment = "appended"
    f["added"].createVariable("w", "i4", ("x",))[:] = [1, 2, 3]
`

func TestNetCDFAppendsToAFileThatWasEdited(t *testing.T) {
	python, path := peer.Current(t), filepath.Join(t.TempDir(), "f.nc")
	python.Run(t, makeNetCDF, path)
	f := must(h5.Open(path, h5.ReadWrite()))
	must(must(f.OpenDataset("time")).Append([]float64{2}))
	must(must(f.OpenDataset("t")).Append([]int32{6, 7, 8}))
	try(must(f.OpenDataset("t")).SetAttr("units", "mK"))
	try(f.SetAttr("title", "edited"))
	must(f.WriteDataset("added/v", []int32{7, 8}))
	try(f.Remove("old"))
	try(f.Close())

	python.Run(t, appendToNetCDF, path)
	f = must(h5.Open(path))
	defer release(f)
	try(errors.Join(slices.Collect(f.Check())...))
	got := slices.Concat(must(h5.Read[int](must(f.OpenDataset("t")))), must(h5.Read[int](must(f.OpenDataset("added/w")))))
	if want := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
