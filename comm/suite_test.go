package comm_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/verdict"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// The checks below run on ranks that may be other processes, so they fail by panicking: the job's
// error then has the rank and the line.

var ok = verdict.Try

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// same compares printed forms, in which nil and empty slices are alike.
func same(got, want any) {
	if !reflect.DeepEqual(got, want) && fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want)))
	}
}

func fails(err, kind error, words ...string) {
	if err == nil || kind != nil && !errors.Is(err, kind) {
		panic(fmt.Sprintf("got error %v, want %v %q", err, kind, words))
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			panic(fmt.Sprintf("error %q lacks %q", err, word))
		}
	}
}

// suite is every check that leaves the job running.
var suite = mpitest.Register("suite", func(c *comm.Comm, _ []string) error {
	for _, check := range []func(*comm.Comm){
		checkMessages, checkBroadcasts, checkReductions, checkUneven, checkSparse, checkSplit, checkBackground,
		checkCart, checkAgree, checkBadArguments, checkMismatches, checkRecords,
	} {
		check(c)
	}
	return nil
})

func TestSuiteOnGoroutines(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 5, 7, 8, 13} {
		mpitest.Goroutines.Run(t, ranks, suite)
	}
}

func TestSuiteUnderMPI(t *testing.T) {
	run := func(t *testing.T, on mpitest.Runtime) { on.Run(t, 3, suite) }
	serialized := mpitest.OpenMPI5.With("H5_MPI_THREADS=serialized")
	serialized.Name += "-serialized"
	mpitest.EachMPI(t, run)
	mpitest.EachAcrossHosts(t, run)
	mpitest.On(t, run, serialized)
}

type particle struct {
	Position [3]float32
	ID       int64
	Alive    bool
}

// particles returns values that any rank can work out from the same seeds.
func particles(n, seed, stream int) []particle {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(stream)))
	p := make([]particle, n)
	for i := range p {
		p[i] = particle{[3]float32{random.Float32(), 1, float32(i)}, random.Int64(), i%2 == 0}
	}
	return p
}

