package comm

import (
	"math"
	"reflect"
)

const maxInt32 = math.MaxInt32

// AllRanks, as the root of Transport.Reduce or Transport.Gather, gives the result to every rank.
const AllRanks = -1

// Transport moves bytes for one rank of one Comm. Programs need not use it: it is what Run and
// package comm/mpi provide, and Serve runs a rank on it.
//
// Comm checks every argument, and calls a collective method only after all ranks have agreed to.
// Once the job is aborted, every method that would wait returns Err instead.
type Transport interface {
	Rank() int
	Size() int

	// Post and Take carry the exchange that opens each collective call along the edges of a binomial
	// tree: the larger of the two ranks is the smaller plus its own lowest set bit. Post does not wait
	// for Take, and is never more than two headers ahead of it.
	Post(h *Header, to int) error
	Take(h *Header, from int) error

	// Send copies buf, and returns without waiting for the receiver.
	Send(buf []byte, to, tag int) error
	Isend(buf []byte, to, tag int) Pending
	Irecv(buf []byte, from, tag int) Pending

	Bcast(buf []byte, root int) error
	// Reduce works in place, and leaves buf alone on ranks that do not get the result.
	Reduce(buf []byte, r Reduction, root int) error
	// Scan works in place. An exclusive one leaves rank 0's buf undefined.
	Scan(buf []byte, r Reduction, exclusive bool) error
	// The slices that these four return are the caller's, and are aligned for any element type.
	Gather(mine []byte, root int) ([][]byte, error)
	Scatter(parts [][]byte, root int) ([]byte, error)
	Alltoall(to [][]byte) ([][]byte, error)
	Sparse(to []Message[byte]) ([]Message[byte], error)

	// Split returns nil for a negative color.
	Split(color, key int) (Transport, error)
	Free() error

	// Placement lists the ranks on each node. It may be nil if there is one node.
	Placement() [][]int32
	LocalRanks() int
	Stats() Stats

	// Leave, on the job's first Comm, announces that this rank's function has returned. All that it
	// still does is the last exchange there, so a rank that waits for anything else from it aborts the job.
	Leave()
	// Abort ends the job with err, on all its ranks and Comms, unless it has already been aborted.
	Abort(err error)
	// Err returns the error that the job was aborted with, or nil.
	Err() error
}

// Pending is a message on its way.
type Pending interface {
	// Wait is called once, and returns the length of the message. If that is more than the
	// receiver's buffer holds, the message is lost; a length that is unknown then is math.MaxInt.
	Wait() (bytes int, err error)
}

// Header is the message of the exchange that opens each collective call. It has no pointers.
type Header struct {
	digest uint64
	failed int32 // the lowest rank that brought an error, or maxInt32
	flags  uint32
	body   [bodySize / 8]int
}

// bodySize makes a Header and a counter fill two cache lines.
const bodySize = 104

// Reduction says how buffers are combined.
type Reduction struct {
	Op   Op
	Kind reflect.Kind // of the elements: an integer or floating-point kind
}
