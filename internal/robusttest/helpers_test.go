package robusttest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/verdict"
)

var (
	try     = verdict.Try
	assert  = verdict.Assert
	refused = verdict.Fails
	caught  = verdict.Caught
)

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func second[T any](_ T, err error) error { return err }

// run makes a subtest of a body that uses try, must and assert.
func run(t *testing.T, name string, body func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Helper()
		if err := caught(func() { body(t) }); err != nil {
			t.Fatal(err)
		}
	})
}

func onRanks(t *testing.T, ranks int, body func(*comm.Comm)) {
	try(comm.Run(t.Context(), ranks, func(c *comm.Comm) error { return caught(func() { body(c) }) }))
}

// ramp returns n numbers from first on.
func ramp(first, n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(first + i)
	}
	return values
}

// holds asserts the values of a dataset.
func holds[T comparable](f *h5.File, path string, want []T) {
	got := must(h5.Read[T](must(f.OpenDataset(path))))
	assert(slices.Equal(got, want), "%s holds %.200s, want %.200s", path, fmt.Sprint(got), fmt.Sprint(want))
}

// sound opens a file until the test ends, and asserts that it has no faults.
func sound(t *testing.T, path string, opts ...h5.FileOption) *h5.File {
	f := must(h5.Open(path, opts...))
	t.Cleanup(func() { _ = f.Close() })
	for err := range f.Check() {
		try(err)
	}
	return f
}
