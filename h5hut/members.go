package h5hut

import (
	"errors"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/convention"
)

// members returns the objects of one kind in a group, in the order of their names.
// A group that does not exist has none.
func members[T h5.Object](parent *h5.Group, path string, wanted func(name string) bool) (found []T, err error) {
	err = convention.EachLink(parent, path, func(g *h5.Group, name string) error {
		if wanted != nil && !wanted(name) {
			return nil
		}
		o, err := g.OpenObject(name)
		if member, ok := o.(T); ok && err == nil {
			found = append(found, member)
		} else if errors.Is(err, fs.ErrNotExist) { // a dangling link is no member
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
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
