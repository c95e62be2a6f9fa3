package h5hut

import (
	"errors"
	"io/fs"

	"github.com/h5/h5"
)

// members returns the objects of one kind in a group, in the order of their names.
// A group that does not exist has none.
func members[T h5.Object](parent *h5.Group, path string, wanted func(name string) bool) (found []T, err error) {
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
		if wanted != nil && !wanted(link.Name) {
			continue
		}
		o, err := g.OpenObject(link.Name)
		if member, ok := o.(T); ok && err == nil {
			found = append(found, member)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) { // a dangling link is no member
			return nil, err
		}
	}
	return found, nil
}

// found turns the outcome of a look-up into an answer.
func found[T any](_ T, err error) (bool, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
