package main

import (
	"errors"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/splash"
)

// Each step of a convention has these meshes and particle columns, all with the values of slab.
var meshNames, particleNames = []string{"rho", "phi"}, []string{"x", "y"}

// A simulation is one rank's part of a run. libhdf5 makes the same objects: see libhdf5/replay.c.
type simulation struct {
	share
	whole, mine domain.Box
	arrays      [][]float32 // of every step: its meshes, then its columns
	comm        *comm.Comm
	options     []h5.FileOption
}

var conventions = map[string]func(s simulation, path string) error{
	"splash": simulation.splash, "h5hut": simulation.h5hut, "openpmd": simulation.openPMD,
}

func convention(s share) job {
	start, size := s.split(0)
	slab := s.slab()
	buf := slices.Repeat(slab, s.Count*(len(meshNames)+len(particleNames)))
	sim := simulation{
		share: s, arrays: slices.Collect(slices.Chunk(buf, len(slab))),
		whole: domain.Box{Size: domain.XYZ(s.Shape[2], s.Shape[1], s.Shape[0])},
		mine:  domain.Box{Offset: domain.XYZ(0, 0, start[0]), Size: domain.XYZ(size[2], size[1], size[0])},
	}
	j := newJob(buf, nil, nil)
	j.openToClose = func(c *comm.Comm, path string, options []h5.FileOption) error {
		sim.comm, sim.options = c, options
		return conventions[s.Kind](sim, path)
	}
	return j
}

// each starts every step in turn, and then moves its meshes and columns.
func (s simulation) each(begin func(step int) error, mesh, column func(name string, data []float32) error) (err error) {
	names := slices.Concat(meshNames, particleNames)
	for i := 0; i < len(s.arrays) && err == nil; i++ {
		move, k := column, i%len(names)
		if k < len(meshNames) {
			move = mesh
		}
		if k == 0 {
			err = begin(i / len(names))
		}
		if err == nil {
			err = move(names[k], s.arrays[i])
		}
	}
	return err
}

// firstParticle returns the index of this rank's first particle.
func (s simulation) firstParticle() int { return s.mine.Offset.Z * s.whole.Size.Y * s.whole.Size.X }

func (s simulation) splash(path string) error {
	mode, id := splash.ModeRead, 0
	if s.action == write {
		mode = splash.ModeCreate
	}
	c, err := splash.OpenParallel(s.comm, path, mode, splash.Options{Topology: domain.XYZ(1, 1, s.Ranks), File: s.options})
	if err != nil {
		return err
	}
	cells, row := splash.Selection{Count: s.mine.Size}, domain.Line(s.firstParticle(), s.mine.Len())
	return errors.Join(s.each(func(step int) error { id = step; return nil }, func(name string, data []float32) error {
		if s.action == write {
			return splash.WriteDomain(c, id, "fields/"+name, data, cells, splash.Domain{Class: splash.Grid, Global: s.whole, Local: s.mine})
		}
		_, err := splash.ReadDomainInto(c, id, "fields/"+name, data, cells, s.mine.Offset)
		return err
	}, func(name string, data []float32) error {
		if s.action == write {
			where := splash.Domain{Class: splash.Poly, Global: s.whole, Local: s.mine}
			return splash.WriteDomain(c, id, "particles/"+name, data, splash.Selection{}, where)
		}
		return splash.ReadInto(c, id, "particles/"+name, data, splash.Selection{Count: row.Size}, row.Offset)
	}), c.Close())
}

func (s simulation) h5hut(path string) error {
	mode, mesh, column := h5hut.ReadOnly, h5hut.ReadScalarField[float32], h5hut.ReadData[float32]
	if s.action == write {
		mode, mesh, column = h5hut.WriteOnly, h5hut.WriteScalarField[float32], h5hut.WriteData[float32]
	}
	f, err := h5hut.OpenFile(path, mode, h5hut.Options{Comm: s.comm, File: s.options})
	if err != nil {
		return err
	}
	view := h5hut.Range{Start: s.mine.Offset, End: s.mine.Offset.Add(s.mine.Size).Add(domain.XYZ(-1, -1, -1))}
	return errors.Join(s.each(func(step int) error {
		if s.action == write {
			return errors.Join(f.SetStep(step), f.SetFieldView(view), f.SetNumParticles(s.mine.Len()))
		}
		return errors.Join(f.SetStep(step), f.SetFieldView(view), f.SetView(s.firstParticle(), s.firstParticle()+s.mine.Len()-1))
	},
		func(name string, data []float32) error { return mesh(f, name, data) },
		func(name string, data []float32) error { return column(f, name, data) }), f.Close())
}

func (s simulation) openPMD(path string) error {
	open, move := openpmd.Open, s.readOpenPMD
	if s.action == write {
		open, move = openpmd.Create, s.writeOpenPMD
	}
	series, err := open(path, openpmd.Options{Comm: s.comm, File: s.options})
	if err != nil {
		return err
	}
	return errors.Join(move(series), series.Close())
}

func (s simulation) writeOpenPMD(series *openpmd.Series) error {
	var it *openpmd.Iteration
	var position []openpmd.Component
	return s.each(func(step int) (err error) {
		it, err = series.WriteIteration(step, openpmd.Clock{})
		position = nil
		return err
	}, func(name string, data []float32) error {
		record := openpmd.Record{Name: name, Components: []openpmd.Component{openpmd.Values(openpmd.Scalar, data)}}
		return it.WriteMesh(openpmd.Mesh{Record: record, Shape: s.Shape}, domain.View{Box: s.mine})
	}, func(name string, data []float32) error {
		if position = append(position, openpmd.Values(name, data)); len(position) < len(particleNames) {
			return nil
		}
		species, err := it.CreateSpecies("e", len(data), openpmd.Cells(s.mine, openpmd.Point{}, openpmd.Point{X: 1, Y: 1, Z: 1}))
		if err != nil {
			return err
		}
		return species.WriteRecord(openpmd.Record{Name: "position", Components: position})
	})
}

func (s simulation) readOpenPMD(series *openpmd.Series) error {
	var it *openpmd.Iteration
	var species *openpmd.Species
	return s.each(func(step int) (err error) {
		if it != nil {
			if err := it.Close(); err != nil {
				return err
			}
		}
		if it, err = series.ReadIteration(step); err == nil {
			species, err = it.Species("e")
		}
		return err
	}, func(name string, data []float32) error {
		m, err := it.Mesh(name)
		if err != nil {
			return err
		}
		return openpmd.ReadView(m.Components[0], data, domain.View{Box: s.mine})
	}, func(name string, data []float32) error {
		c, err := species.Component("position/" + name)
		if err != nil {
			return err
		}
		return openpmd.ReadView(c, data, domain.View{Box: domain.Line(s.firstParticle(), len(data))})
	})
}
