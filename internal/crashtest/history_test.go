package crashtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// op is one step of a history. testdata/peer.py takes the same as JSON.
type op struct {
	Kind     string
	Path     string
	To       string // a link's target, a new name, a committed type, or the target of references
	Name     string // of an attribute
	ID       int
	Elem     string
	Layout   string
	Filter   string
	Fill     int
	Chunk    []int
	Start    []int
	Shape    []int
	Codes    []int
	Variant  int    // picks among ways to the same result
	Expected string // the digest that a read finds
}

// history makes up ops, and follows them in a model.
type history struct {
	ops    []op
	states []view // after each commit

	inPlace  bool // flushed contiguous data may be overwritten
	portable bool // only filters that every h5py has
	unbroken bool // the file stays open
	forPeer  bool // only what testdata/peer.py can do

	rng            *rand.Rand
	now, committed model
	made           int
}

func newHistory(seed int) *history {
	return &history{rng: rand.New(rand.NewPCG(uint64(seed), 5)), now: emptyModel()}
}

// wholeHistory creates a file, edits it in several sessions, and closes it.
func wholeHistory(seed, edits int) *history {
	h := newHistory(seed)
	h.session("create", edits)
	return h
}

// session opens or creates the file, makes edits, and closes it. It returns its ops.
func (h *history) session(start string, edits int) []op {
	first := len(h.ops)
	h.add(op{Kind: start})
	if start == "create" {
		h.commit("flush")
	}
	for range edits {
		h.edit()
		if !h.forPeer {
			h.interrupt()
		}
	}
	h.commit("close")
	return h.ops[first:]
}

func (h *history) add(o op) {
	o.Variant = h.rng.IntN(1 << 20)
	h.ops = append(h.ops, o)
}

func (h *history) commit(kind string) {
	h.add(op{Kind: kind})
	for _, o := range h.now {
		o.flushed, o.shared = true, false
	}
	h.committed, h.states = h.now.clone(), append(h.states, h.now.view())
}

func (h *history) interrupt() {
	switch n := h.rng.IntN(200); {
	case n < 26:
		h.commit("flush")
	case h.unbroken && n <= 40:
		h.commit("flush")
	case n < 36:
		h.commit("reopen")
	case n < 40:
		h.add(op{Kind: "abort"})
		h.now = h.committed.clone()
	case n == 40 && !h.portable: // a replacement would end what libhdf5 has made
		h.commit("flush")
		h.add(op{Kind: "replace"})
		h.now = emptyModel()
	case n < 44: // frees enough for the writer to look for readers, and then to reuse space
		h.add(op{Kind: "ballast"})
		h.commit("flush")
	}
}

func pick[T any](h *history, among ...T) T { return among[h.rng.IntN(len(among))] }

// choose returns an object that suits and a path to it, or nil.
func (h *history) choose(suits func(*object) bool) (int, *object, string) {
	paths := h.now.paths(0)
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(id int) bool { return !suits(h.now[id]) })
	if len(ids) == 0 {
		return 0, nil, ""
	}
	id := pick(h, ids...)
	return id, h.now[id], paths[id]
}

func anything(*object) bool   { return true }
func isGroup(o *object) bool  { return o.kind == "group" }
func hasLinks(o *object) bool { return len(o.links) > 0 }
func (h *history) few() int   { return 1 + h.rng.IntN(6) }
func (h *history) many() int  { return pick(h, 1, 1, 1, 1, 1, 12) }
func (h *history) elem() string {
	if h.forPeer {
		return pick(h, numbers, numbers, texts, references)
	}
	return pick(h, numbers, numbers, numbers, numbers, texts, texts, sequences, records, references)
}

func (h *history) writable(o *object) bool {
	return o.kind == "dataset" && (!h.forPeer || o.elem == numbers || o.elem == texts)
}

// vacancy returns a group, a name that it lacks, and the path of that.
func (h *history) vacancy() (id int, name, path string) {
	id, group, path := h.choose(isGroup)
	for n := h.rng.IntN(4); name == "" || group.links[name] != ""; n++ {
		name = fmt.Sprint("n", n)
	}
	return id, name, below(path, name)
}

// content gives o n elements.
func (h *history) content(o *op, n int) {
	o.Codes = make([]int, n)
	id, _, path := h.choose(anything)
	for i := range o.Codes {
		if o.Codes[i] = 1 + h.rng.IntN(999); o.Elem == references {
			o.Codes[i], o.To = id+1, path
		}
	}
}

func (h *history) edit() {
	pick(h, h.makeGroup, h.makeDataset, h.makeDataset, h.makeDataset, h.makeType, h.write, h.write, h.write, h.append,
		h.append, h.resize, h.setAttrs, h.setAttrs, h.setAttrs, h.removeAttr, h.link, h.link, h.remove, h.remove,
		h.rename, h.rename)()
}

func (h *history) create(o op) *object {
	group, name, path := h.vacancy()
	h.made++
	o.Path, o.ID = path, h.made
	h.add(o)
	h.now[o.ID], h.now[group].links[name] = newObject(o.Kind), hardLink(o.ID)
	return h.now[o.ID]
}

func (h *history) makeGroup() { h.create(op{Kind: "group"}) }
func (h *history) makeType()  { h.create(op{Kind: "type"}) }

