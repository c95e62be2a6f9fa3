package h5_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/space"
)

// scene is a file that has been flushed and then changed, in which ranks are about to go wrong.
type scene struct {
	c             *comm.Comm
	options       []h5.FileOption
	path, spare   string // spare is another file, which is closed
	f             *h5.File
	plain, packed *h5.Dataset
}

const sceneShare = 10

func newScene(c *comm.Comm, s site, options []h5.FileOption) *scene {
	n := sceneShare * c.Size()
	sc := &scene{c: c, options: options, path: s.path(c, "scene"), spare: s.path(c, "spare")}
	if c.Rank() == 0 {
		_ = os.Remove(sc.path) // replacing a file waits for the disk
	}
	if _, err := os.Stat(sc.spare); c.Rank() == 0 && err != nil {
		try(writeSpare(sc.spare, h5.NoSync()))
	}
	sc.f = must(h5.Create(sc.path, options...))
	sc.plain = must(sc.f.CreateDataset("plain", dtype.Int32, []int{n}))
	sc.packed = must(sc.f.WriteDataset("packed", countFrom(0, n), h5.Chunks(7), h5.MaxShape(h5.Unlimited), h5.Filters(filter.Shuffle())))
	try(sc.f.Flush())
	try(sc.f.SetAttr("unflushed", 1))
	try(sc.packed.Write(sc.values(), sc.mine()))
	return sc
}

func writeSpare(path string, options ...h5.FileOption) error {
	f, err := h5.Create(path, options...)
	if err != nil {
		return err
	}
	err = f.SetAttr("spare", 1)
	return errors.Join(err, f.Close())
}

func (sc *scene) values() []int32 { return countFrom(-100, sceneShare) }

func (sc *scene) mine() h5.TransferOption {
	return h5.At(space.Box([]int{sc.c.Rank() * sceneShare}, []int{sceneShare}))
}

func (sc *scene) both() []h5.Transfer {
	return []h5.Transfer{{Dataset: sc.plain, Buffer: sc.values()}, {Dataset: sc.packed, Buffer: sc.values()}}
}

func (sc *scene) open(path string, more ...h5.FileOption) error {
	f, err := h5.Open(path, slices.Concat(sc.options, more)...)
	if err != nil {
		return err
	}
	return f.Close()
}

// assertSound checks both files of a scene, and with unpublished that the first is as it was flushed.
func assertSound(path, spare string, ranks int, unpublished bool) {
	f := must(h5.Open(spare))
	must(h5.ReadAttr[int](f, "spare"))
	try(f.Close())
	f = must(h5.Open(path))
	assertNoFaults(f)
	if unpublished {
		assertFails(errorOf(h5.ReadAttr[int](f, "unflushed")), fs.ErrNotExist)
		assert(must(f.Exists("plain")) && !must(f.Exists("added")), "the links have changed")
		assertEqual("the flushed values", must(h5.Read[int32](must(f.OpenDataset("packed")))), countFrom(0, sceneShare*ranks))
	}
	try(f.Close())
}

func (sc *scene) assertSound(unpublished bool) {
	try(sc.c.Barrier())
	if sc.c.Rank() == 0 {
		assertSound(sc.path, sc.spare, sc.c.Size(), unpublished)
	}
}

type sceneCall func(*scene) error

// collectiveCalls are named as ErrMismatch names them.
var collectiveCalls = []struct {
	name, mention string
	publishes     bool // the scene may be published although the call fails
	do            sceneCall
}{
	{"Create", "open", true, func(sc *scene) error { return writeSpare(sc.spare, sc.options...) }},
	{"Open", "open", true, func(sc *scene) error { return sc.open(sc.spare, h5.ReadWrite()) }},
	{"Flush", "flush", true, func(sc *scene) error { return sc.f.Flush() }},
	{"Close", "close", true, func(sc *scene) error { return sc.f.Close() }},
	{"Append", "append to /packed", false, func(sc *scene) error { return errorOf(sc.packed.Append(sc.values(), h5.Collective())) }},
	{"Resize", "resize /packed", false, func(sc *scene) error { return sc.packed.Resize(9) }},
	{"Remove", "remove /plain", false, func(sc *scene) error { return sc.f.Remove("plain") }},
	{"WriteDataset", "/added", false, func(sc *scene) error { return errorOf(sc.f.WriteDataset("added", countFrom(0, 9), h5.Fill(3))) }},
	{"Read", "read /packed", false, func(sc *scene) error { return sc.packed.Read(sc.values(), sc.mine(), h5.Collective()) }},
	{"Write", "write /plain", false, func(sc *scene) error { return sc.plain.Write(sc.values(), sc.mine(), h5.Direct()) }},
	{"WriteAll", "write /plain, /packed", false, func(sc *scene) error { return sc.f.WriteAll(sc.both(), sc.mine(), h5.TwoPhase(3)) }},
	{"Barrier", "Barrier", false, func(sc *scene) error { return sc.c.Barrier() }},
}

