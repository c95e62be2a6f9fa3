// Package openpmd writes and reads series of the openPMD standard, version 1.1: iterations that hold
// meshes and species of particles, with their units. docs/openpmd.md maps openPMD-api's calls to these.
//
// Shapes and per-axis attributes are in HDF5's order, slowest axis first, as the standard has them.
// Boxes and views are those of package domain, whose X is the last, fastest axis.
//
// All ranks of a series make the calls that open, close, write or read data, and a fault on one is
// an error on all. Calls that list or describe are local. A rank that wants to read on its own opens
// the series without a Comm. A Series and what it returns belong to one goroutine.
package openpmd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
)

func invalid(format string, args ...any) error { return errs.New(fs.ErrInvalid, format, args...) }

// wrap makes an error name the call and its object, unless it does already.
func wrap(op, file, path string, err error) error {
	if err == nil {
		return nil
	}
	if named := new(h5.Error); errors.As(err, &named) {
		return err
	}
	if path != "" {
		file += ":" + path
	}
	return fmt.Errorf("openpmd: %s %s: %w", op, file, err)
}

// checkName holds the name of a record, component or species to the standard.
func checkName(name string) error {
	ok := name != ""
	for _, r := range name {
		ok = ok && (r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z')
	}
	if !ok {
		return invalid("the name %q is not made of letters, digits and _", name)
	}
	return nil
}

// linkNames returns the names in a group, sorted. A group that does not exist has none.
func linkNames(parent *h5.Group, path string) (names []string, err error) {
	g, err := parent.OpenGroup(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for link, err := range g.Links(h5.ByName) {
		if err != nil {
			return nil, err
		}
		names = append(names, link.Name)
	}
	return names, nil
}
