package robusttest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
)

// failure carries an error out of a test's body, which then need not check every call.
type failure struct{ error }

func try(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	try(err)
	return v
}

func second[T any](_ T, err error) error { return err }

func assert(ok bool, format string, args ...any) {
	if !ok {
		try(fmt.Errorf(format, args...))
	}
}

// caught returns what try, must or assert found in body.
func caught(body func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = f.error
		}
	}()
	body()
	return nil
}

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

// refused asserts that err is of a kind, and says each of the words.
func refused(err, kind error, words ...string) {
	assert(errors.Is(err, kind), "got error %v, want %v", err, kind)
	for _, word := range words {
		assert(strings.Contains(err.Error(), word), "%q does not say %q", err, word)
	}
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
