package filter

import (
	"errors"
	"math"
	"math/bits"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// NBit stores only the significant bits of integers and floats whose type has a Precision below
// its size, also inside compounds and arrays.
func NBit() Filter { return optional(IDNBit, "nbit") }

// The parameters are their own number, 1 if there is nothing to pack, the number of elements, and
// a description of the type. A chunk is the significant bits of each field of each element in turn.
var nbitKind = kind{
	name: "nbit", place: placePack,
	bind: bindNBit, encode: encodeNBit, decode: decodeNBit,
}

// A description starts with one of these classes and a size.
const (
	nbitNumber   = 1 + iota // then byte order, precision and offset
	nbitArray               // then the description of its element
	nbitCompound            // then the number of members, and the offset and description of each
	nbitOpaque              // all bytes are kept
)

const nbitMaxParams = 4096

func bindNBit(_ Filter, c Chunk) ([]uint32, error) {
	if c.Type == nil || c.elements() > math.MaxUint32 {
		return nil, errs.Unsupported("it needs a type, and fewer than 2^32 elements in a chunk")
	}
	d := nbitDescriber{params: []uint32{0, 1, uint32(c.elements())}}
	d.describe(c.Type, false)
	if d.params[3] == nbitOpaque {
		d.params = d.params[:3]
	}
	if len(d.params) > nbitMaxParams {
		return nil, errs.Limit("the type needs more than %d parameters", nbitMaxParams)
	}
	d.params[0] = uint32(len(d.params))
	return d.params, nil
}

type nbitDescriber struct{ params []uint32 }

func (d *nbitDescriber) add(values ...int) {
	for _, v := range values {
		d.params = append(d.params, uint32(v))
	}
}

func (d *nbitDescriber) describe(t dtype.Type, member bool) {
	switch t := t.(type) {
	case dtype.Integer:
		d.number(t.Bytes, t.Order, t.Precision, t.Offset)
	case dtype.Float:
		d.number(t.Bytes, t.Order, t.Precision, t.Offset)
	case *dtype.Array:
		// libhdf5 loses its place in the parameters after a member that is an array of composites.
		if class := t.Elem.Class(); member && (class == dtype.ClassArray || class == dtype.ClassCompound) {
			d.add(nbitOpaque, t.Size())
			return
		}
		d.add(nbitArray, t.Size())
		d.describe(t.Elem, member)
	case *dtype.Compound:
		d.add(nbitCompound, t.Bytes, len(t.Members))
		for _, m := range t.Members {
			d.add(m.Offset)
			d.describe(m.Type, true)
		}
	default:
		d.add(nbitOpaque, t.Size())
	}
}

func (d *nbitDescriber) number(size int, order dtype.ByteOrder, precision, offset int) {
	if order == dtype.VAX {
		d.add(nbitOpaque, size)
		return
	}
	d.add(nbitNumber, size, orderParam(order), precision, offset)
	if precision != 8*size {
		d.params[1] = 0
	}
}

// orderParam gives a byte order as n-bit and scale-offset store it.
func orderParam(order dtype.ByteOrder) int {
	if order == dtype.BigEndian {
		return 1
	}
	return 0
}

// nbitField is a parsed description. An opaque field is a big-endian number of full precision.
type nbitField struct {
	at, size     int // in bytes, within the parent
	bits, offset int // the packed size; for a number, also where those bits start
	bigEndian    bool
	array        bool
	children     []nbitField
}

var errNBitParams = errors.New("the parameters do not describe a type")

type nbitParser struct {
	params []uint32
	bad    bool
}

func (p *nbitParser) next() int {
	if len(p.params) == 0 {
		p.bad = true
		return 0
	}
	v := p.params[0]
	p.params = p.params[1:]
	return int(v)
}

func (p *nbitParser) field(depth int) nbitField {
	const maxDepth = 64
	class := p.next()
	f := nbitField{size: p.next()}
	switch {
	case p.bad || depth > maxDepth:
	case class == nbitNumber:
		f.bigEndian, f.bits, f.offset = p.next() == 1, p.next(), p.next()
	case class == nbitOpaque:
		f.bigEndian, f.bits = true, 8*f.size
	case class == nbitArray:
		if elem := p.field(depth + 1); !p.bad {
			f.array, f.children, f.bits = true, []nbitField{elem}, f.size/elem.size*elem.bits
		}
	case class == nbitCompound:
		for n := p.next(); n > 0 && !p.bad; n-- {
			at := p.next()
			member := p.field(depth + 1)
			member.at = at
			p.bad = p.bad || at+member.size > f.size
			f.children, f.bits = append(f.children, member), f.bits+member.bits
		}
	}
	p.bad = p.bad || f.bits == 0 || f.bits+f.offset > 8*f.size
	return f
}

// parseNBit describes a whole chunk, of at most limit bytes, as an array.
func parseNBit(f Filter, limit int) (nbitField, error) {
	p := nbitParser{params: f.Params[min(2, len(f.Params)):]}
	n := p.next()
	elem := p.field(0)
	if p.bad {
		return nbitField{}, errNBitParams
	}
	if n > limit/elem.size {
		return nbitField{}, errTooLong
	}
	return nbitField{size: n * elem.size, bits: n * elem.bits, array: true, children: []nbitField{elem}}, nil
}

// walk calls visit with each run of equal numbers in data, which holds whole values of f.
func (f *nbitField) walk(data []byte, visit func(number *nbitField, run []byte)) {
	if f.children == nil {
		visit(f, data)
		return
	}
	for ; len(data) > 0; data = data[f.size:] {
		for i := range f.children {
			child := &f.children[i]
			n := child.size
			if f.array {
				n = f.size - f.size%n
			}
			child.walk(data[child.at:child.at+n], visit)
		}
	}
}

// byteAt locates the significant bits of a number's byte i, counted from the least significant.
func (f *nbitField) byteAt(i int) (index int, shift, width uint) {
	lo, hi := max(f.offset, 8*i), min(f.offset+f.bits, 8*i+8)
	if index = i; f.bigEndian {
		index = f.size - 1 - i
	}
	return index, uint(lo - 8*i), uint(hi - lo)
}

// ordered converts a word between the number's byte order and little-endian.
func (f *nbitField) ordered(v uint64) uint64 {
	if f.bigEndian {
		return bits.ReverseBytes64(v) >> uint(64-8*f.size)
	}
	return v
}

func encodeNBit(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
	if st.param(1, 0) != 0 {
		return append(dst, src...), nil
	}
	chunk, err := parseNBit(st.Filter, len(src))
	if err != nil || chunk.size != len(src) {
		return nil, errCannotEncode
	}
	w := bitWriter{out: dst}
	chunk.walk(src, func(f *nbitField, run []byte) {
		for ; len(run) > 0; run = run[f.size:] {
			if isWordSize(f.size) {
				w.write(f.ordered(loadLE(run, f.size))>>uint(f.offset), uint(f.bits))
				continue
			}
			for i := (f.offset + f.bits - 1) / 8; i >= f.offset/8; i-- {
				index, shift, width := f.byteAt(i)
				w.write(uint64(run[index]>>shift), width)
			}
		}
	})
	return w.finish(), nil
}

func decodeNBit(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
	if st.param(1, 0) != 0 {
		return src, nil
	}
	chunk, err := parseNBit(st.Filter, len(dst))
	if err != nil {
		return nil, err
	}
	if chunk.bits > 8*len(src) {
		return nil, errTruncated
	}
	dst = dst[:chunk.size]
	clear(dst)
	r := bitReader{data: src}
	chunk.walk(dst, func(f *nbitField, run []byte) {
		for ; len(run) > 0; run = run[f.size:] {
			if isWordSize(f.size) {
				storeLE(run, f.size, f.ordered(r.read(uint(f.bits))<<uint(f.offset)))
				continue
			}
			for i := (f.offset + f.bits - 1) / 8; i >= f.offset/8; i-- {
				index, shift, width := f.byteAt(i)
				run[index] = byte(r.read(width) << shift)
			}
		}
	})
	return dst, nil
}
