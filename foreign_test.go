package h5_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

func TestChunkLayoutThatMisstatesTheElementSizeReads(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "f.h5"), []float64{1, 2, 3, 4, 5, 6, 7}
	f := must(h5.Create(path))
	must(f.WriteDataset("d", want, h5.Chunks(3)))
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	b := must(os.ReadFile(path))
	at := bytes.Index(b, []byte{4, byte(format.Chunked), 0, 2, 1, 3, 8, byte(format.BTreeV2)}) + 6
	b[at] = 4
	header := bytes.LastIndex(b[:at], []byte("OHDR"))
	format.AppendChecksum(b[:header+store.AnchorSize-4], header)
	if err := os.WriteFile(path, b, 0o600); err != nil {
		t.Fatal(err)
	}
	f = must(h5.Open(path))
	defer func(f *h5.File) { try(f.Close()) }(f)
	if got := must(h5.Read[float64](must(f.OpenDataset("d")))); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTypeFromAFileWithNarrowOffsetsIsWidened(t *testing.T) {
	narrow := must(h5.Open("testdata/fixtures/sizes44_old.h5"))
	defer func(f *h5.File) { try(f.Close()) }(narrow)
	stored, want := must(narrow.OpenDataset("strings")).Type(), []string{"one", "two", "three"}
	path := filepath.Join(t.TempDir(), "f.h5")
	f := must(h5.Create(path))
	value := h5.Value{Data: want, Type: stored}
	must(f.WriteDataset("value", value))
	for _, err := range []error{
		must(f.CreateDataset("plain", stored, []int{3})).Write(want),
		must(f.CreateDataset("chunked", stored, []int{3}, h5.Chunks(2))).Write(want),
		f.SetAttr("a", value),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := must(f.CommitType("t", stored)).Type(); got != dtype.String {
		t.Errorf("committed %#v", got)
	}
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	f = must(h5.Open(path))
	defer func(f *h5.File) { try(f.Close()) }(f)
	roundTrip(f, "a", want)
	for _, name := range []string{"value", "plain", "chunked"} {
		if got := must(h5.Read[string](must(f.OpenDataset(name)))); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
