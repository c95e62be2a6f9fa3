package vfs_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/h5/h5/vfs"
)

func ExampleMemory() {
	storage := vfs.Memory()
	storage.WriteFile("run.h5", []byte("bytes from anywhere"))
	data, err := storage.ReadFile("run.h5")
	fmt.Printf("%v: %s, %v\n", storage.Paths(), data, err)
	// Output: [run.h5]: bytes from anywhere, <nil>
}

func ExampleHTTP() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("\x89HDF\r\n"))
	}))
	defer server.Close()

	file, err := vfs.HTTP(server.Client()).Open(server.URL+"/run.h5", vfs.ReadOnly)
	if err != nil {
		log.Fatal(err)
	}
	part := make([]byte, 3)
	_, err = file.ReadAt(part, 1)
	fmt.Println(string(part), err, file.Close())
	// Output: HDF <nil> <nil>
}

func ExampleFaulty() {
	storage := vfs.NewFaulty(vfs.Memory())
	file, err := storage.Open("run.h5", vfs.CreateNew)
	if err != nil {
		log.Fatal(err)
	}
	storage.FailAt(storage.Calls() + 1)
	fmt.Println(file.Sync())
	// Output: sync run.h5: injected storage failure
}

func ExampleRecorder() {
	disk := vfs.NewRecorder()
	disk.WriteFile("f", []byte("old"))
	start := disk.Len()
	file, err := disk.Open("f", vfs.ReadWrite)
	if err != nil {
		log.Fatal(err)
	}
	_, _ = file.WriteAt([]byte("n"), 0)
	_, _ = file.WriteAt([]byte("ew"), 1)
	for n := start; n <= disk.Len(); n++ {
		data, _ := disk.Kill(n).ReadFile("f")
		fmt.Println(string(data))
	}
	// Output:
	// old
	// nld
	// new
}
