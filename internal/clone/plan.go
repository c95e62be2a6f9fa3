package clone

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// largeVirtual is the size from which the values of a virtual dataset go into chunks, so that
// what no source covers takes no space.
const largeVirtual = 64 << 20

// Plan says how a dataset's copy is stored. The root package documents it as CopyPlan.
type Plan struct {
	Path  string
	Type  dtype.Type
	Shape []int
	Files []string

	Layout  string
	Chunks  []int
	Filters []filter.Filter
}

// plan decides the description of a dataset's copy.
func (t *tree) plan(it *item) error {
	node, err := t.from.Graph.Node(it.addr)
	if err != nil {
		return err
	}
	old, err := node.Dataset()
	if err != nil {
		return err
	}
	d := *old
	d.Type, it.desc = convert.Widen(old.Type), &d
	if len(d.Fill.Value) != old.Type.Size() {
		d.Fill.Value, d.Fill.Defined = nil, false
	} else if transfer.Addressed(d.Type) {
		d.Fill.Value = make([]byte, d.Type.Size()) // until references can be mapped
	}
	p := Plan{
		Path: it.path, Type: d.Type, Shape: slices.Clone(d.Space.Dims),
		Layout: transfer.LayoutName(old), Chunks: slices.Clone(old.Layout.Chunk), Filters: slices.Clone(old.Filters),
	}
	stays := true
	if p.Layout == "virtual" || p.Layout == "external" {
		if stays, err = t.otherFiles(node, old, &p); err != nil {
			stays = false // reading it fails too, which a salvage gets over
		}
	}
	if !stays {
		p.Layout = "contiguous"
		if n, ok := transfer.Volume(p.Shape, d.Type.Size()); !ok || n >= largeVirtual && len(old.External) == 0 ||
			d.Space.MaxDims != nil && !slices.Equal(d.Space.MaxDims, p.Shape) {
			p.Layout = "chunked"
		}
	}
	offered := p.Layout
	if t.Arrange != nil {
		shape := slices.Clone(p.Shape)
		t.Arrange(&p)
		p.Shape = shape
	}
	if len(p.Chunks)+len(p.Filters) > 0 && p.Layout == offered {
		p.Layout = "chunked"
	}
	if p.Layout == "virtual" || p.Layout == "external" {
		if p.Layout != offered {
			return errs.Invalid("its copy cannot be %s", p.Layout)
		}
		d.Layout = format.Layout{Class: old.Layout.Class, Addr: format.Undefined, Size: old.Layout.Size}
		return nil
	}
	d.Space.Dims, d.External = p.Shape, nil
	return describe(&d, old, &p)
}

// describe gives d the storage that p asks for.
func describe(d, old *object.Dataset, p *Plan) error {
	spec := transfer.Spec{Type: d.Type, Shape: d.Space.Dims, Null: d.Space.Null, Fill: d.Fill.Value}
	wasChunked := old.Layout.Class == format.Chunked
	switch p.Layout {
	case "chunked":
		if len(spec.Shape) == 0 {
			break
		}
		if wasChunked && slices.Equal(p.Chunks, old.Layout.Chunk) {
			return keepChunks(d, old, p.Filters)
		}
		if reflect.DeepEqual(p.Filters, old.Filters) && slices.ContainsFunc(p.Filters, isScaleOffset) {
			return errs.Unsupported("other chunks would round its values again; choose filters other than scale-offset")
		}
		spec.Chunked, spec.Chunk, spec.MaxShape, spec.Filters = true, p.Chunks, d.Space.MaxDims, p.Filters
	case "compact":
		const roomForHeader = 1<<16 - 16
		n, ok := transfer.Volume(spec.Shape, d.Type.Size())
		if old.Layout.Class != format.Compact {
			return errs.Invalid("its copy cannot be compact")
		}
		spec.Compact = ok && n <= roomForHeader || spec.Null
	case "contiguous":
		d.Space.MaxDims = nil
	default:
		return errs.Invalid("there is no layout %q", p.Layout)
	}
	made, err := spec.Describe()
	if err != nil {
		return err
	}
	if d.Layout, d.Filters = made.Layout, made.Filters; spec.Chunked {
		d.Space.MaxDims = made.Space.MaxDims
	}
	if d.Layout.Class != old.Layout.Class || d.Fill.AllocTime == format.AllocDefault {
		d.Fill.AllocTime = made.Fill.AllocTime
	}
	return nil
}

