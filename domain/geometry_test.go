package domain_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
)

func TestBoxAlgebraMatchesSetsOfCells(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		a, b := randomBox(r), randomBox(r)
		both, rest, inB := cover(a), cover(a), cover(b)
		maps.DeleteFunc(both, func(cell domain.Vec, _ int) bool { return inB[cell] == 0 })
		maps.DeleteFunc(rest, func(cell domain.Vec, _ int) bool { return inB[cell] > 0 })
		if !maps.Equal(cover(a.Intersect(b)), both) || a.Overlaps(b) != (len(both) > 0) {
			t.Fatalf("%v intersects %v in %v", a, b, a.Intersect(b))
		}
		if !maps.Equal(cover(a.Subtract(b)...), rest) || b.Contains(a) != (len(rest) == 0) {
			t.Fatalf("%v less %v is %v", a, b, a.Subtract(b))
		}
		if all := domain.Bounds(a, b); !all.Contains(a) || !all.Contains(b) {
			t.Fatalf("%v does not bound %v and %v", all, a, b)
		}
	}
}

func TestHugeBoxesNeitherOverflowNorPass(t *testing.T) {
	if n := xyz(1<<32, 1<<32, 2).Volume(); n != math.MaxInt {
		t.Errorf("the volume is %d", n)
	}
	for _, b := range []domain.Box{box(0, 0, 0, 1, -1, 1), box(math.MaxInt, 0, 0, 1, 1, 1), box(0, 0, math.MinInt, 1, 1, 1)} {
		if b.Check() == nil {
			t.Errorf("%v passes", b)
		}
	}
}

func TestPlaceRecoversSplit(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 40 {
		whole, topology := box(0, 0, 0, 1+r.IntN(6), 1+r.IntN(6), 1+r.IntN(6)), xyz(1+r.IntN(3), 1+r.IntN(3), 1+r.IntN(3))
		parts := make([]domain.Box, topology.Volume())
		onRanks(t, len(parts), func(c *comm.Comm) error {
			want := domain.Split(whole, topology, c.Rank())
			parts[c.Rank()] = want
			got, global, err := domain.Place(c, topology, 3, want.Size)
			if err == nil && (got != want || global != whole.Size || domain.RankAt(topology, domain.Position(topology, c.Rank())) != c.Rank()) {
				err = fmt.Errorf("placed at %v of %v, want %v of %v", got, global, want, whole)
			}
			return err
		})
		if !maps.Equal(cover(parts...), cover(whole)) {
			t.Fatalf("%v over %v gives %v", whole, topology, parts)
		}
	}
}

func TestOffsetsFollowRankOrder(t *testing.T) {
	onRanks(t, 4, func(c *comm.Comm) error {
		offset, total, err := domain.Offsets(c, []int{4, 0, 6, 2}[c.Rank()])
		if err != nil || total != 12 || offset != []int{0, 4, 4, 10}[c.Rank()] {
			return errors.Join(err, fmt.Errorf("offset %d of %d", offset, total))
		}
		if _, _, err := domain.Offsets(c, 2-c.Rank()); !errors.Is(err, fs.ErrInvalid) {
			return errors.Join(err, errors.New("a negative count passes"))
		}
		return nil
	})
}

// inclusive makes a box from H5hut's bounds.
func inclusive(i0, i1, j0, j1, k0, k1 int) domain.Box {
	return box(i0, j0, k0, i1-i0+1, j1-j0+1, k1-k0+1)
}

