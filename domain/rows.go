package domain

import (
	"github.com/h5/h5"
	"github.com/h5/h5/space"
)

// Allocate returns room for n particles, or ErrLimit if a file asks for more than a result may take.
func Allocate[T any](n int) ([]T, error) {
	if err := Line(0, n).Check(); err != nil {
		return nil, err
	}
	return allocate[T](n, Line(0, n))
}

// ReadColumnsAlone is ReadColumns as an independent call.
func ReadColumnsAlone[T any](rows []T, at space.Selection, dataset func(Column) (*h5.Dataset, error)) error {
	return readColumns(rows, at, dataset, readEach)
}
