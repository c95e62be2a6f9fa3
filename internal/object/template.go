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

// appendAttributeHead encodes an attribute message of version 3 (IV.A.2.m) up to its data.
func (t *Template) appendAttributeHead(b []byte, name string, utf8 bool) []byte {
	n, d, s, charset := len(name)+1, len(t.datatype), len(t.dataspace), byte(0)
	if utf8 {
		charset = 1
	}
	b = append(b, 3, 0, byte(n), byte(n>>8), byte(d), byte(d>>8), byte(s), byte(s>>8), charset)
	return append(append(append(append(b, name...), 0), t.datatype...), t.dataspace...)
}

// SetAttrLike is SetAttr for a name that is neither empty nor holds a NUL, and data that fills t.
func (n *Node) SetAttrLike(t *Template, name string, utf8 bool, data []byte) error {
	return n.edit(func(n *Node) error {
		head := t.appendAttributeHead(n.g.scratch[:0], name, utf8)
		if len(head) > math.MaxUint16 {
			return fits("name and datatype of the attribute", len(head))
		}
		return n.setAttribute(name, n.g.keep(n.kind, append(head, data...)), nil)
	})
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
