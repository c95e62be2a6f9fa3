//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// blockSize is the unit of the counts that would not fit in 32 bits as bytes.
	blockSize = 64
	// pieceSize is the most that one call moves, where a transfer can be split.
	pieceSize = 16 << 20
	// idleLimit bounds the memory that the pool keeps for reuse.
	idleLimit = 48 << 20
	// bulkSize is the size from which a message needs its ranks to keep calling MPI in order to move.
	bulkSize = 32 << 10
)

// buffer is memory from MPI_Alloc_mem, with the state of one request that uses it.
//
// No message is sent from a caller's slice, or received into one. Go gives pages back to the system in a way that MPI's memory
// hooks miss, so an RDMA registration of them could outlive them and corrupt later transfers.
type buffer struct {
	data []byte

	request handle
	flag    int32
	status  status
	args    [10]uintptr // so that the frequent calls allocate nothing
}

func (b *buffer) address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b.data))) }

// pool keeps buffers of power-of-two sizes, so that they stay registered.
type pool struct {
	poolMu    sync.Mutex
	idle      [bits.UintSize][]*buffer
	idleBytes int

	bulk     atomic.Int64 // buffers of bulkSize or more in use
	detached atomic.Int64 // sends that outlive their call
}

// get returns a buffer of n bytes, with room to pad them to a block.
func (j *job) get(n int) (*buffer, error) {
	size := blocks(max(n, 256)) * blockSize
	class := bits.Len(uint(size - 1))
	if size <= idleLimit {
		size = 1 << class
	}
	if size >= bulkSize {
		j.bulk.Add(1)
	}
	j.poolMu.Lock()
	if last := len(j.idle[class]) - 1; last >= 0 {
		b := j.idle[class][last]
		j.idle[class] = j.idle[class][:last]
		j.idleBytes -= size
		j.poolMu.Unlock()
		b.data = b.data[:n]
		return b, nil
	}
	j.poolMu.Unlock()
	var memory *byte
	if err := j.call(j.Alloc_mem, uintptr(size), j.infoNull, uintptr(unsafe.Pointer(&memory))); err != nil {
		return nil, j.fatal(fmt.Errorf("a buffer of %d bytes: %w", size, err))
	}
	return &buffer{data: unsafe.Slice(memory, size)[:n]}, nil
}

// put gives a buffer back. In an aborted job MPI may still be using it, so it is left alone.
func (j *job) put(b *buffer) {
	size, limit := cap(b.data), idleLimit
	if size >= bulkSize {
		j.bulk.Add(-1)
	} else {
		limit += 1 << 20 // large buffers must not crowd out those that every call needs
	}
	if j.Err() != nil {
		return
	}
	j.poolMu.Lock()
	keep := j.idleBytes+size <= limit
	if keep {
		class := bits.Len(uint(size - 1))
		j.idle[class] = append(j.idle[class], b)
		j.idleBytes += size
	}
	j.poolMu.Unlock()
	if !keep {
		_ = j.call(j.Free_mem, b.address()) // a failure only leaks it
	}
}

// scratch lends buffers of the given sizes to fn.
func (j *job) scratch(fn func(b []*buffer) error, sizes ...int) error {
	buffers := make([]*buffer, len(sizes))
	for i, size := range sizes {
		b, err := j.get(size)
		if err != nil {
			return err
		}
		defer j.put(b)
		buffers[i] = b
	}
	return fn(buffers)
}

func blocks(n int) int { return (n + blockSize - 1) / blockSize }

// errTooLong is for a call whose count does not fit in 32 bits even as blocks.
func errTooLong(bytes int) error {
	return fmt.Errorf("%d bytes in one call, but the limit is %d", bytes, math.MaxInt32*blockSize)
}

// asBytes and view reinterpret slices of numbers.
func asBytes[T int | int32](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(T(0))))
}

func view[T int | int32](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(T(0))))
}
