package h5_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/verdict"
)

var (
	try    = verdict.Try
	assert = verdict.Assert
)

func must[T any](v T, err error) T {
	try(err)
	return v
}

// caught turns a body that uses try, must and assert into one that returns its error.
func caught(body func(*comm.Comm)) func(*comm.Comm) error {
	return func(c *comm.Comm) error { return verdict.Caught(func() { body(c) }) }
}

// onRanks runs body on goroutine ranks, and fails the test if one of them fails.
func onRanks(t testing.TB, ranks int, body func(*comm.Comm)) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, caught(body)); err != nil {
		t.Fatalf("%d ranks: %v", ranks, err)
	}
}

// expect leaves, beside a file, the values that libhdf5 must find in one of its datasets.
func expect(c *comm.Comm, path, dataset string, values []int32) {
	if c.Rank() == 0 {
		try(os.WriteFile(path+"."+dataset+".want", must(binary.Append(nil, binary.LittleEndian, values)), 0o600))
	}
}

const judgeScript = `
import glob, sys, h5py, numpy as np
wanted = glob.glob(glob.escape(sys.argv[1]) + "/**/*.want", recursive=True)
assert wanted, "nothing to judge"
for want in wanted:
    path, name, _ = want.rsplit(".", 2)
    with h5py.File(path, "r") as f:
        got = f[name][...].ravel()
    assert np.array_equal(got, np.fromfile(want, "<i4")), (want, got)
`

// judge has both libhdf5 versions read what expect has listed under dir.
func judge(t *testing.T, dir string) {
	t.Helper()
	peer.Each(t, func(t *testing.T, python peer.Python) { python.Run(t, judgeScript, dir) })
}

func firstDifference[T comparable](got, want []T) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("%d elements, want %d", len(got), len(want))
	}
	return ""
}

func assertEqual[T comparable](what string, got, want []T) {
	difference := firstDifference(got, want)
	assert(difference == "", "%s: %s", what, difference)
}
