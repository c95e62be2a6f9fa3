package object

import (
	"math"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
)

// Template is a type and a shape, encoded once for any number of attributes or small datasets.
type Template struct {
	Type  dtype.Type
	Space format.Dataspace

	datatype, dataspace []byte
}

// NewTemplate encodes a valid type, and a shape of at most format.MaxRank dimensions.
func NewTemplate(t dtype.Type, space format.Dataspace) Template {
	const usual = 40
	b := format.AppendDatatype(make([]byte, 0, usual), t)
	n := len(b)
	b = space.Append(b)
	return Template{t, space, b[:n:n], b[n:len(b):len(b)]}
}

// Digest tells whether two ranks have the same type and shape.
func (t *Template) Digest() uint64 {
	return uint64(format.Checksum(t.datatype))<<32 | uint64(format.Checksum(t.dataspace))
}

// AppendAttributeHead starts an attribute of this type and shape, whose name is neither empty nor
// holds a NUL. With its data appended, it is ready for SetEncodedAttr.
func (t *Template) AppendAttributeHead(b []byte, name string, utf8 bool) ([]byte, error) {
	from := len(b)
	if b = format.AppendAttributeHead(b, name, utf8, t.datatype, t.dataspace); len(b)-from > math.MaxUint16 {
		return nil, fits("name and datatype of the attribute", len(b)-from)
	}
	return b, nil
}

// SetEncodedAttr is SetAttr for a message. It keeps one of over LargestScratch bytes, and copies any other.
func (n *Node) SetEncodedAttr(name string, message []byte) error {
	return n.edit(func(n *Node) error { return n.setAttribute(name, n.g.lasting(n.kind, message), nil) })
}

// NewFilledDataset makes a contiguous dataset for a lone rank, and stores its elements. d describes
// it, without an address, and has the type and shape of t.
func (g *Graph) NewFilledDataset(t *Template, d *Dataset, elements []byte) (*Node, error) {
	layout := format.Layout{Class: format.Contiguous, Size: len(elements)}
	layout.Addr, _ = g.store.AllocData(len(elements))
	g.store.Write(layout.Addr, elements)
	g.beginEdit()
	defer g.endEdit()
	n := g.newDataset()
	n.placed = true
	n.describe("dataspace", format.MsgDataspace, 0, t.dataspace)
	n.describe("datatype", format.MsgDatatype, flagConstant, t.datatype)
	n.describe("fill value", format.MsgFillValue, flagConstant, g.keep(KindDataset, d.Fill.Append(g.scratch[:0])))
	n.describe("layout", format.MsgLayout, 0, g.keep(KindDataset, layout.Append(g.scratch[:0])))
	return n, g.store.Err()
}
