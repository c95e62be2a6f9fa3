package format

import "math"

// Dataspace is the shape of a dataset or attribute (IV.A.2.b). The zero value is a scalar.
type Dataspace struct {
	Null    bool // no elements at all
	Dims    []int
	MaxDims []int // Unlimited where there is no bound; nil if not stored
}

const (
	spaceScalar = iota
	spaceSimple
	spaceNull

	spaceHasMax = 1
)

// Len returns the number of elements, or math.MaxInt if there are more.
func (d Dataspace) Len() int {
	n := flag(!d.Null, 1)
	for _, size := range d.Dims {
		n = Product(n, size)
	}
	return n
}

// DecodeDataspace reads a dataspace message of version 1 or 2.
func DecodeDataspace(b []byte, s Sizes) (Dataspace, error) {
	c := NewCursor(b, s)
	var d Dataspace
	version := c.version(1, 2)
	rank := c.within("rank", c.U8(), 0, MaxRank)
	hasMax := c.U8()&spaceHasMax != 0
	if version == 1 {
		c.Skip(5)
	} else if kind := c.within("kind", c.U8(), spaceScalar, spaceNull); kind != spaceSimple {
		d.Null = kind == spaceNull
		c.within("rank of a scalar or null dataspace", rank, 0, 0)
	}
	if rank == 0 {
		return d, c.errorIn("dataspace message")
	}
	sizes := make([]int, rank+flag(hasMax, rank))
	d.Dims = sizes[:rank:rank]
	for i := range d.Dims {
		d.Dims[i] = c.Length()
	}
	if hasMax {
		d.MaxDims = sizes[rank:]
		for i, size := range d.Dims {
			if d.MaxDims[i] = c.bound(); d.MaxDims[i] != Unlimited {
				c.within("maximum size", d.MaxDims[i], size, math.MaxInt)
			}
		}
	}
	return d, c.errorIn("dataspace message")
}

// bound reads a maximum size. One that is finite but past 63 bits can never be reached, and
// becomes math.MaxInt.
func (c *Cursor) bound() int {
	if c.sizes.Length != 8 {
		return c.Extent()
	}
	if n := c.U64(); n >= Unlimited {
		return n
	}
	return math.MaxInt
}

// Append encodes the message in version 2.
func (d Dataspace) Append(b []byte) []byte {
	switch {
	case d.Null:
		return append(b, 2, 0, 0, spaceNull)
	case len(d.Dims) == 0:
		return append(b, 2, 0, 0, spaceScalar)
	}
	b = append(b, 2, byte(len(d.Dims)), byte(flag(len(d.MaxDims) > 0, spaceHasMax)), spaceSimple)
	return appendUints(appendUints(b, d.Dims, 8), d.MaxDims, 8)
}
