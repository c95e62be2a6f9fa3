package crashtest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Every object but the root, which is 0, has its number in an attribute of this name, so that it is
// known under any path.
const idAttr = "id"

// The kinds of element. The model holds each element as a code, from which its value follows.
const (
	numbers    = "number"
	texts      = "text"
	sequences  = "sequence"
	records    = "record"
	references = "reference" // the code is the target's number plus 1
)

type record struct {
	N    int32  `h5:"n"`
	Text string `h5:"text"`
}

func textOf(code int) string {
	return strings.Repeat(strconv.Itoa(code), min(code, 1+code%5))
}

func mapped[T, U any](in []T, fn func(T) U) []U {
	out := make([]U, len(in))
	for i, v := range in {
		out[i] = fn(v)
	}
	return out
}

// valuesOf returns the Go values for codes. References stay codes.
func valuesOf(elem string, codes []int) any {
	switch elem {
	case texts:
		return mapped(codes, textOf)
	case sequences:
		return mapped(codes, func(code int) []int32 { return slices.Repeat([]int32{int32(code)}, code%4) })
	case records:
		return mapped(codes, func(code int) record { return record{int32(code), textOf(code)} })
	}
	return mapped(codes, func(code int) int32 { return int32(code) })
}

// digest is the same as that of testdata/peer.py.
func digest(values any) string {
	var b []byte
	switch values := values.(type) {
	case []int32:
		b, _ = binary.Append(nil, binary.LittleEndian, values)
	case []string:
		for _, text := range values {
			b = append(append(b, text...), ';')
		}
	case [][]int32:
		for _, sequence := range values {
			b = append(append(b, digest(sequence)...), ';')
		}
	case []record:
		b = []byte(digest(mapped(values, func(r record) int32 { return r.N })) +
			digest(mapped(values, func(r record) string { return r.Text })))
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(b))
}

// view is what can be seen of a file, by object number.
type view map[int]objectView

type objectView struct {
	Attrs  map[string]string // digests
	Links  map[string]string // "#number", "soft path" or "external file path"
	Shape  []int
	Digest string // "?" if the reader lacks a filter

	unlinked bool // a committed type that has no name may live on for its datasets
}

func (got objectView) equal(want objectView) bool {
	return maps.Equal(got.Attrs, want.Attrs) && maps.Equal(got.Links, want.Links) &&
		slices.Equal(got.Shape, want.Shape) && (got.Digest == want.Digest || got.Digest == "?")
}

// bridges reports whether got is a group in the middle of exchanging objects with others: it is as
// it will be, but has yet to drop some hard links, which may have spare names.
func (got objectView) bridges(before, after objectView) bool {
	kept := got
	kept.Links = maps.Clone(got.Links)
	maps.DeleteFunc(kept.Links, func(name, target string) bool {
		original, _, _ := strings.Cut(name, ".moved-")
		return after.Links[name] == "" && before.Links[original] == target && target[0] == '#'
	})
	return kept.equal(after)
}

// between says why got cannot be seen during the commit from before to after.
func (got view) between(before, after view) error {
	for id, o := range got {
		old, was := before[id]
		next, is := after[id]
		if was && o.equal(old) || is && (o.equal(next) || o.bridges(old, next)) {
			continue
		}
		return fmt.Errorf("object %d is\n%+v, but was\n%+v and becomes\n%+v", id, o, old, next)
	}
	for id := range before {
		next, stays := after[id]
		if _, found := got[id]; stays && !next.unlinked && !found {
			return fmt.Errorf("object %d is lost", id)
		}
	}
	return nil
}

// object is a group, dataset or committed type of the model. Its slices are never changed in place.
type object struct {
	kind    string // the op that made it
	links   map[string]string
	attrs   map[string]attribute
	elem    string
	layout  string
	shape   []int
	codes   []int
	fill    int
	flushed bool
	shared  bool // its last writes did not give each row to the usual rank
}

type attribute struct {
	elem  string
	codes []int
}

// model is a file, by object number. It keeps objects that can no longer be reached.
type model map[int]*object

func newObject(kind string) *object {
	return &object{kind: kind, links: map[string]string{}, attrs: map[string]attribute{}}
}

func emptyModel() model { return model{0: newObject("group")} }

func (m model) clone() model {
	clone := model{}
	for id := range m.paths(0) {
		o := *m[id]
		o.links, o.attrs = maps.Clone(o.links), maps.Clone(o.attrs)
		clone[id] = &o
	}
	return clone
}

func hardLink(id int) string { return "#" + strconv.Itoa(id) }

func hardTarget(link string) (int, bool) {
	id, err := strconv.Atoi(strings.TrimPrefix(link, "#"))
	return id, err == nil
}

// paths returns a path to each object that can be reached from the one given.
func (m model) paths(from int) map[int]string {
	paths := map[int]string{from: "/"}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		links := m[queue[0]].links
		for _, name := range slices.Sorted(maps.Keys(links)) {
			if id, hard := hardTarget(links[name]); hard && paths[id] == "" {
				paths[id], queue = below(paths[queue[0]], name), append(queue, id)
			}
		}
	}
	return paths
}

func below(group, name string) string { return strings.TrimSuffix(group, "/") + "/" + name }

// dangles reports whether a reference has lost its target.
func (m model) dangles() bool {
	paths := m.paths(0)
	lost := func(elem string, codes []int) bool {
		return elem == references && slices.ContainsFunc(codes, func(code int) bool { return code > 0 && paths[code-1] == "" })
	}
	for id := range paths {
		for _, a := range m[id].attrs {
			if lost(a.elem, a.codes) {
				return true
			}
		}
		if lost(m[id].elem, m[id].codes) {
			return true
		}
	}
	return false
}

func (m model) view() view {
	v, paths := view{}, m.paths(0)
	for id, o := range m {
		if paths[id] == "" && o.kind != "type" {
			continue
		}
		seen := objectView{Attrs: map[string]string{}, Links: maps.Clone(o.links), Shape: o.shape, unlinked: paths[id] == ""}
		for name, a := range o.attrs {
			seen.Attrs[name] = digest(valuesOf(a.elem, a.codes))
		}
		if o.kind == "dataset" {
			seen.Digest = digest(valuesOf(o.elem, o.codes))
		}
		v[id] = seen
	}
	return v
}

// columns is 1 for a shape of one dimension.
func columns(shape []int) int {
	if len(shape) == 1 {
		return 1
	}
	return shape[1]
}

func (o *object) resize(shape []int) {
	codes := slices.Repeat([]int{o.fill}, shape[0]*columns(shape))
	was, is := columns(o.shape), columns(shape)
	for row := range min(shape[0], o.shape[0]) {
		copy(codes[row*is:][:is], o.codes[row*was:][:was])
	}
	o.shape, o.codes = shape, codes
}

func (o *object) write(start, size, codes []int) {
	o.codes = slices.Clone(o.codes)
	first, width := 0, columns(size)
	if len(start) > 1 {
		first = start[1]
	}
	for row := range size[0] {
		copy(o.codes[(start[0]+row)*columns(o.shape)+first:], codes[row*width:][:width])
	}
}
