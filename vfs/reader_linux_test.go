package vfs

import (
	"os"
	"testing"
)

func TestAWriterSeesAReaderOfAnOpenFile(t *testing.T) {
	path, f := lockedWriter(t)
	file, err := os.Open(path)
	check(t, err)
	reader := Reader(file, 0)
	if f.(Locker).Alone() {
		t.Error("alone beside a reader")
	}
	check(t, reader.Close())
	if !f.(Locker).Alone() {
		t.Error("not alone once the reader has closed")
	}
	check(t, file.Close())
}