// about runs body, and says what it was if it fails.
func about(c *comm.Comm, what string, body func()) {
	if err := caught(func(*comm.Comm) { body() })(c); err != nil {
		try(fmt.Errorf("%s: %w", what, err))
	}
}

func either[T any](odd bool, usual, other T) T {
	if odd {
		return other
	}
	return usual
}

// differences are calls that one rank, the odd one, makes in another way.
var differences = map[string]func(sc *scene, odd bool) error{
	"open|Create: name": func(sc *scene, odd bool) error { return writeSpare(sc.spare+either(odd, "", "x"), sc.options...) },
	"open|Open: name":   func(sc *scene, odd bool) error { return sc.open(either(odd, sc.spare, sc.path)) },
	"open|Open: mode":   func(sc *scene, odd bool) error { return sc.open(sc.spare, either(odd, nil, h5.ReadWrite())) },
	"open|Open: align":  func(sc *scene, odd bool) error { return sc.open(sc.spare, h5.Align(either(odd, 512, 1024))) },
	"open|Open: cap":    func(sc *scene, odd bool) error { return sc.open(sc.spare, h5.MaxWriters(either(odd, 1, 2))) },
	"flush|or Close":    func(sc *scene, odd bool) error { return either(odd, sc.f.Flush, sc.f.Close)() },
	"/added|name":       func(sc *scene, odd bool) error { return errorOf(sc.f.CreateGroup(either(odd, "added", "other"))) },
	"/added|shape": func(sc *scene, odd bool) error {
		return errorOf(sc.f.CreateDataset("added", dtype.Int8, []int{either(odd, 5, 6)}, h5.Fill(1)))
	},
	"/added|type": func(sc *scene, odd bool) error {
		return errorOf(sc.f.CreateDataset("added", either(odd, dtype.Int32, dtype.Float32), []int{5}))
	},
	"/added|filter": func(sc *scene, odd bool) error {
		return errorOf(sc.f.WriteDataset("added", countFrom(0, 9), h5.Filters(filter.Gzip(either(odd, 1, 2)))))
	},
	"/added|value":      func(sc *scene, odd bool) error { return errorOf(sc.f.WriteDataset("added", either(odd, "a", "b"))) },
	"/plain@unit|value": func(sc *scene, odd bool) error { return sc.plain.SetAttr("unit", either(odd, 1.0, 1.5)) },
	"resize|shrinking":  func(sc *scene, odd bool) error { return sc.packed.Resize(either(odd, 9, 8)) },
	"resize|either way": func(sc *scene, odd bool) error { return sc.packed.Resize(either(odd, 9, 999)) },
	"remove|name":       func(sc *scene, odd bool) error { return sc.f.Remove(either(odd, "plain", "packed")) },
	"remove|missing":    func(sc *scene, odd bool) error { return ignoring(sc.f.Remove(either(odd, "plain", "none")), odd) },
	"append|mode": func(sc *scene, odd bool) error {
		return errorOf(sc.packed.Append(sc.values(), either(odd, h5.TransferOption{}, h5.Direct())))
	},
	"read|dataset": func(sc *scene, odd bool) error {
		return either(odd, sc.plain, sc.packed).Read(sc.values(), sc.mine(), h5.Collective())
	},
	"read|direction": func(sc *scene, odd bool) error {
		return either(odd, sc.packed.Read, sc.packed.Write)(sc.values(), sc.mine(), h5.Collective())
	},
	"write|mode": func(sc *scene, odd bool) error {
		return sc.packed.Write(sc.values(), sc.mine(), either(odd, h5.Direct(), h5.TwoPhase(1)))
	},
	"write|aggregators": func(sc *scene, odd bool) error {
		return sc.packed.Write(sc.values(), sc.mine(), h5.TwoPhase(either(odd, 1, 2)))
	},
	"write|datasets": func(sc *scene, odd bool) error { return sc.f.WriteAll(sc.both()[:either(odd, 2, 1)], sc.mine()) },
	"write|file": func(sc *scene, odd bool) error {
		f := must(h5.Create(sc.spare, sc.options...))
		d := must(f.CreateDataset("packed", dtype.Int32, sc.packed.Shape()))
		return errors.Join(either(odd, sc.packed, d).Write(sc.values(), sc.mine(), h5.Collective()), f.Abort())
	},
}

