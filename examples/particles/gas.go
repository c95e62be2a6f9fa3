package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/openpmd"
)

// side is the number of cells, a metre wide, along each side of the square.
const side = 64

type vector struct {
	X float64 `h5:"x"`
	Y float64 `h5:"y"`
}

// particle is saved as the records id, position/x, position/y, velocity/x and velocity/y.
type particle struct {
	ID       uint64 `h5:"id"`
	Position vector `h5:"position"`
	Velocity vector `h5:"velocity"`
}

func (p particle) cell() domain.Box {
	return domain.Box{Offset: domain.XYZ(int(p.Position.X), int(p.Position.Y), 0), Size: domain.XYZ(1, 1, 1)}
}

// gas is one rank's part of the square, and the particles in it.
type gas struct {
	comm      *comm.Comm
	box       domain.Box
	owner     [side][side]int // the rank of each cell, by y and x
	particles []particle
}

func newGas(c *comm.Comm) (*gas, error) {
	topology, err := domain.Topology(c.Size(), 2)
	if err != nil {
		return nil, err
	}
	square := domain.Box{Size: domain.XYZ(side, side, 1)}
	g := &gas{comm: c, box: domain.Split(square, topology, c.Rank())}
	for rank := range c.Size() {
		box := domain.Split(square, topology, rank)
		for y := box.Offset.Y; y < box.End().Y; y++ {
			for x := box.Offset.X; x < box.End().X; x++ {
				g.owner[y][x] = rank
			}
		}
	}
	return g, nil
}

func (g *gas) region() openpmd.Region {
	return openpmd.Cells(g.box, openpmd.Point{}, openpmd.Point{X: 1, Y: 1, Z: 1})
}

// seed makes a cloud in the middle. A particle depends on its id alone, whichever rank makes it.
func (g *gas) seed(total int) error {
	first, n := domain.Share(total, g.comm.Size(), g.comm.Rank())
	for id := uint64(first); id < uint64(first+n); id++ {
		r := rand.New(rand.NewPCG(id, id))
		at := vector{wrap(side/2 + 4*r.NormFloat64()), wrap(side/2 + 4*r.NormFloat64())}
		g.particles = append(g.particles, particle{id, at, vector{r.NormFloat64() / 2, r.NormFloat64() / 2}})
	}
	return g.migrate()
}

func wrap(x float64) float64 { return math.Mod(math.Mod(x, side)+side, side) }

// step moves the particles, more slowly where it is crowded.
func (g *gas) step() error {
	density := g.density()
	for i := range g.particles {
		p := &g.particles[i]
		drag := 1 + float64(density[g.indexOf(*p)])/1000
		p.Position = vector{wrap(p.Position.X + p.Velocity.X/drag), wrap(p.Position.Y + p.Velocity.Y/drag)}
	}
	return g.migrate()
}

// migrate hands each particle to the rank that owns its cell.
func (g *gas) migrate() error {
	to := make([][]particle, g.comm.Size())
	for _, p := range g.particles {
		at := p.cell().Offset
		to[g.owner[at.Y][at.X]] = append(to[g.owner[at.Y][at.X]], p)
	}
	from, err := comm.Alltoall(g.comm, to)
	g.particles = slices.Concat(from...)
	return err
}

// density counts the particles in each of the rank's cells. Counts do not depend on their order.
func (g *gas) density() []int32 {
	counts := make([]int32, g.box.Len())
	for _, p := range g.particles {
		counts[g.indexOf(p)]++
	}
	return counts
}

func (g *gas) indexOf(p particle) int {
	at := p.cell().From(g.box.Offset).Offset
	return at.X + g.box.Size.X*at.Y
}
