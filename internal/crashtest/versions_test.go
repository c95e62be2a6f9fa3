package crashtest

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/vfs"
)

const versionsDir = "../../testdata/versions"

var addVersion = flag.String("add-version", "", "adds a file of this name, in today's format, to "+versionsDir)

// specimen is a history that ends with every filter, layout and kind of element, with dense links and
// attributes, and with free space.
func specimen() *history {
	h := newHistory(3)
	h.add(op{Kind: "create"})
	h.makeType()
	h.makeGroup()
	dataset := func(o op) {
		o.Kind, o.Shape = "dataset", []int{9, 4}
		h.fill(o)
	}
	for _, filter := range slices.Sorted(maps.Keys(filters)) {
		dataset(op{Elem: numbers, Layout: "chunked", Chunk: []int{5, 3}, Filter: filter, Fill: 7})
	}
	dataset(op{Elem: numbers, Layout: "chunked", Chunk: []int{1, 1}, To: h.now.paths(0)[1]})
	for i, elem := range slices.Sorted(maps.Keys(types)) {
		dataset(op{Elem: elem, Layout: []string{"contiguous", "compact", "chunked"}[i%3], Chunk: []int{4, 4}})
	}
	h.add(op{Kind: "attr", Path: "/", Name: "large", Elem: numbers, Codes: make([]int, 17000)})
	h.now[0].attrs["large"] = attribute{numbers, make([]int, 17000)}
	for range 3 {
		h.commit("reopen")
		for range 8 {
			h.setAttrs()
			h.link()
		}
	}
	h.commit("close")
	return h
}

func TestFilesOfEveryVersionOpen(t *testing.T) {
	if path := filepath.Join(versionsDir, *addVersion); *addVersion != "" {
		h := specimen()
		try(replay{path: path + ".h5"}.onRanks(t.Context(), 1, h.ops))
		try(os.WriteFile(path+".json", append(must(json.Marshal(h.states[len(h.states)-1])), '\n'), 0o600))
	}
	c := newCourt(t)
	for _, path := range must(filepath.Glob(filepath.Join(versionsDir, "*.h5"))) {
		var want view
		try(json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(path, "h5")+"json")), &want))
		e, disk := exhibit{path, path, want, want}, vfs.Memory()
		c.admit(e)
		disk.WriteFile(path, must(os.ReadFile(path)))
		if err := carryOn(e, disk); err != nil {
			t.Error(err)
		}
	}
	if len(c.exhibits) == 0 {
		t.Fatal("no file was read")
	}
	c.adjourn()
}