func checkMessages(c *comm.Comm) {
	me, next, previous := c.Rank(), (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for _, n := range []int{0, 1, 100, 20000} {
		// Every rank sends before it receives, and tags are received out of order.
		mine, got := particles(n, me, 1), make([]particle, n+1)
		ok(comm.Send(c, mine, next, 1))
		clear(mine)
		sends := []*comm.Request{comm.Isend(c, particles(n, me, 2), next, 1), comm.Isend(c, particles(n, me, 3), next, 32000)}
		for _, expected := range [][2]int{{32000, 3}, {1, 1}, {1, 2}} {
			count := must(comm.Recv(c, got, previous, expected[0]))
			same(got[:count], particles(n, previous, expected[1]))
		}
		ok(comm.WaitAll(sends...))

		first, second := make([]int, n+1), make([]int, n+1)
		receives := []*comm.Request{comm.Irecv(c, first, previous, 0), comm.Irecv(c, second, previous, 0)}
		ok(c.Barrier())
		ok(comm.Send(c, slices.Repeat([]int{7}, n+1), next, 0))
		ok(comm.Send(c, []int{8}, next, 0))
		same(must(receives[1].Wait()), 1)
		same(must(receives[0].Wait()), n+1)
		same(must(receives[0].Wait()), n+1)
		same([]int{first[n], second[0]}, []int{7, 8})

		ok(comm.Send(c, make([]int, n+2), next, 4))
		_, err := comm.Recv(c, first, previous, 4)
		fails(err, comm.ErrMismatch, "longer than the buffer")
	}
	ok(comm.Send(c, []byte{1, 2, 3}, next, 5))
	_, err := comm.Recv(c, make([]int16, 2), previous, 5)
	fails(err, comm.ErrMismatch, "2-byte elements")
	ok(comm.Send(c, []int{1}, comm.NoRank, 0))
	same(must(comm.Recv(c, []int{1}, comm.NoRank, 0)), 0)
}

func checkBroadcasts(c *comm.Comm) {
	for i, n := range []int{0, 1, 3, 4, 5000} { // 3 ride on the exchange, and 4 do not
		root, want := i%c.Size(), particles(n, i, 0)
		buf, data := make([]particle, n), []particle{{ID: -1}}
		if c.Rank() == root {
			copy(buf, want)
			data = buf
		}
		ok(comm.Bcast(c, buf, root))
		same(buf, want)
		same(must(comm.BcastSlice(c, data, root)), want)
	}
}

func checkReductions(c *comm.Comm) {
	type celsius float32
	for _, check := range []func(*comm.Comm){
		reductions[int], reductions[int8], reductions[int16], reductions[int32], reductions[uint],
		reductions[uint8], reductions[uint16], reductions[uint32], reductions[celsius], reductions[float64],
	} {
		check(c)
	}
}

// reductions uses values that overflow the integer types, and that floats add exactly.
func reductions[T comm.Number](c *comm.Comm) {
	for op, combine := range []func(a, b T) T{
		comm.Sum: func(a, b T) T { return a + b },
		comm.Min: func(a, b T) T { return min(a, b) },
		comm.Max: func(a, b T) T { return max(a, b) },
	} {
		for _, n := range []int{2, 300} {
			values := func(rank int) []T {
				random, v := rand.New(rand.NewPCG(uint64(rank), 9)), make([]T, n)
				for i := range v {
					v[i] = T(random.IntN(1<<17) - 1<<16)
				}
				return v
			}
			below := func(end int) []T {
				if end == 0 {
					return make([]T, n)
				}
				total := values(0)
				for rank := 1; rank < end; rank++ {
					for i, v := range values(rank) {
						total[i] = combine(total[i], v)
					}
				}
				return total
			}
			expect := func(call func(*comm.Comm, []T, comm.Op) error, want []T) {
				buf := values(c.Rank())
				ok(call(c, buf, comm.Op(op)))
				same(buf, want)
			}
			expect(comm.Allreduce, below(c.Size()))
			expect(comm.Scan, below(c.Rank()+1))
			expect(comm.Exscan, below(c.Rank()))
			root, want := op%c.Size(), values(c.Rank())
			if c.Rank() == root {
				want = below(c.Size())
			}
			expect(func(c *comm.Comm, buf []T, op comm.Op) error { return comm.Reduce(c, buf, op, root) }, want)
		}
	}
}

func checkUneven(c *comm.Comm) {
	for _, scale := range []int{0, 1, 700} {
		part := func(from, to int) []particle { return particles((from*5+to*3+1)%4*scale, from, to) }
		var everyones, fromMe, toMe [][]particle
		for rank := range c.Size() {
			everyones = append(everyones, part(rank, 0))
			fromMe, toMe = append(fromMe, part(c.Rank(), rank)), append(toMe, part(rank, c.Rank()))
		}
		same(must(comm.Allgather(c, fromMe[0])), everyones)
		same(must(comm.Alltoall(c, fromMe)), toMe)
		for _, root := range []int{0, c.Size() / 2, c.Size() - 1} {
			same(must(comm.Scatter(c, fromMe, root)), toMe[root])
			if got := must(comm.Gather(c, fromMe[0], root)); c.Rank() == root {
				same(got, everyones)
			} else {
				same(got == nil, true)
			}
		}
	}
	// Lengths that are not whole words.
	for rank, got := range must(comm.Allgather(c, slices.Repeat([]byte{byte(c.Rank())}, c.Rank()+63))) {
		same(got, slices.Repeat([]byte{byte(rank)}, rank+63))
	}
}

func checkSparse(c *comm.Comm) {
	for round := range 20 {
		random := rand.New(rand.NewPCG(uint64(round), 1))
		var to, want []comm.Message[particle]
		for from := range c.Size() {
			for i := range random.IntN(5) {
				rank, data := random.IntN(c.Size()), particles(random.IntN(3)*random.IntN(800), from, i)
				if from == c.Rank() {
					to = append(to, comm.Message[particle]{Rank: rank, Data: data})
				}
				if rank == c.Rank() {
					want = append(want, comm.Message[particle]{Rank: from, Data: data})
				}
			}
		}
		same(must(comm.Sparse(c, to)), want)
	}
}

func checkSplit(c *comm.Comm) {
	color := c.Rank()%3 - 1
	half := must(c.Split(color, -c.Rank()))
	same(half == nil, color < 0)
	if half != nil {
		var want [][]int
		for rank := c.Size() - 1; rank >= 0; rank-- {
			if rank%3-1 == color {
				want = append(want, []int{rank})
			}
		}
		same(must(comm.Allgather(half, []int{c.Rank()})), want)
		same(want[half.Rank()][0], c.Rank())
		same(half.LocalRanks(), c.LocalRanks())
		ok(half.Free())
		fails(half.Barrier(), nil, "freed")
	}
	fails(c.Free(), nil, "Split or Dup")

	twin := must(c.Dup())
	ok(comm.Send(twin, []int{1}, c.Rank(), 0))
	ok(comm.Send(c, []int{2}, c.Rank(), 0))
	got := make([]int, 2)
	must(comm.Recv(c, got[:1], c.Rank(), 0))
	must(comm.Recv(twin, got[1:], c.Rank(), 0))
	same(got, []int{2, 1})
	same(twin.Nodes(), c.Nodes())
	ok(twin.Free())
}

// checkBackground has each rank's two goroutines make their calls in a different order from its neighbour's.
func checkBackground(c *comm.Comm) {
	work := func(c *comm.Comm) (err error) {
		for i := 0; i < 5 && err == nil; i++ {
			var child *comm.Comm
			if child, err = c.Dup(); err == nil {
				err = cmp.Or(comm.Allreduce(child, make([]int, 100), comm.Sum), child.Free())
			}
		}
		return err
	}
	first, second := c, must(c.Dup())
	twin := second
	if c.Rank()%2 == 1 {
		first, second = second, first
	}
	done := make(chan error)
	go func() { done <- work(first) }()
	ok(work(second))
	ok(<-done)

	// Rank 0's background call can end only after its foreground one has.
	if c.Rank() == 0 {
		go func() { done <- twin.Barrier() }()
		ok(c.Barrier())
		ok(<-done)
	} else {
		ok(c.Barrier())
		ok(twin.Barrier())
	}
	ok(twin.Free())
}

func checkCart(c *comm.Comm) {
	grid := must(c.Cart([]int{0, 0}, []bool{true, false}))
	dims, at := grid.Dims(), grid.Coords()
	same(at[0]*dims[1]+at[1], c.Rank())
	for axis, want := range [][]int{{(at[0] + dims[0] - 1) % dims[0], at[1]}, {at[0], at[1] - 1}} {
		from, to := grid.Shift(axis, 1)
		ok(comm.Send(grid.Comm, at, to, axis))
		got := []int{at[0], -1} // what lies beyond the edge
		must(comm.Recv(grid.Comm, got, from, axis))
		same(got, want)
	}
}
