// Package convention holds what splash, h5hut, openpmd and series share and their users do not need.
package convention

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/h5/h5"
)

// Wrap makes an error of package pkg name the call and its object, as an h5.Error does already.
// The path may be empty, and a nil error stays nil.
func Wrap(pkg, op, file, path string, err error) error {
	if _, named := errors.AsType[*h5.Error](err); named || err == nil {
		return err
	}
	if path != "" {
		file += ":" + path
	}
	return fmt.Errorf("%s: %s %s: %w", pkg, op, file, err)
}

// LinkNames returns the names in a group, sorted. A group that does not exist has none.
func LinkNames(parent *h5.Group, path string) (names []string, err error) {
	err = EachLink(parent, path, func(_ *h5.Group, name string) error {
		names = append(names, name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// EachLink calls visit with a group and each of the names that LinkNames gives, until it fails.
func EachLink(parent *h5.Group, path string, visit func(g *h5.Group, name string) error) error {
	g, err := parent.OpenGroup(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for link, err := range g.Links(h5.ByName) {
		if err != nil {
			return err
		}
		if err := visit(g, link.Name); err != nil {
			return err
		}
	}
	return nil
}