func isScaleOffset(f filter.Filter) bool { return f.ID == filter.IDScaleOffset }

// keepChunks leaves the filters exactly as they are stored if it can, so that chunks move unopened.
func keepChunks(d, old *object.Dataset, filters []filter.Filter) (err error) {
	d.Layout = chunkindex.NewLayout(old.Layout.Chunk, d.Type.Size())
	if n, ok := transfer.Volume(d.Layout.Chunk, d.Type.Size()); !ok || n >= 1<<32 {
		d.Layout.Version = old.Layout.Version
	}
	if d.Fill.AllocTime == format.AllocDefault {
		d.Fill.AllocTime = format.AllocIncremental
	}
	if d.Space.MaxDims == nil {
		d.Space.MaxDims = d.Space.Dims
	}
	chunk := filter.Chunk{Type: d.Type, Shape: d.Layout.Chunk, Fill: d.Fill.Value}
	if reflect.DeepEqual(filters, old.Filters) {
		if !transfer.Addressed(d.Type) {
			return nil
		}
		// These chunks are encoded again. libhdf5 accepts filters that it never applies to such types.
		filters = slices.DeleteFunc(filters, func(f filter.Filter) bool {
			_, err := filter.Bind([]filter.Filter{f}, chunk)
			return err != nil
		})
	}
	if d.Filters = nil; len(filters) > 0 {
		d.Filters, err = filter.Bind(filters, chunk)
	}
	same := func(a, b filter.Filter) bool { return a.ID == b.ID && slices.Equal(a.Params, b.Params) }
	if slices.EqualFunc(d.Filters, old.Filters, same) {
		d.Filters = old.Filters
	}
	return err
}

// otherFiles notes in p the files that a virtual or external dataset reads, and its present shape.
// It reports whether a copy that names them alike would read the same.
func (t *tree) otherFiles(node *object.Node, d *object.Dataset, p *Plan) (stays bool, err error) {
	stays = true
	names := make([]string, len(d.External))
	for i, f := range d.External {
		names[i] = f.Name
	}
	if d.Layout.Class == format.Virtual {
		mappings, err := t.from.Engine.StoredMappings(node)
		if err != nil {
			return false, err
		}
		for _, m := range mappings {
			if m.File != "." {
				names = append(names, m.File)
			} else if !t.whole && t.from != t.to {
				stays = false
			}
		}
		// Sources that cannot be opened matter only if the values are to be stored.
		if state, err := t.from.Engine.Open(node); err == nil {
			p.Shape = state.Shape()
		}
	}
	slices.Sort(names)
	p.Files = slices.Compact(names)
	return t.from == t.to || stays && !slices.ContainsFunc(p.Files, t.resolvesElsewhere), nil
}

// resolvesElsewhere reports whether the name of a file may mean something else in the destination.
// The source itself counts, since a copy often takes its place, and so does the destination.
func (t *tree) resolvesElsewhere(name string) bool {
	if t.from.Path == "" || t.to.Path == "" {
		return true
	}
	from, to := filepath.Dir(t.from.Path), filepath.Dir(t.to.Path)
	before, after := t.locate(from, name), t.locate(to, name)
	switch {
	case sameFile(before, t.from.Path) || sameFile(after, t.to.Path):
		return true
	case sameFile(from, to):
		return false
	case strings.Contains(name, "%"): // a pattern
		return true
	}
	return (before != "" || after != "") && (!sameFile(before, after) || below(from, before) && !below(to, after))
}

// locate returns the file that a name in a file of dir leads to, or "" if there is none.
func (t *tree) locate(dir, name string) string {
	for _, path := range t.Candidates(dir, name) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

// below reports whether a file of dir may name path without being allowed outside.
func below(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
