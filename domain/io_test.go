package domain_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

func TestOverlappingViewsAreWrittenOnceAndReadWithGhosts(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 30 {
		views := make([]domain.Box, 1+r.IntN(6))
		for i := range views {
			views[i] = randomBox(r).Shift(xyz(3, 3, 3))
		}
		views[0].Size = views[0].Size.Add(xyz(1, 1, 1))
		written, storage, stride := cover(views...), vfs.Memory(), xyz(1+r.IntN(3), 1+r.IntN(2), 1)
		onRanks(t, len(views), func(c *comm.Comm) error {
			view, bounds, err := domain.Own(c, views[c.Rank()])
			if err != nil {
				return err
			}
			f, err := h5.Create("f.h5", h5.Parallel(c), h5.Storage(storage))
			if err != nil {
				return err
			}
			d, err := f.CreateDataset("v", dtype.Int32, bounds.End().Shape(3))
			if err != nil {
				return err
			}
			view.Start, view.Stride = xyz(1, 0, 1), stride
			buf := slices.Repeat([]int32{-1}, view.BufferSize().Volume())
			for _, owned := range view.Owned {
				for _, cell := range cells(owned) {
					buf[domain.RankAt(view.BufferSize(), view.Start.Add(cell.Sub(view.Box.Offset).Mul(stride)))] = valueAt(cell)
				}
			}
			ghosted := domain.Ghosted(view.Box, xyz(2, 2, 2))
			got := slices.Repeat([]int32{-2}, ghosted.Box.Len())
			if err := errors.Join(view.Check(len(buf)), domain.Write(d, buf, view, h5.Collective()),
				domain.Read(d, got, ghosted, h5.Collective()), f.Close()); err != nil {
				return err
			}
			for i, cell := range cells(ghosted.Box) {
				want := int32(-2)
				if holds(domain.Box{Size: bounds.End()}, cell) {
					want = valueAt(cell) * int32(min(written[cell], 1))
				}
				if got[i] != want {
					return fmt.Errorf("views %v: %v is %d, want %d", views, cell, got[i], want)
				}
			}
			return nil
		})
	}
}

type particle struct {
	Flag     bool `h5:"flag"`
	Position struct {
		X float64 `h5:"x"`
		Y float32 `h5:"y"`
	} `h5:"position"`
	Charge int8       `h5:"charge"`
	Name   string     `h5:"name"`
	Spin   [3]float32 `h5:"spin"`
	ID     uint64     `h5:"id"`
}

func particleOf(id int) particle {
	p := particle{Flag: id%2 == 1, Charge: int8(-id), Name: fmt.Sprint("p", id), Spin: [3]float32{1, 2, float32(id)}, ID: uint64(id)}
	p.Position.X, p.Position.Y = float64(id)+0.5, float32(id)/4
	return p
}

const checkColumns = `
import sys, h5py, numpy as np
with h5py.File(sys.argv[1]) as f:
    g = np.arange(10)
    for name, want in {"flag": g % 2 == 1, "position/x": g + 0.5, "position/y": g / 4, "charge": -g, "id": g}.items():
        assert np.array_equal(f[name][...], want), name
    assert list(f["name"].asstr()[...]) == [f"p{i}" for i in g]
    assert np.array_equal(f["spin"][...][:, 2], g)
    assert f.attrs["_h5_patches"].reshape(-1, 7).tolist() == [[0, 0, 0, 4, 1, 1, 3], [8, 0, 0, 4, 1, 1, 5], [12, 0, 0, 4, 1, 1, 2]]
`

