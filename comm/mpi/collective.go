//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"bytes"
	"math"
	"reflect"
	"slices"

	"github.com/h5/h5/comm"
)

func (t *transport) Bcast(buf []byte, root int) error {
	return t.scratch(func(b []*buffer) error {
		for piece := range slices.Chunk(buf, pieceSize) {
			sent := 0
			if t.rank == root {
				sent = copy(b[0].data, piece)
			}
			if err := t.run(b[0], sent, t.Ibcast, b[0].address(), uintptr(len(piece)), t.byteType, uintptr(root)); err != nil {
				return err
			}
			if t.rank != root {
				copy(piece, b[0].data)
			}
		}
		return nil
	}, min(len(buf), pieceSize))
}

func (t *transport) Reduce(buf []byte, r comm.Reduction, root int) error {
	if root == comm.AllRanks {
		return t.combine(buf, r, true, t.Iallreduce)
	}
	return t.combine(buf, r, t.rank == root, t.Ireduce, uintptr(root))
}

func (t *transport) Scan(buf []byte, r comm.Reduction, exclusive bool) error {
	if exclusive {
		return t.combine(buf, r, true, t.Iexscan)
	}
	return t.combine(buf, r, true, t.Iscan)
}

var elementSizes = [...]int{
	reflect.Int8: 1, reflect.Int16: 2, reflect.Int32: 4, reflect.Int64: 8, reflect.Int: 8, reflect.Float32: 4,
	reflect.Uint8: 1, reflect.Uint16: 2, reflect.Uint32: 4, reflect.Uint64: 8, reflect.Uint: 8, reflect.Float64: 8,
}

// combine runs a reduction of any kind, and keeps its result if this rank has one.
func (t *transport) combine(buf []byte, r comm.Reduction, keep bool, f function, root ...uintptr) error {
	size := min(len(buf), pieceSize)
	return t.scratch(func(b []*buffer) error {
		in, out := b[0], b[1]
		for piece := range slices.Chunk(buf, pieceSize) {
			args := []uintptr{in.address(), out.address(), uintptr(len(piece) / elementSizes[r.Kind]), t.types[r.Kind], t.ops[r.Op]}
			if err := t.run(in, copy(in.data, piece), f, append(args, root...)...); err != nil {
				return err
			}
			if keep {
				copy(piece, out.data)
			}
		}
		return nil
	}, size, size)
}

// side is what one rank sends, or receives, in a collective with uneven counts: parts laid end to
// end, each padded to whole blocks so that counts and offsets fit in 32 bits.
type side struct {
	many    bool    // a part for each rank, rather than just one
	lengths *buffer // of the parts, in bytes
	table   *buffer // their counts, then their offsets, in blocks
	data    *buffer
}

// lay works out where the parts go, once their lengths are known, and returns their total size.
func (s *side) lay() (size int) {
	lengths, table := view[int](s.lengths.data), view[int32](s.table.data)
	for i, length := range lengths {
		table[i], table[len(lengths)+i] = int32(blocks(length)), int32(size/blockSize)
		size += blocks(length) * blockSize
	}
	return size
}

func (s *side) part(i int) []byte {
	lengths := view[int](s.lengths.data)
	return s.data.data[int(view[int32](s.table.data)[len(lengths)+i])*blockSize:][:lengths[i]]
}

// describe gives the side as the arguments of an MPI function.
func (s *side) describe(block handle) []uintptr {
	if s.many {
		return []uintptr{s.data.address(), s.table.address(), s.table.address() + uintptr(len(s.table.data)/2), block}
	}
	return []uintptr{s.data.address(), uintptr(view[int32](s.table.data)[0]), block}
}

// uneven describes a pair of MPI collectives: one tells the lengths, and the other moves the parts.
type uneven struct {
	tell, move       function
	toMany, fromMany bool
	root             []uintptr // empty if there is none
	send             [][]byte
	receives         int // parts
}

func (t *transport) moveUneven(u uneven) (received [][]byte, err error) {
	err = t.scratch(func(b []*buffer) error {
		out, in := side{u.toMany, b[0], b[1], nil}, side{u.fromMany, b[2], b[3], nil}
		for i, part := range u.send {
			view[int](out.lengths.data)[i] = len(part)
		}
		word := t.types[reflect.Int]
		args := []uintptr{out.lengths.address(), 1, word, in.lengths.address(), 1, word}
		if err := t.run(b[0], len(out.lengths.data), u.tell, append(args, u.root...)...); err != nil {
			return err
		}
		outSize, inSize := out.lay(), in.lay()
		if size := max(outSize, inSize); blocks(size) > math.MaxInt32 {
			return t.fatal(errTooLong(size))
		}
		return t.scratch(func(b []*buffer) error {
			out.data, in.data = b[0], b[1]
			sent := 0
			for i, part := range u.send {
				sent += copy(out.part(i), part)
			}
			if err := t.run(b[0], sent, u.move, slices.Concat(out.describe(t.block), in.describe(t.block), u.root)...); err != nil {
				return err
			}
			for i := range u.receives {
				received = append(received, bytes.Clone(in.part(i)))
			}
			return nil
		}, outSize, inSize)
	}, 8*len(u.send), 8*len(u.send), 8*u.receives, 8*u.receives)
	return received, err
}

func (t *transport) Gather(mine []byte, root int) ([][]byte, error) {
	u := uneven{tell: t.Iallgather, move: t.Iallgatherv, fromMany: true, send: [][]byte{mine}}
	if root != comm.AllRanks {
		u.tell, u.move, u.root = t.Igather, t.Igatherv, []uintptr{uintptr(root)}
	}
	if root == comm.AllRanks || root == t.rank {
		u.receives = t.size
	}
	return t.moveUneven(u)
}

func (t *transport) Scatter(parts [][]byte, root int) ([]byte, error) {
	u := uneven{tell: t.Iscatter, move: t.Iscatterv, toMany: true, root: []uintptr{uintptr(root)}, receives: 1}
	if t.rank == root {
		u.send = parts
	}
	received, err := t.moveUneven(u)
	if err != nil {
		return nil, err
	}
	return received[0], nil
}

func (t *transport) Alltoall(to [][]byte) ([][]byte, error) {
	return t.moveUneven(uneven{tell: t.Ialltoall, move: t.Ialltoallv, toMany: true, fromMany: true, send: to, receives: t.size})
}
