package main

import (
	"math"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/space"
)

// field is one rank's box of the cube, inside a layer of ghost cells. The walls are held at zero.
type field struct {
	grid        *comm.Cart
	side        int
	start, size [3]int
	stride      [3]int
	now, next   []float64
}

// newField splits the cube among the ranks, and puts a hot spot in it.
func newField(c *comm.Comm, side int) (*field, error) {
	dims, err := comm.Dims(c.Size(), make([]int, 3))
	if err != nil {
		return nil, err
	}
	u := &field{side: side}
	if u.grid, err = c.Cart(dims, nil); err != nil {
		return nil, err
	}
	for axis, at := range u.grid.Coords() { // any ranks without cells come last
		each, extra := side/dims[axis], side%dims[axis]
		u.start[axis] = at*each + min(at, extra)
		u.size[axis] = (at+1)*each + min(at+1, extra) - u.start[axis]
	}
	shape := u.padded()
	u.stride = [3]int{shape[1] * shape[2], shape[2], 1}
	u.now, u.next = make([]float64, shape[0]*u.stride[0]), make([]float64, shape[0]*u.stride[0])
	offset := func(axis, i int) float64 { return (float64(u.start[axis]+i)+0.5)/float64(side) - 0.4 }
	for z := range u.size[0] {
		for y := range u.size[1] {
			for x := range u.size[2] {
				r := math.Hypot(offset(0, z), math.Hypot(offset(1, y), offset(2, x)))
				u.now[(z+1)*u.stride[0]+(y+1)*u.stride[1]+x+1] = 100 * math.Exp(-30*r*r)
			}
		}
	}
	return u, nil
}

func (u *field) padded() []int             { return []int{u.size[0] + 2, u.size[1] + 2, u.size[2] + 2} }
func (u *field) interior() space.Selection { return space.Box([]int{1, 1, 1}, u.size[:]) }
func (u *field) global() space.Selection   { return space.Box(u.start[:], u.size[:]) }

// step advances time by one explicit step.
func (u *field) step() error {
	for axis := range 3 {
		if err := u.shift(axis, 1, u.size[axis], 0); err != nil {
			return err
		}
		if err := u.shift(axis, -1, 1, u.size[axis]+1); err != nil {
			return err
		}
	}
	dz, dy, t := u.stride[0], u.stride[1], u.now
	for z := 1; z <= u.size[0]; z++ {
		for y := 1; y <= u.size[1]; y++ {
			for i := z*dz + y*dy + 1; i <= z*dz+y*dy+u.size[2]; i++ {
				u.next[i] = t[i] + 0.125*(t[i-dz]+t[i+dz]+t[i-dy]+t[i+dy]+t[i-1]+t[i+1]-6*t[i])
			}
		}
	}
	u.now, u.next = u.next, u.now
	return nil
}

// shift sends one plane to the neighbour on one side, and fills a ghost plane from the other.
func (u *field) shift(axis, by, plane, ghost int) error {
	from, to := u.grid.Shift(axis, by)
	a, b := (axis+1)%3, (axis+2)%3
	cell := func(plane, i int) *float64 {
		return &u.now[plane*u.stride[axis]+(i/u.size[b]+1)*u.stride[a]+(i%u.size[b]+1)*u.stride[b]]
	}
	out, in := make([]float64, u.size[a]*u.size[b]), make([]float64, u.size[a]*u.size[b])
	for i := 0; i < len(out) && u.size[axis] > 0; i++ {
		out[i] = *cell(plane, i)
	}
	if err := comm.WaitAll(comm.Irecv(u.grid.Comm, in, from, axis), comm.Isend(u.grid.Comm, out, to, axis)); err != nil {
		return err
	}
	for i, value := range in {
		*cell(ghost, i) = value
	}
	return nil
}
