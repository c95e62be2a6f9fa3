package h5_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/vfs"
)

// stringsInSessions returns a disk whose file has dense attributes, with those named each in a heap
// collection of its own.
func stringsInSessions(names ...string) *vfs.MemFS {
	disk := vfs.Memory()
	f := must(h5.Create("f", h5.Storage(disk)))
	for i := range 12 {
		try(f.SetAttr(fmt.Sprint("number", i), i))
	}
	for _, name := range names {
		try(f.SetAttr(name, strings.ToUpper(name)))
		try(f.Flush())
	}
	try(f.Close())
	return disk
}

func TestDamagedHeapIDFreesNoOtherAttributesValue(t *testing.T) {
	disk := stringsInSessions("astray", "victim")
	b := must(disk.ReadFile("f"))
	id := func(value string) []byte {
		collection := bytes.LastIndex(b[:bytes.Index(b, []byte(value))], []byte("GCOL"))
		return binary.LittleEndian.AppendUint64([]byte{6, 0, 0, 0}, uint64(collection))
	}
	disk.WriteFile("f", bytes.ReplaceAll(b, id("ASTRAY"), id("VICTIM")))
	for session := range 3 {
		f := must(h5.Open("f", h5.Storage(disk), h5.ReadWrite()))
		if session == 0 {
			if got := must(h5.ReadAttr[string](f, "astray")); got != "VICTIM" {
				t.Fatalf("the damage gave %q", got)
			}
			try(f.RemoveAttr("astray"))
		}
		for i := range 100 {
			must(f.WriteDataset(fmt.Sprint(session, "/", i), make([]int, 8)))
		}
		try(f.Close())
	}
	f := must(h5.Open("f", h5.Storage(disk)))
	defer func(f *h5.File) { try(f.Close()) }(f)
	if got, err := h5.ReadAttr[string](f, "victim"); got != "VICTIM" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReplacingADenseStringInManySessionsTakesBoundedSpace(t *testing.T) {
	disk := stringsInSessions("note")
	for i := range 200 {
		f := must(h5.Open("f", h5.Storage(disk), h5.ReadWrite()))
		try(f.SetAttr("note", fmt.Sprint(i)))
		try(f.Close())
	}
	if size := len(must(disk.ReadFile("f"))); size > 100<<10 {
		t.Errorf("the file has %d bytes", size)
	}
}
