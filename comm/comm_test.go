package comm_test

import (
	"context"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/comm"
)

func run(t testing.TB, ranks int, fn func(c *comm.Comm)) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { fn(c); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestMessagesGrowAsTheLogarithmOfTheRanks(t *testing.T) {
	for _, ranks := range []int{64, 4096} {
		run(t, ranks, func(c *comm.Comm) {
			within := func(trees, extra int, call func()) {
				before := c.Stats()
				call()
				sent, limit := c.Stats().Messages-before.Messages, trees*bits.Len(uint(ranks-1))+extra
				if sent < 1 || sent > limit {
					panic(fmt.Sprintf("%d messages, want at most %d", sent, limit))
				}
			}
			one, wide := []int{1}, slices.Repeat([]int{1}, 20)
			within(1, 0, func() { ok(c.Agree("count", "", nil, one, nil)) })
			within(2, 0, func() { ok(comm.Allreduce(c, wide, comm.Sum)) })
			same([]int{one[0], wide[19]}, []int{ranks, ranks})
			within(2, 0, func() { ok(comm.Exscan(c, one, comm.Sum)) })
			same(one[0], c.Rank()*ranks)
			within(2, 1, func() {
				got := must(comm.Sparse(c, []comm.Message[int]{{Rank: ranks - 1 - c.Rank(), Data: one}}))
				same(got[0].Data[0], got[0].Rank*ranks)
			})
			within(2, 0, func() { must(comm.Gather(c, one, 0)) })
			within(2, 0, func() { same(must(c.Split(c.Rank()%2, 0)).Rank(), c.Rank()/2) })
		})
	}
}

func TestAgreeAllocatesNothing(t *testing.T) {
	const runs = 200
	run(t, 2, func(c *comm.Comm) {
		agree := func() {
			sums := [2]int{1, 2}
			c.Record("create group", "/a", 1, nil)
			ok(c.Agree("write", "/a", nil, sums[:], nil))
		}
		if c.Rank() == 0 {
			same(testing.AllocsPerRun(runs, agree), 0)
			return
		}
		for range runs + 1 {
			agree()
		}
	})
}

func TestSelfIsOneRank(t *testing.T) {
	c := comm.Self()
	checkMessages(c)
	checkUneven(c)
	checkAgree(c)
	same([]int{c.Rank(), c.Size(), c.Nodes(), c.LocalRanks()}, []int{0, 1, 1, 1})
}

func TestRunNeedsARank(t *testing.T) {
	fails(comm.Run(t.Context(), 0, (*comm.Comm).Barrier), nil, "0 ranks")
}

func TestDimsAreEven(t *testing.T) {
	for _, test := range []struct {
		ranks      int
		dims, want []int
	}{
		{1, []int{0, 0, 0}, []int{1, 1, 1}},
		{7, []int{0, 0}, []int{7, 1}},
		{12, []int{0, 0, 0}, []int{3, 2, 2}},
		{72, []int{0, 0}, []int{9, 8}},
		{4096, []int{0, 0, 0}, []int{16, 16, 16}},
		{100000, []int{0, 0, 0}, []int{50, 50, 40}},
		{24, []int{0, 4, 0}, []int{3, 4, 2}},
		{7, []int{0, 2}, nil},
		{8, []int{2, 2}, nil},
		{8, []int{-1, 0}, nil},
		{0, []int{0}, nil},
	} {
		got, err := comm.Dims(test.ranks, test.dims)
		if !slices.Equal(got, test.want) || (err == nil) != (test.want != nil) {
			t.Errorf("Dims(%d, %v) = %v, %v; want %v", test.ranks, test.dims, got, err, test.want)
		}
	}
}

// placed pretends that a transport's ranks are on several nodes.
type placed struct {
	comm.Transport
	nodes [][]int32
}

func (p placed) Placement() [][]int32 { return p.nodes }

func TestAggregatorsSpreadOverNodes(t *testing.T) {
	chosen := func(c *comm.Comm, n int) []int {
		ranks, rank := make([]int, min(n, c.Size())), c.Aggregators(n)
		for i := range ranks {
			ranks[i] = rank(i)
		}
		return ranks
	}
	run(t, 8, func(c *comm.Comm) {
		same(chosen(c, 3), []int{0, 2, 5})
		ok(comm.Serve(placed{must(c.Dup()).Transport(), [][]int32{{0, 1, 2, 3}, {4, 6, 7}, {5}}}, func(c *comm.Comm) error {
			same(c.Nodes(), 3)
			same(chosen(c, 3), []int{0, 4, 5})
			same(chosen(c, 5), []int{0, 2, 4, 5, 6})
			same(chosen(c, 99), []int{0, 1, 2, 3, 4, 5, 6, 7})
			return nil
		}))
	})
}

func TestLogTracesCallsAndMessages(t *testing.T) {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	stderr := os.Stderr
	os.Stderr = log
	defer func() { os.Stderr = stderr }()
	t.Setenv("H5_LOG", "1")
	run(t, 2, func(c *comm.Comm) {
		ok(comm.Allreduce(c, []int{1}, comm.Max))
		ok(comm.Send(c, []int32{1, 2}, 0, 6))
	})
	ok(log.Close())
	text := string(must(os.ReadFile(log.Name())))
	for _, want := range []string{`rank=0 op="Allreduce(Max) of 1 int"`, "rank=1 op=Send peer=0 tag=6 bytes=8", "rank=1 op=return"} {
		if !strings.Contains(text, want) {
			t.Errorf("the log lacks %s:\n%s", want, text)
		}
	}
}

func BenchmarkAgree(b *testing.B) {
	for _, ranks := range []int{1, 2, 4, 4096} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			run(b, ranks, func(c *comm.Comm) {
				for range b.N {
					ok(c.Agree("write", "/fields/E", nil, []int{1}, nil))
				}
			})
		})
	}
}

func BenchmarkRecord(b *testing.B) {
	run(b, 2, func(c *comm.Comm) {
		for i := range b.N {
			if c.Record("create dataset", "/step/000100/fields/E", 1, nil); i%1000 == 0 {
				ok(c.Barrier())
			}
		}
	})
}

func ExampleRun() {
	err := comm.Run(context.Background(), 4, func(c *comm.Comm) error {
		particles := []int{10 * (c.Rank() + 1)}
		if err := comm.Allreduce(c, particles, comm.Sum); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(particles[0], "particles")
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// 100 particles
	// <nil>
}

func ExampleRun_mismatch() {
	fmt.Println(comm.Run(context.Background(), 3, func(c *comm.Comm) error {
		if c.Rank() == 2 {
			return nil
		}
		return c.Barrier()
	}))
	// Output: ranks disagree: rank 0: Barrier; rank 2: return
}

func ExampleComm_Cart() {
	_ = comm.Run(context.Background(), 6, func(c *comm.Comm) error {
		grid, err := c.Cart([]int{0, 0}, []bool{true, false})
		if err == nil && c.Rank() == 0 {
			above, below := grid.Shift(0, 1)
			left, right := grid.Shift(1, 1)
			fmt.Println(grid.Dims(), above, below, left == comm.NoRank, right)
		}
		return err
	})
	// Output: [3 2] 4 2 true 1
}
