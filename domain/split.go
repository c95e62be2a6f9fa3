package domain

import (
	"fmt"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

// Position returns where a rank lies in a topology, in which rank = x + X·(y + Y·z).
func Position(topology Vec, rank int) Vec {
	nx, ny := max(topology.X, 1), max(topology.Y, 1)
	return Vec{rank % nx, rank / nx % ny, rank / nx / ny}
}

// RankAt returns the rank at a position of a topology, or comm.NoRank if that is outside it.
func RankAt(topology, position Vec) int {
	if !(Box{Size: topology}).Contains(Box{position, Vec{1, 1, 1}}) {
		return comm.NoRank
	}
	return position.X + topology.X*(position.Y+topology.Y*position.Z)
}

// Topology arranges ranks as evenly as possible in 1 to 3 dimensions, the most along the slowest axis.
func Topology(ranks, dims int) (Vec, error) {
	if err := checkDims(dims); err != nil {
		return Vec{}, err
	}
	sides, err := comm.Dims(ranks, make([]int, dims))
	if err != nil {
		return Vec{}, err
	}
	return SizeOf(sides)
}

func checkDims(dims int) error {
	if dims < 1 || dims > 3 {
		return errs.Invalid("data has 1 to 3 dimensions, not %d", dims)
	}
	return nil
}

// Share deals total elements out to ranks in order: total/ranks each, and one more to each of the
// first total%ranks. A rank that does not exist gets none.
func Share(total, ranks, rank int) (offset, n int) {
	if rank < 0 || rank >= ranks || total < 0 {
		return 0, 0
	}
	n, extra := total/ranks, total%ranks
	offset = rank*n + min(rank, extra)
	if rank < extra {
		n++
	}
	return offset, n
}

// Split returns a rank's part of whole, with each axis dealt out as by Share. The part is empty
// where there are more ranks than cells.
func Split(whole Box, topology Vec, rank int) Box {
	position, ranks := Position(topology, rank).axes(), topology.axes()
	var offset, size [3]int
	for axis, total := range whole.Size.axes() {
		offset[axis], size[axis] = Share(total, ranks[axis], position[axis])
	}
	return Box{whole.Offset.Add(vec(offset)), vec(size)}
}

// Offsets is collective. It returns where this rank's n elements start when those of all ranks
// follow each other in rank order, and how many there are in all.
func Offsets(c *comm.Comm, n int) (offset, total int, err error) {
	sum := []int{n}
	if err := c.Agree("sum", "element counts", Line(0, n).Check(), sum, nil); err != nil {
		return 0, 0, err
	}
	before := []int{n}
	if err := comm.Exscan(c, before, comm.Sum); err != nil {
		return 0, 0, err
	}
	return before[0], sum[0], nil
}

// Place is collective. From the size of each rank's block it finds this rank's box and the global size.
//
// One-dimensional blocks follow each other in rank order, whatever the topology. Others lie as their
// ranks do, so blocks in one row, column or layer of the topology must be equally wide. Any block may
// be empty.
func Place(c *comm.Comm, topology Vec, dims int, size Vec) (mine Box, global Vec, err error) {
	sizes, err := gather(c, size)
	if err != nil {
		return Box{}, Vec{}, err
	}
	return Arrange(sizes, topology, dims, c.Rank())
}

// Arrange is Place for a rank that knows the sizes of all the blocks.
func Arrange(sizes []Vec, topology Vec, dims, rank int) (mine Box, global Vec, err error) {
	if rank < 0 || rank >= len(sizes) {
		return Box{}, Vec{}, errs.Invalid("there is no rank %d among %d", rank, len(sizes))
	}
	if dims == 1 {
		topology = Vec{len(sizes), 1, 1}
	}
	if err := checkBlocks(sizes, topology, dims); err != nil {
		return Box{}, Vec{}, err
	}
	position, offset, total := Position(topology, rank).axes(), [3]int{}, [3]int{1, 1, 1}
	for axis := range dims {
		widths, err := widthsAlong(axis, topology, sizes)
		if err != nil {
			return Box{}, Vec{}, err
		}
		total[axis] = 0
		for i, width := range widths {
			if dims == 1 {
				width = sizes[i].Volume() // a block that is empty along any axis takes no room
			}
			if i == position[axis] {
				offset[axis] = total[axis]
			}
			total[axis] = min(total[axis]+width, maxCoordinate+1)
		}
	}
	return Box{vec(offset), sizes[rank]}, vec(total), Box{Size: vec(total)}.Check()
}

func checkBlocks(sizes []Vec, topology Vec, dims int) error {
	if err := checkDims(dims); err != nil {
		return err
	}
	if topology.Volume() != len(sizes) {
		return errs.Invalid("the topology %v does not have %d ranks", topology, len(sizes))
	}
	if topology.Dims() > dims {
		return errs.Invalid("%d-dimensional blocks cannot be placed on the topology %v", dims, topology)
	}
	for rank, size := range sizes {
		if err := (Box{Size: size}).Check(); err != nil {
			return onRank(rank, err)
		}
		if size.Volume() > 0 && size.Dims() > dims {
			return errs.Invalid("rank %d: the block %v is not %d-dimensional", rank, size, dims)
		}
	}
	return nil
}

// widthsAlong returns the width of each slice of the topology across an axis: that of its blocks
// that have cells, or else what its first rank states.
func widthsAlong(axis int, topology Vec, sizes []Vec) ([]int, error) {
	from := make([]int, 0, topology.axes()[axis])
	for rank, size := range sizes {
		switch i := Position(topology, rank).axes()[axis]; {
		case i == len(from):
			from = append(from, rank)
		case size.Volume() == 0:
		case sizes[from[i]].Volume() == 0:
			from[i] = rank
		case sizes[from[i]].axes()[axis] != size.axes()[axis]:
			return nil, errs.Invalid("ranks %d and %d share a position along %c, but their blocks %v and %v differ in width; give offsets instead",
				from[i], rank, "xyz"[axis], sizes[from[i]], size)
		}
	}
	for i, rank := range from {
		from[i] = sizes[rank].axes()[axis]
	}
	return from, nil
}

// gather returns one value from every rank.
func gather[T any](c *comm.Comm, mine T) ([]T, error) {
	if c.Size() == 1 {
		return []T{mine}, nil
	}
	parts, err := comm.Allgather(c, []T{mine})
	if err != nil {
		return nil, err
	}
	all := make([]T, len(parts))
	for rank, part := range parts {
		if len(part) != 1 {
			return nil, onRank(rank, comm.ErrMismatch)
		}
		all[rank] = part[0]
	}
	return all, nil
}

func onRank(rank int, err error) error { return fmt.Errorf("rank %d: %w", rank, err) }