func TestDissolveGivesH5hutsReducedViews(t *testing.T) {
	in := inclusive
	for name, layout := range map[string]struct{ views, reduced, lost []domain.Box }{
		"grid": {
			views:   []domain.Box{in(0, 4, 0, 3, 0, 3), in(3, 7, 0, 3, 0, 3), in(0, 4, 2, 5, 0, 3), in(3, 7, 2, 5, 0, 3)},
			reduced: []domain.Box{in(0, 3, 0, 2, 0, 3), in(4, 7, 0, 2, 0, 3), in(0, 3, 3, 5, 0, 3), in(4, 7, 3, 5, 0, 3)},
		},
		"slabs": {
			views:   []domain.Box{in(0, 2, 0, 1, 0, 4), in(0, 2, 0, 1, 2, 6), in(0, 2, 0, 1, 6, 10), in(0, 2, 0, 1, 7, 11)},
			reduced: []domain.Box{in(0, 2, 0, 1, 0, 3), in(0, 2, 0, 1, 4, 6), in(0, 2, 0, 1, 7, 8), in(0, 2, 0, 1, 9, 11)},
		},
		"holes": {
			views:   []domain.Box{in(2, 11, 0, 9, 4, 7), in(0, 3, 0, 5, 4, 7), in(0, 11, 0, 9, 0, 5), in(0, 3, 4, 9, 4, 7)},
			reduced: []domain.Box{in(4, 11, 0, 9, 5, 7), in(0, 2, 0, 4, 5, 7), in(0, 11, 0, 9, 0, 4), in(0, 3, 5, 9, 5, 7)},
			lost:    []domain.Box{in(3, 3, 0, 4, 5, 7)},
		},
	} {
		var firsts, others []domain.Box
		for _, owned := range domain.Dissolve(layout.views) {
			firsts, others = append(firsts, owned[0]), append(others, owned[1:]...)
		}
		if !slices.Equal(firsts, layout.reduced) || !maps.Equal(cover(others...), cover(layout.lost...)) {
			t.Errorf("%s: reduced to %v and %v", name, firsts, others)
		}
	}
}

func TestDissolveGivesEachCellOneOwner(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 1000 {
		views := make([]domain.Box, 1+r.IntN(8))
		for i := range views {
			views[i] = randomBox(r)
		}
		shares := domain.Dissolve(views)
		want := cover(views...)
		for cell := range want {
			want[cell] = 1
		}
		if !maps.Equal(cover(slices.Concat(shares...)...), want) {
			t.Fatalf("%v dissolve into %v", views, shares)
		}
		for i, share := range shares {
			if !views[i].Contains(domain.Bounds(share...)) {
				t.Fatalf("%v is outside the view %v", share, views[i])
			}
		}
	}
}

func TestExchangeFillsGhostsFromTheirOwners(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 60 {
		whole, topology := box(0, 0, 0, 1+r.IntN(6), 1+r.IntN(6), 1+r.IntN(3)), xyz(1+r.IntN(3), 1+r.IntN(3), 1+r.IntN(2))
		ghosts, period := xyz(r.IntN(4), r.IntN(3), r.IntN(2)), whole.Size.Mul(xyz(r.IntN(2), r.IntN(2), r.IntN(2)))
		wrap := func(at, period int) int {
			if period == 0 {
				return at
			}
			return (at%period + period) % period
		}
		onRanks(t, topology.Volume(), func(c *comm.Comm) error {
			owned := domain.Split(whole, topology, c.Rank())
			view := owned.Grow(ghosts)
			got, want := make([]int32, view.Len()), make([]int32, view.Len())
			for i, cell := range cells(view) {
				if home := xyz(wrap(cell.X, period.X), wrap(cell.Y, period.Y), wrap(cell.Z, period.Z)); holds(whole, home) {
					want[i] = valueAt(home)
				}
				if holds(owned, cell) {
					got[i] = want[i]
				}
			}
			halo, err := domain.NewHalo(c, owned, view, period)
			if err == nil {
				err = domain.Exchange(halo, got)
			}
			if err == nil && !slices.Equal(got, want) {
				err = fmt.Errorf("%v of %v with period %v holds %v, want %v", view, whole, period, got, want)
			}
			return err
		})
	}
}

func TestHaloFaultsReachEveryRank(t *testing.T) {
	onRanks(t, 3, func(c *comm.Comm) error {
		shared := domain.Line(min(c.Rank(), 1)*4, 4)
		_, twoOwners := domain.NewHalo(c, shared, shared, domain.Vec{})
		mine := domain.Line(c.Rank()*4, 4)
		halo, err := domain.NewHalo(c, mine, mine, domain.Vec{})
		if err != nil {
			return err
		}
		short := domain.Exchange(halo, make([]int32, 4-c.Rank()/2))
		if !errors.Is(twoOwners, fs.ErrInvalid) || !errors.Is(short, fs.ErrInvalid) {
			return errors.Join(errors.New("a fault passed"), twoOwners, short)
		}
		return nil
	})
}
