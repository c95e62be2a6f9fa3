package comm_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

var errCustom = errors.New("the flux capacitor is cold")

func init() { comm.RegisterError(errCustom) }

func drop[T any](_ T, err error) error { return err }

// collectives has one valid call of each kind, under the name that errors give it.
var collectives = []struct {
	name string
	call func(c *comm.Comm) error
}{
	{"Barrier", (*comm.Comm).Barrier},
	{"flush a.h5", func(c *comm.Comm) error { return c.Agree("flush", "a.h5", nil, nil, nil) }},
	{"Bcast of", func(c *comm.Comm) error { return comm.Bcast(c, make([]int, 2000), 0) }},
	{"BcastSlice", func(c *comm.Comm) error { return drop(comm.BcastSlice(c, []int{1}, 0)) }},
	{"Reduce", func(c *comm.Comm) error { return comm.Reduce(c, make([]int, 50), comm.Sum, 0) }},
	{"Allreduce", func(c *comm.Comm) error { return comm.Allreduce(c, []int{1}, comm.Sum) }},
	{"Scan", func(c *comm.Comm) error { return comm.Scan(c, []int{1}, comm.Sum) }},
	{"Exscan", func(c *comm.Comm) error { return comm.Exscan(c, []int{1}, comm.Sum) }},
	{"Gather", func(c *comm.Comm) error { return drop(comm.Gather(c, []int{1}, 0)) }},
	{"Allgather", func(c *comm.Comm) error { return drop(comm.Allgather(c, []int{1})) }},
	{"Scatter", func(c *comm.Comm) error { return drop(comm.Scatter(c, make([][]int, c.Size()), 0)) }},
	{"Alltoall", func(c *comm.Comm) error { return drop(comm.Alltoall(c, make([][]int, c.Size()))) }},
	{"Sparse", func(c *comm.Comm) error { return drop(comm.Sparse[int](c, nil)) }},
	{"Split", func(c *comm.Comm) error { return drop(c.Split(-1, 0)) }},
	{"Dup", func(c *comm.Comm) error { return drop(c.Dup()) }},
}

// pick returns odd on the last rank, and usual on the others.
func pick[T any](c *comm.Comm, usual, odd T) T {
	if c.Rank() == c.Size()-1 {
		return odd
	}
	return usual
}

func checkAgree(c *comm.Comm) {
	n, epoch, watch := c.Size(), c.Epoch(), c.Watch()
	sums, maxes := []int{1, c.Rank(), -2, 0}, []int{-c.Rank() - 5, c.Rank()}
	ok(c.Agree("count", "ranks", nil, sums, maxes))
	same(sums, []int{n, n * (n - 1) / 2, -2 * n, 0})
	same(maxes, []int{-5, n - 1})
	same(c.Epoch(), epoch+1)

	for _, kind := range []error{errs.ErrCorrupt, errs.ErrRange, fs.ErrExist, errors.ErrUnsupported, context.Canceled, syscall.ENOSPC, errCustom} {
		var mine error
		if c.Rank() >= n/2 {
			mine = fmt.Errorf("seen by %d: %w", c.Rank(), kind)
		}
		err := c.Agree("write", "/a", mine, sums, nil)
		fails(err, kind, fmt.Sprintf("seen by %d: %v", n/2, kind))
		same(errors.Is(err, comm.ErrMismatch) || errors.Is(err, fs.ErrNotExist), false)
		if n == 1 {
			same(errors.Is(mine, err), true)
		} else {
			fails(err, nil, fmt.Sprintf("rank %d: ", n/2))
		}
	}
	same(sums[0], n)
	ok(watch.Err())
}

