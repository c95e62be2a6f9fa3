package object

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
)

// Dataset is what a dataset's header says of its elements. It never changes once a Node has it.
type Dataset struct {
	Type     dtype.Type
	TypeAddr int // of the committed datatype, or 0
	Space    format.Dataspace
	Layout   format.Layout
	Fill     format.FillValue
	Filters  []filter.Filter
	External []ExternalFile
}

// ExternalFile is a stretch of another file that holds part of a contiguous dataset.
type ExternalFile struct {
	Name         string
	Offset, Size int // Size may be format.Unlimited
}

// Placed reports whether the elements have their one block of this file.
func (d *Dataset) Placed() bool { return isPlaced(&d.Layout) && len(d.External) == 0 }

func isPlaced(l *format.Layout) bool {
	return l.Class == format.Contiguous && l.Addr != format.Undefined
}

// Dataset returns the description of a dataset.
func (n *Node) Dataset() (*Dataset, error) {
	if d := n.dataset.Load(); d != nil && !n.outdated() {
		return d, nil
	}
	return view(n, (*Node).description)
}

func (n *Node) description() (*Dataset, error) {
	if d := n.dataset.Load(); d != nil {
		return d, nil
	}
	if err := n.expect(KindDataset); err != nil {
		return nil, err
	}
	d, err := n.decodeDataset()
	if err != nil {
		return nil, n.wrap(err)
	}
	n.dataset.Store(d)
	return d, nil
}

// decodeInto decodes the message of a type, if the node has one and err is still nil.
func decodeInto[T any](value *T, n *Node, t format.MessageType, decode func([]byte, format.Sizes) (T, error), err *error) bool {
	m := find(n.messages, t)
	if m != nil && *err == nil {
		var data []byte
		if data, _, *err = n.g.contents(m); *err == nil {
			*value, *err = decode(data, n.g.sizes)
		}
	}
	return m != nil
}

func (n *Node) decodeDataset() (d *Dataset, err error) {
	d = &Dataset{Fill: format.FillValue{WriteTime: format.FillIfSet}}
	d.Type, d.TypeAddr, err = n.datatype()
	decodeInto(&d.Space, n, format.MsgDataspace, format.DecodeDataspace, &err)
	if !decodeInto(&d.Layout, n, format.MsgLayout, format.DecodeLayout, &err) {
		return nil, errs.Corrupt("a dataset without a layout message")
	}
	// PureHDF 2.1.2 misstates this size, and libhdf5 1.x goes by the type. Older layouts may have
	// no checksum, so there a difference stays a sign of damage.
	if err == nil && d.Layout.Class == format.Chunked && d.Layout.Version == 4 {
		d.Layout.ElemSize = d.Type.Size()
	}
	if !decodeInto(&d.Fill, n, format.MsgFillValue, format.DecodeFillValue, &err) {
		decodeInto(&d.Fill, n, format.MsgOldFillValue, format.DecodeOldFillValue, &err)
	}
	decodeInto(&d.Filters, n, format.MsgPipeline, format.DecodePipeline, &err)
	var external format.ExternalFiles
	if decodeInto(&external, n, format.MsgExternalFiles, format.DecodeExternalFiles, &err) && err == nil {
		d.External, err = n.g.externalNames(external)
	}
	return d, err
}

func (g *Graph) externalNames(m format.ExternalFiles) ([]ExternalFile, error) {
	names, err := heap.OpenLocal(g.store, m.Heap)
	if err != nil {
		return nil, err
	}
	files := make([]ExternalFile, len(m.Files))
	for i, f := range m.Files {
		name, err := names.String(f.NameOffset)
		if err != nil {
			return nil, err
		}
		files[i] = ExternalFile{name, f.Offset, f.Size}
	}
	return files, nil
}

// NewDataset makes a dataset, and keeps d. If d cannot be stored, AddLink says why.
func (g *Graph) NewDataset(d *Dataset) *Node {
	g.beginEdit()
	defer g.endEdit()
	n := g.newDataset()
	n.placed = d.Placed()
	n.dataset.Store(d)
	add := func(what string, t format.MessageType, flags uint8, encoded []byte) {
		n.describe(what, t, flags, g.keep(KindDataset, encoded))
	}
	add("dataspace", format.MsgDataspace, 0, d.Space.Append(g.scratch[:0]))
	if d.TypeAddr == 0 {
		add("datatype", format.MsgDatatype, flagConstant, format.AppendDatatype(g.scratch[:0], d.Type))
	} else if committed, err := g.committedType(d.TypeAddr); err == nil {
		add("datatype", format.MsgDatatype, flagConstant|flagShared, format.Shared{Addr: d.TypeAddr}.Append(g.scratch[:0]))
		n.hold(committed, 1)
	} else {
		n.refusal = err
	}
	add("fill value", format.MsgFillValue, flagConstant, d.Fill.Append(g.scratch[:0]))
	if len(d.Filters) > 0 {
		add("filter pipeline", format.MsgPipeline, flagConstant, format.AppendPipeline(g.scratch[:0], d.Filters))
	}
	add("compact data", format.MsgLayout, 0, d.Layout.Append(g.scratch[:0]))
	if len(d.External) > 0 { // the heap of names is written at the commit
		add("list of external files", format.MsgExternalFiles, flagConstant, externalMessage(d.External, 0).Append(g.scratch[:0]))
	}
	return n
}