func ignoring(err error, ignore bool) error { return either(ignore, err, nil) }

// disagree expects ErrMismatch on every rank, from the call or the next that communicates.
func disagree(c *comm.Comm, s site, mention string, call sceneCall) {
	sc := newScene(c, s, s.options(c))
	err := call(sc)
	if err == nil {
		err = comm.Bcast(c, []int{0}, 0)
	}
	assertFails(err, h5.ErrMismatch, mention)
	if err := sc.f.Close(); !errors.Is(err, fs.ErrClosed) {
		assertFails(err, h5.ErrMismatch, mention)
	}
	sc.assertSound(true)
}

func disagreementSuite(c *comm.Comm, s site, oddRank int) {
	odd := c.Rank() == oddRank
	for _, call := range collectiveCalls {
		about(c, "skipping "+call.name, func() {
			disagree(c, s, call.mention, either(odd, call.do, func(*scene) error { return nil }))
		})
	}
	for name, call := range sortedPairs(differences) {
		mention, _, _ := strings.Cut(name, "|")
		about(c, name, func() { disagree(c, s, mention, func(sc *scene) error { return call(sc, odd) }) })
	}

	// A bad argument is everyone's error, and harms nothing.
	sc := newScene(c, s, s.options(c))
	blamed, buf := fmt.Sprint("rank ", oddRank), either[any](odd, sc.values(), "no slice")
	stopped, stop := context.WithCancel(context.Background())
	stop()
	ctx := h5.Context(either(odd, context.Background(), stopped))
	for _, mode := range []h5.TransferOption{h5.Collective(), h5.Direct(), h5.TwoPhase(2)} {
		for _, d := range []*h5.Dataset{sc.plain, sc.packed} {
			assertFails(d.Write(buf, sc.mine(), mode), fs.ErrInvalid, blamed)
			assertFails(d.Read(sc.values(), either(odd, sc.mine(), h5.At(space.Box([]int{999}, []int{sceneShare}))), mode), h5.ErrRange, blamed)
			assertFails(d.Read(sc.values(), sc.mine(), mode, ctx), context.Canceled, blamed)
			assertFails(d.Write(sc.values(), sc.mine(), mode, ctx), context.Canceled, blamed)
		}
		assertFails(errorOf(sc.packed.Append(buf, mode)), fs.ErrInvalid, blamed)
	}
	assertEqual("after bad arguments", must(h5.Read[int32](sc.packed, h5.Collective())), slices.Repeat(sc.values(), c.Size()))
	try(sc.f.Close())
}

var goingWrongJob = registerJob("going wrong", func(c *comm.Comm, args []string) {
	disagreementSuite(c, siteOf(args[0], "posix"), 0)
	disagreementSuite(c, siteOf(args[0], args[1]), c.Size()-1)
	s := siteOf(args[0], args[1])
	if s.driver == "mpi-io" { // a hint sends every collective transfer through the library's collective calls
		s.storage = mpi.IO(map[string]string{"cb_nodes": "1"})
	}
	failingStorageSuite(c, s, s.driver == "posix")
})

func TestDisagreementsAndFailedWritesReachEveryRank(t *testing.T) {
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		patient(on).Run(t, 3, goingWrongJob, t.TempDir(), either(on.IsMPI(), "posix", "mpi-io"))
	}, append(slices.Clip(launchers), mpitest.Goroutines)...)
}