func (h *history) makeDataset() {
	o := op{Kind: "dataset", Elem: h.elem(), Layout: pick(h, "chunked", "chunked", "chunked", "contiguous", "compact")}
	o.Shape = []int{h.few() * h.many(), h.few()}[:pick(h, 1, 2)]
	if o.Layout == "chunked" {
		o.Chunk = []int{h.few(), h.few()}[:len(o.Shape)]
		o.Filter = pick(h, "", "", "gzip")
	}
	if o.Elem == numbers {
		_, _, o.To = h.choose(func(o *object) bool { return o.kind == "type" })
		o.Fill = pick(h, 0, 0, 7)
		if o.Filter == "" && o.Chunk != nil && h.rng.IntN(2) == 0 {
			if o.Filter = pick(h, "shuffle", "fletcher32", "lzf", "scaleoffset"); !h.portable {
				o.Filter = pick(h, o.Filter, pick(h, "zstd", "lz4", "blosc", "bitshuffle", "nbit"))
			}
		}
	}
	if o.Elem != numbers || h.rng.IntN(4) > 0 {
		h.fill(o)
	} else {
		h.createDataset(o)
	}
}

func (h *history) createDataset(o op) *object {
	d := h.create(o)
	d.elem, d.layout, d.fill, d.shape = o.Elem, o.Layout, o.Fill, make([]int, len(o.Shape))
	d.resize(o.Shape)
	return d
}

// fill makes a dataset and writes all of it.
func (h *history) fill(o op) {
	if d := h.createDataset(o); h.writable(d) {
		h.writeBox(d, h.ops[len(h.ops)-1].Path, make([]int, len(o.Shape)), o.Shape)
	}
}

func (h *history) write() {
	_, d, path := h.choose(func(o *object) bool {
		return h.writable(o) && len(o.codes) > 0 && (o.layout != "contiguous" || !o.flushed || h.inPlace)
	})
	if d == nil {
		return
	}
	start, size := make([]int, len(d.shape)), make([]int, len(d.shape))
	for i, n := range d.shape {
		start[i] = h.rng.IntN(n)
		size[i] = 1 + h.rng.IntN(n-start[i])
	}
	h.writeBox(d, path, start, size)
	if d.layout == "contiguous" && d.flushed && !h.forPeer {
		h.commit("flush") // Abort would not undo it
	}
}

func (h *history) writeBox(d *object, path string, start, size []int) {
	if d.shared || h.rng.IntN(8) == 0 { // a collective read orders the writes of different ranks
		h.add(op{Kind: "read", Path: path, Expected: digest(valuesOf(d.elem, d.codes))})
		d.shared = false
	}
	o := op{Kind: "write", Path: path, Elem: d.elem, Start: start, Shape: size}
	h.content(&o, size[0]*columns(size))
	h.add(o)
	d.write(start, size, o.Codes)
}

func (h *history) append() {
	_, d, path := h.choose(func(o *object) bool { return h.writable(o) && o.layout == "chunked" })
	if d == nil {
		return
	}
	o := op{Kind: "append", Path: path, Elem: d.elem, Start: make([]int, len(d.shape)), Shape: slices.Clone(d.shape)}
	o.Start[0], o.Shape[0] = d.shape[0], h.few()*h.many()
	h.content(&o, o.Shape[0]*columns(o.Shape))
	h.add(o)
	d.resize(append([]int{d.shape[0] + o.Shape[0]}, d.shape[1:]...))
	d.write(o.Start, o.Shape, o.Codes)
	d.shared = true
}

func (h *history) resize() {
	if _, d, path := h.choose(func(o *object) bool { return o.layout == "chunked" }); d != nil {
		shape := []int{h.rng.IntN(d.shape[0] + 6), pick(h, columns(d.shape), h.few())}[:len(d.shape)]
		h.add(op{Kind: "resize", Path: path, Shape: shape})
		d.resize(shape)
	}
}

func (h *history) setAttrs() {
	_, owner, path := h.choose(anything)
	for i := range h.many() {
		o := op{Kind: "attr", Path: path, Name: fmt.Sprint("a", i+h.rng.IntN(3)), Elem: h.elem()}
		n := h.few()
		if o.Elem == numbers && !h.forPeer {
			if n *= pick(h, 1, 1, 1, 1, 50, 300); h.rng.IntN(12) == 0 {
				n = 17000 // more than a header message holds
			}
		}
		h.content(&o, n)
		h.add(o)
		owner.attrs[o.Name] = attribute{o.Elem, o.Codes}
	}
}

func (h *history) removeAttr() {
	if _, owner, path := h.choose(func(o *object) bool { return len(o.attrs) > 0 }); owner != nil {
		name := pick(h, slices.Sorted(maps.Keys(owner.attrs))...)
		h.add(op{Kind: "unattr", Path: path, Name: name})
		delete(owner.attrs, name)
	}
}

func (h *history) link() {
	for range h.many() {
		group, name, path := h.vacancy()
		target, _, to := h.choose(anything)
		kind := pick(h, "hard", "soft", "soft", "external")
		link := map[string]string{"hard": hardLink(target), "soft": "soft " + to, "external": "external other.h5 " + to}[kind]
		if kind != "hard" || h.now.paths(target)[group] == "" { // no cycles
			h.add(op{Kind: kind, Path: path, To: to})
			h.now[group].links[name] = link
		}
	}
}

func (h *history) remove() {
	_, group, path := h.choose(hasLinks)
	if group == nil {
		return
	}
	name := pick(h, slices.Sorted(maps.Keys(group.links))...)
	link := group.links[name]
	if delete(group.links, name); h.now.dangles() {
		group.links[name] = link
		return
	}
	h.add(op{Kind: "remove", Path: below(path, name)})
}

func (h *history) rename() {
	_, from, path := h.choose(hasLinks)
	if from == nil {
		return
	}
	name := pick(h, slices.Sorted(maps.Keys(from.links))...)
	group, newName, newPath := h.vacancy()
	if id, hard := hardTarget(from.links[name]); hard && h.now.paths(id)[group] != "" {
		return
	}
	h.add(op{Kind: "rename", Path: below(path, name), To: newPath})
	h.now[group].links[newName] = from.links[name]
	delete(from.links, name)
}
