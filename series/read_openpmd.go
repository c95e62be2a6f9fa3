package series

import (
	"path"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/openpmd"
)

// The groups of an iteration in what package openpmd writes, and the group of a species that is no record.
const (
	meshesGroup    = "meshes"
	particlesGroup = "particles"
	patchesGroup   = "particlePatches"
)

type openPMDReader struct{ *openpmd.Series }

func openOpenPMD(path string, opts []h5.FileOption) (reader, error) {
	s, err := openpmd.Open(path, openpmd.Options{File: opts})
	return openPMDReader{s}, err
}

func (r openPMDReader) steps() ([]int, error) { return r.Iterations(), nil }

func (r openPMDReader) list(step *Step) error {
	it, err := r.ReadIteration(step.Number)
	if err != nil {
		return err
	}
	step.close, step.within = it.Close, func(fn func(*h5.Group) error) error { return fn(it.Group) }
	meshes, err := it.MeshNames()
	if err != nil {
		return err
	}
	for _, name := range meshes {
		mesh, err := it.Mesh(name)
		if err != nil {
			return err
		}
		addComponents(step, it.Group, Mesh, meshesGroup, mesh.Record)
	}
	names, err := it.SpeciesNames()
	for _, name := range names {
		species, err := it.Species(name)
		if err != nil {
			return err
		}
		for _, record := range species.Records {
			addComponents(step, it.Group, Particles, particlesGroup+"/"+name, record)
		}
	}
	return err
}

// addComponents lists a quantity that lies in parent, if the file names its groups as most do.
func addComponents(step *Step, g *h5.Group, kind Kind, parent string, quantity openpmd.Record) {
	for _, c := range quantity.Components {
		name, usual := strings.TrimPrefix(c.Dataset.Path(), g.Path()+"/"), path.Join(parent, quantity.Name, c.Name)
		step.entries = append(step.entries, entry{name, func() (*Record, error) {
			r, err := single(OpenPMD, name, kind, c.Dataset)
			if err != nil {
				return nil, err
			}
			_, short, _ := strings.Cut(usual, "/")
			r.first.name, r.aliases, r.constant = usual, []string{short}, c.Value
			holder := ""
			if c.Name != openpmd.Scalar {
				holder = path.Dir(name)
			}
			if err = r.describe(g, name, holder); c.Value != nil {
				r.attrs = r.attrs.without("value", "shape")
			}
			return r, err
		}})
	}
}