func TestStructsAreStoredAsColumnsAndFoundByRegion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "columns.h5")
	onRanks(t, 4, func(c *comm.Comm) error {
		index, err := domain.GatherIndex(c, domain.Line(4*c.Rank(), 4), []int{3, 0, 5, 2}[c.Rank()])
		if err != nil {
			return err
		}
		mine := index[c.Rank()]
		rows, back := make([]particle, mine.Count), make([]particle, mine.Count)
		for i := range rows {
			rows[i] = particleOf(mine.Start + i)
		}
		f, err := h5.Create(path, h5.Parallel(c), h5.NoSync())
		if err != nil {
			return err
		}
		err = errors.Join(
			domain.WriteColumns(rows, mine.Selection(), func(c domain.Column) (*h5.Dataset, error) {
				return f.CreateDataset(c.Name, c.Type, []int{index.Len()})
			}),
			domain.ReadColumns(back, mine.Selection(), func(c domain.Column) (*h5.Dataset, error) { return f.OpenDataset(c.Name) }),
			index.Store(f), f.Close())
		if err == nil && !slices.Equal(back, rows) {
			err = fmt.Errorf("read %v, wrote %v", back, rows)
		}
		return err
	})

	files := domain.NewFiles(1)
	piece := domain.Piece{Box: domain.Line(0, 16), Len: 10, Source: files.Source(path, "id")}
	if err := files.Use(path, func(f *h5.File) (err error) {
		if stale, err := domain.LoadIndex(f, 11); stale != nil || err != nil {
			t.Errorf("an index of another length gives %v, %v", stale, err)
		}
		piece.Index, err = domain.LoadIndex(f, 10)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	rows, err := domain.ReadRows[particle]([]domain.Piece{piece}, domain.Line(13, 50), func(d *h5.Dataset, c domain.Column) (*h5.Dataset, error) {
		return d.File().OpenDataset(c.Name)
	})
	if err != nil || !slices.Equal(rows, []particle{particleOf(8), particleOf(9)}) {
		t.Errorf("the last patch holds %v, %v", rows, err)
	}
	parts := domain.Select[int]([]domain.Piece{piece}, domain.Line(3, 6))
	if len(parts) != 2 || parts[1].Data != nil || parts[1].Load() != nil || !slices.Equal(parts[1].Data, []int{3, 4, 5, 6, 7}) {
		t.Fatalf("the parts are %+v", parts)
	}
	if err := errors.Join(files.Close(), parts[0].Load()); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("loading after Close gives %v", err)
	}
	peer.Each(t, func(t *testing.T, python peer.Python) { python.Run(t, checkColumns, path) })
}

// counted is a storage that remembers the most files that were open at once.
type counted struct {
	vfs.FS
	mu         sync.Mutex
	open, most int
}

type countedFile struct {
	vfs.File
	fs *counted
}

func (c *counted) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += n
	c.most = max(c.most, c.open)
}

func (c *counted) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := c.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	c.add(1)
	return countedFile{f, c}, nil
}

func (f countedFile) Close() error {
	f.fs.add(-1)
	return f.File.Close()
}

func TestAGridIsGatheredFromManyFilesWithinTheBound(t *testing.T) {
	storage := &counted{FS: vfs.Memory()}
	files := domain.NewFiles(2, h5.Storage(storage))
	whole, topology := box(-2, 5, 0, 9, 8, 2), xyz(3, 2, 2)
	var pieces []domain.Piece
	for rank := range topology.Volume() {
		name, part := fmt.Sprint(rank), domain.Split(whole, topology, rank)
		values := make([]int32, part.Len())
		for i, cell := range cells(part) {
			values[i] = valueAt(cell)
		}
		f, err := h5.Create(name, h5.Storage(storage.FS))
		if err != nil {
			t.Fatal(err)
		}
		_, err = f.WriteDataset("v", h5.Value{Data: values, Shape: part.Size.Shape(3)})
		if err := errors.Join(err, f.Close()); err != nil {
			t.Fatal(err)
		}
		pieces = append(pieces, domain.Piece{Box: part, Source: files.Source(name, "v")})
	}
	onRanks(t, 6, func(c *comm.Comm) error {
		r := rand.New(rand.NewPCG(6, uint64(c.Rank())))
		for range 30 {
			request := randomBox(r).Shift(xyz(0, 6, 0))
			part, err := domain.ReadGrid[int32](pieces, request)
			if err != nil {
				return err
			}
			valid := cover(part.Valid...)
			for i, cell := range cells(request) {
				if (valid[cell] == 1) != holds(whole, cell) || part.Data[i] != valueAt(cell)*int32(valid[cell]) {
					return fmt.Errorf("%v of %v is %d, valid %d times", cell, request, part.Data[i], valid[cell])
				}
			}
		}
		return nil
	})
	pieces[0].Box.Size.X++
	if _, err := domain.ReadGrid[int32](pieces, whole); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("a grid that disagrees with its box gives %v", err)
	}
	if _, err := domain.ReadGrid[int32](pieces, box(0, 0, 0, 1<<30, 1<<30, 1<<30)); !errors.Is(err, h5.ErrLimit) {
		t.Errorf("a huge box gives %v", err)
	}
	if err := files.Close(); err != nil || storage.most != 2 || storage.open != 0 {
		t.Errorf("%d files were open at once, and %d are left: %v", storage.most, storage.open, err)
	}
}
