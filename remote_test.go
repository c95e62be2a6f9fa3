package h5_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
)

func TestAStraightReadFromAServerIsOneCall(t *testing.T) {
	dir, values := t.TempDir(), countFrom(0, 3<<20)
	f := must(h5.Create(filepath.Join(dir, "f.h5")))
	must(f.WriteDataset("d", values))
	try(f.Close())
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	f = must(h5.Open(server.URL + "/f.h5"))
	var report h5.Report
	assertEqual("d", must(h5.Read[int32](must(f.OpenDataset("d")), h5.Explain(&report))), values)
	assert(report.Calls == 1, "it took %d calls", report.Calls)
	try(f.Close())
}