func checkBadArguments(c *comm.Comm) {
	fails(comm.Bcast(c, []int{1}, c.Size()), nil, "no rank")
	fails(comm.Reduce(c, []int{1}, comm.Sum, pick(c, 0, -1)), nil, "no rank -1")
	fails(comm.Allreduce(c, []int{1}, pick(c, comm.Sum, 7)), nil, "Op(7)")
	fails(comm.Bcast(c, []string{"a"}, 0), nil, "pointers")
	fails(drop(comm.Allgather(c, []struct{ A [2]*int }{{}})), nil, "pointers")
	fails(drop(comm.Allgather(c, []struct{}{{}})), nil, "no size")
	fails(drop(comm.Scatter(c, make([][]int, c.Size()+1), 0)), nil, "parts for")
	fails(drop(comm.Alltoall(c, make([][]int, pick(c, c.Size(), 0)))), nil, "0 parts for")
	fails(drop(comm.Sparse(c, []comm.Message[int]{{Rank: pick(c, 0, 99)}})), nil, "no rank 99")
	fails(drop(c.Split(pick(c, 0, 1<<40), 0)), nil, "32 bits")
	fails(c.Agree("count", "", nil, make([]int, 5), nil), nil, "5 sums")
	fails(comm.Send(c, []int{1}, c.Size(), 0), nil, "no rank")
	fails(comm.Send(c, []int{1}, 0, -1), nil, "tag -1")
	fails(drop(comm.Recv(c, []any{1}, 0, 0)), nil, "pointers")
	fails(drop(c.Cart([]int{c.Size() + 1}, nil)), nil, "grid")
	ok(c.Barrier())
}

func checkMismatches(c *comm.Comm) {
	if c.Size() == 1 {
		return
	}
	last := fmt.Sprintf("rank %d: ", c.Size()-1)
	for i, usual := range collectives {
		odd, watch := collectives[(i+1)%len(collectives)], c.Watch()
		fails(pick(c, usual, odd).call(c), comm.ErrMismatch, "rank 0: "+usual.name, last+odd.name)
		fails(watch.Err(), comm.ErrMismatch, last+odd.name)
		ok(c.Watch().Err())
		ok(usual.call(c))
	}
	fails(comm.Bcast(c, []int{1}, pick(c, 0, 1)), comm.ErrMismatch, "with root 0", "with root 1")
	fails(comm.Bcast(c, make([]int, pick(c, 1, 900)), 0), comm.ErrMismatch, "of 1 int", "of 900 int")
	fails(comm.Allreduce(c, []int{1}, pick(c, comm.Min, comm.Max)), comm.ErrMismatch, "Min", "Max")
	fails(pick(c,
		func() error { return comm.Scan(c, []int64{1}, comm.Sum) },
		func() error { return comm.Scan(c, []float64{1}, comm.Sum) })(), comm.ErrMismatch, "int64", "float64")
	fails(c.Agree("open", pick(c, "a", "b"), nil, nil, nil), comm.ErrMismatch, "rank 0: open a", last+"open b")
	fails(c.Agree("open", "a", nil, make([]int, pick(c, 1, 2)), nil), comm.ErrMismatch, "different arguments to open a")

	twin := must(c.Dup())
	fails(pick(c, twin.Barrier, twin.Free)(), comm.ErrMismatch, last+"Free")
	ok(twin.Free())
	same(must(comm.Allgather(c, []int{c.Epoch()}))[0][0], c.Epoch()-1)
}

func checkRecords(c *comm.Comm) {
	if c.Size() == 1 {
		return
	}
	last := fmt.Sprintf("rank %d: ", c.Size()-1)
	expect := func(differ func(), kind error, words ...string) {
		for i := range 50 {
			c.Record("create group", fmt.Sprint("/before", i), 0, nil)
		}
		differ()
		c.Record("create group", fmt.Sprint("/after", c.Rank()), 0, nil)
		err := c.Barrier()
		fails(err, comm.ErrMismatch, words...)
		fails(err, kind)
		ok(c.Barrier())
	}
	expect(func() { c.Record("create dataset", pick(c, "/a", "/b"), 0, nil) },
		nil, "rank 0: create dataset /a; "+last+"create dataset /b")
	expect(func() { c.Record("set attribute", "/a@units", pick[uint64](c, 1, 2), nil) },
		nil, "different arguments to set attribute /a@units")
	expect(func() { c.Record("remove", "/a", 0, pick(c, nil, fs.ErrNotExist)) },
		fs.ErrNotExist, last+"remove /a failed: file does not exist")

	if c.Rank() != c.Size()-1 {
		c.Record("resize", "/a", 0, nil)
	}
	fails(c.Barrier(), comm.ErrMismatch, "rank 0: resize /a; "+last+"Barrier")

	c.Record("create dataset", "/a", 0, fs.ErrExist)
	ok(c.Barrier())
}