func (g *Graph) newDataset() *Node {
	const usualMessages = 4
	g.writeEarly()
	return g.newNode(KindDataset, usualMessages)
}

// describe gives a fresh dataset a message, and keeps data.
func (n *Node) describe(what string, t format.MessageType, flags uint8, data []byte) {
	n.messages = append(n.messages, message{kind: uint16(t), flags: flags, data: data})
	if len(data) > maxMessage {
		n.refusal = fits(what, len(data))
	}
}

// externalMessage lists files whose names lie in a local heap as externalHeap lays them out.
func externalMessage(files []ExternalFile, heapAddr int) format.ExternalFiles {
	m, offset := format.ExternalFiles{Heap: heapAddr}, len(appendHeapString(nil, ""))
	for _, f := range files {
		m.Files = append(m.Files, format.ExternalFile{NameOffset: offset, Offset: f.Offset, Size: f.Size})
		offset += len(appendHeapString(nil, f.Name))
	}
	return m
}

// writeExternalNames gives a fresh dataset the local heap that its external files message needs.
func (n *Node) writeExternalNames(files []ExternalFile) {
	names := appendHeapString(nil, "")
	for _, f := range files {
		names = appendHeapString(names, f.Name)
	}
	n.set(format.MsgExternalFiles, flagConstant, externalMessage(files, n.g.writeLocalHeap(names)).Append(nil))
}

// SetDataset replaces the description of a dataset, and keeps d. The shape, layout and fill value
// may differ from before. The storage that the old description names is the caller's to free.
func (n *Node) SetDataset(d *Dataset) error {
	return n.edit(func(n *Node) error {
		old, err := n.description()
		if err = cmp.Or(err, n.allow(partDescription)); err != nil {
			return err
		}
		if d.TypeAddr != old.TypeAddr || !storedAlike(d.Type, old.Type) ||
			!slices.Equal(d.External, old.External) || len(d.Space.Dims) != len(old.Space.Dims) ||
			len(d.Filters)+len(old.Filters) > 0 && !reflect.DeepEqual(d.Filters, old.Filters) {
			return errs.Invalid("the type, rank, filters and external files of a dataset cannot change")
		}
		g := n.g
		layout := g.keep(KindDataset, d.Layout.Append(g.scratch[:0]))
		if err := cmp.Or(fits("compact data", len(layout)), fits("fill value", len(d.Fill.Value)+8)); err != nil {
			return err
		}
		if !slices.Equal(d.Space.MaxDims, old.Space.MaxDims) && !n.fresh && n.spot().split > 0 {
			return n.crossesSector()
		}
		n.update(format.MsgLayout, 0, layout)
		if !slices.Equal(d.Space.Dims, old.Space.Dims) || !slices.Equal(d.Space.MaxDims, old.Space.MaxDims) {
			n.update(format.MsgDataspace, 0, n.encodeSpace(d.Space, old.Space))
		}
		if f, was := &d.Fill, &old.Fill; f.AllocTime != was.AllocTime || f.WriteTime != was.WriteTime ||
			f.Undefined != was.Undefined || !bytes.Equal(f.Value, was.Value) {
			n.update(format.MsgFillValue, flagConstant, f.Append(nil))
			n.drop(format.MsgOldFillValue)
		}
		n.pin()
		n.placed = d.Placed()
		n.dataset.Store(d)
		return nil
	})
}

// storedAlike holds for a type and what is read back of it.
func storedAlike(a, b dtype.Type) bool {
	return dtype.Equal(a, b) || bytes.Equal(format.AppendDatatype(nil, a), format.AppendDatatype(nil, b))
}

// update is set, but leaves the header alone if it already has that message.
func (n *Node) update(t format.MessageType, flags uint8, data []byte) {
	if m := find(n.messages, t); m == nil || !bytes.Equal(m.data, data) || t == format.MsgFillValue {
		n.change()
		n.set(t, flags, data)
	}
}

// dimsOffset returns where the extents start in a dataspace message (IV.A.2.b).
func dimsOffset(data []byte) int {
	if len(data) > 0 && data[0] == 1 {
		return 8
	}
	return 4
}

// encodeSpace keeps the version of the message where it can, since a header that crosses a sector
// may be unable to change the first bytes.
func (n *Node) encodeSpace(space, old format.Dataspace) []byte {
	m := find(n.messages, format.MsgDataspace)
	if m.flags&flagShared != 0 || !slices.Equal(space.MaxDims, old.MaxDims) {
		return space.Append(nil)
	}
	data := slices.Clone(m.data)
	dims := data[:dimsOffset(data)]
	for _, extent := range space.Dims {
		dims = format.AppendUint(dims, extent, 8)
	}
	return data
}

// bytes returns the size of the elements as an array, or math.MaxInt.
func (d *Dataset) bytes() int {
	if n, size := d.Space.Len(), d.Type.Size(); size == 0 || n <= math.MaxInt/size {
		return n * size
	}
	return math.MaxInt
}
