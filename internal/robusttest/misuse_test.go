package robusttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

type (
	recursive struct{ Next []recursive }
	hidden    struct{ _ int }
)

// unstorable are Go values that have no form in a file.
var unstorable = []any{
	nil, func() {}, make(chan int), []func(){nil}, map[int]int{1: 1}, (*int)(nil), []*int{nil}, []any{nil},
	recursive{}, hidden{}, struct{}{}, []struct{}{{}}, h5.Value{}, h5.Value{Data: 1, Shape: []int{-1}}, dtype.Raw{1},
	h5.Value{Data: 1, Type: (*dtype.Compound)(nil)}, h5.Value{Data: "x", Type: dtype.Int8},
}

func sample() []byte {
	return image(func(f *h5.File) {
		must(f.WriteDataset("g/d", ramp(0, 4), h5.MaxShape(h5.Unlimited), h5.Chunks(2)))
		must(f.CommitType("g/t", dtype.Int32))
		for o, err := range f.Walk() {
			try(err)
			try(o.SetAttr("a", 1))
		}
	})
}

// handles returns one of each thing that has methods.
func handles(f *h5.File) []any {
	d := must(f.OpenDataset("g/d"))
	return []any{must(f.OpenGroup("g")), d, must(f.OpenObject("g/t")), must(d.Attr("a")), f}
}

var noHandles = []any{
	(*h5.Group)(nil), (*h5.Dataset)(nil), (*h5.Datatype)(nil), (*h5.File)(nil),
	new(h5.Group), new(h5.Dataset), new(h5.Datatype), new(h5.File), &h5.File{Group: new(h5.Group)}, h5.Attribute{},
}

var badSelection = space.Box([]int{-1}, []int{1, 2})

// arguments are what each method is offered, wherever their types fit.
var arguments = slices.Concat(unstorable[1:], noHandles, []any{
	"", ".", "/", "a", "d", "g/d", "new", "a\x00b", strings.Repeat("long", 1<<15), -1, 0, 1, 2, math.MaxInt, math.MinInt,
	[]int{}, []int{0}, []int{2}, []int{-1}, []int{1, 1}, []int{math.MaxInt}, make([]int, 40), []byte{1}, uint32(math.MaxUint32),
	ramp(0, 4), []string{"x"}, new(int), new([]int), [][]int{{1}, {}}, [][0]int{{}}, h5.Order(9),
	dtype.Int32, dtype.String, dtype.Integer{}, dtype.FixedString(-1), (*dtype.Array)(nil), &dtype.Array{}, &dtype.Compound{},
	dtype.Ref{Addr: 1}, dtype.Ref{Addr: math.MaxInt}, dtype.Ref{Addr: 1, File: "none"}, []h5.Transfer{{}},
	h5.At(badSelection), h5.At(space.Selection{}), h5.At(space.Points(1, []int{math.MaxInt})), h5.Memory(nil, space.None()),
	h5.Memory([]int{-2, -2}, space.All([]int{2, 2})), h5.Explain(nil), h5.Context(nil), h5.TwoPhase(-1), h5.Collective(), //nolint:staticcheck // on purpose
	h5.Chunks(0), h5.Chunks(-1), h5.Chunks(1, 1, 1), h5.Chunks(math.MaxInt), h5.MaxShape(-5), h5.MaxShape(), h5.Fill("x"), h5.Fill(func() {}),
	h5.Filters(filter.Filter{}), h5.Filters(filter.Gzip(99)), h5.Compact(), h5.Null(), h5.Sparse(), h5.Committed(nil),
	h5.Committed(new(h5.Datatype)), h5.Virtual(), h5.Virtual(h5.Source{}), h5.Virtual(h5.Source{Dataset: "d", To: badSelection}),
	h5.CopyOnly(nil), h5.CopyLayout(nil), h5.CopyProgress(nil), h5.Salvage(nil), h5.CopyContext(nil), //nolint:staticcheck // on purpose
	h5.CopyLayout(func(p *h5.CopyPlan) { p.Layout, p.Chunks = "chunked", []int{0, -1} }),
})

// pick returns the zero value of t, or one of the pool that fits it.
func pick(r *rand.Rand, t reflect.Type, pool []any) reflect.Value {
	fit := []reflect.Value{reflect.Zero(t)}
	for _, value := range pool {
		if reflect.TypeOf(value).AssignableTo(t) {
			fit = append(fit, reflect.ValueOf(value))
		}
	}
	return fit[r.IntN(len(fit))]
}

// call calls a function with random arguments, and runs any iterator that it returns. It fails the
// test on a panic.
func call(t *testing.T, r *rand.Rand, name string, fn reflect.Value, pool []any) (canFail bool, err error) {
	var args []reflect.Value
	for i, kind := 0, fn.Type(); i < kind.NumIn(); i++ {
		if !kind.IsVariadic() || i < kind.NumIn()-1 {
			args = append(args, pick(r, kind.In(i), pool))
			continue
		}
		for range r.IntN(3) {
			args = append(args, pick(r, kind.In(i).Elem(), pool))
		}
	}
	defer func() {
		if p := recover(); p != nil {
			t.Fatalf("%s%.300s: %v\n%s", name, fmt.Sprint(args), p, debug.Stack())
		}
	}()
	note := func(values []reflect.Value) {
		if n := len(values); n > 0 && values[n-1].Type() == reflect.TypeFor[error]() {
			found, _ := values[n-1].Interface().(error)
			canFail, err = true, errors.Join(err, found)
		}
	}
	results := fn.Call(args)
	if note(results); len(results) == 1 && results[0].Kind() == reflect.Func {
		left := 100
		results[0].Call([]reflect.Value{reflect.MakeFunc(results[0].Type().In(0), func(values []reflect.Value) []reflect.Value {
			note(values)
			left--
			return []reflect.Value{reflect.ValueOf(left > 0)}
		})})
	}
	return canFail, err
}

// callables returns every exported method of a handle, and the functions that take it.
func callables(handle any) (names []string, fns []reflect.Value) {
	add := func(name string, fn any) {
		names, fns = append(names, fmt.Sprintf("%T.%s", handle, name)), append(fns, reflect.ValueOf(fn))
	}
	for method, fn := range reflect.ValueOf(handle).Methods() {
		add(method.Name, fn.Interface())
	}
	if o, ok := handle.(h5.Object); ok {
		add("ReadAttr", func(name string) error { return second(h5.ReadAttr[int](o, name)) })
		add("ReadAttr[chan]", func(name string) error { return second(h5.ReadAttr[[]chan int](o, name)) })
		add("ReadAttr[empty]", func(name string) error { return second(h5.ReadAttr[[][0]int](o, name)) })
	}
	if d, ok := handle.(*h5.Dataset); ok {
		add("Read", func(opts ...h5.TransferOption) error { return second(h5.Read[int32](d, opts...)) })
		add("Read[empty]", func(opts ...h5.TransferOption) error { return second(h5.Read[[0]int](d, opts...)) })
		add("Blocks", func(opts ...h5.TransferOption) func(func(h5.Block[int32], error) bool) {
			return h5.Blocks[int32](d, opts...)
		})
	}
	return names, fns
}

func TestEveryMethodFailsOnAHandleThatIsNilClosedOrRemoved(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	all := func(t *testing.T, handles []any, kinds ...error) {
		for _, handle := range handles {
			names, fns := callables(handle)
			for i := range 10 * len(fns) {
				name := names[i/10]
				canFail, err := call(t, r, name, fns[i/10], arguments)
				absent := strings.HasSuffix(name, ".Exists") && kinds[0] == fs.ErrNotExist //nolint:errorlint // not a result
				if canFail && !absent && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
					t.Errorf("%s: got error %.200v, want one of %v", name, err, kinds)
				}
			}
		}
	}
	run(t, "nil and zero", func(t *testing.T) { all(t, noHandles, fs.ErrInvalid) })
	run(t, "closed", func(t *testing.T) {
		f := openImage(sample(), h5.ReadWrite())
		stale := handles(f)
		try(f.Close())
		all(t, stale, fs.ErrClosed, fs.ErrInvalid, h5.ErrRange, h5.ErrLimit)
	})
	run(t, "removed", func(t *testing.T) {
		f := openImage(sample(), h5.ReadWrite())
		stale := handles(f)[:4]
		try(f.Remove("g"))
		all(t, stale, fs.ErrNotExist, fs.ErrInvalid, h5.ErrRange, h5.ErrLimit)
		try(f.Flush())
		must(f.WriteDataset("other", ramp(0, 4)))
		all(t, stale, fs.ErrNotExist, fs.ErrInvalid, h5.ErrRange, h5.ErrLimit)
	})
}

func TestBadArgumentsLeaveTheFileSound(t *testing.T) {
	data := sample()
	for name, mode := range map[string]h5.FileOption{"read-only": nil, "read-write": h5.ReadWrite()} {
		run(t, name, func(t *testing.T) {
			for seed := range 100 {
				r, disk := rand.New(rand.NewPCG(uint64(seed), 2)), vfs.Memory()
				disk.WriteFile("f", data)
				f := must(h5.Open("f", h5.Storage(disk), mode, small))
				live := handles(f)
				pool := slices.Concat(arguments, live, live)
				for _, handle := range live {
					names, fns := callables(handle)
					for _, i := range r.Perm(len(fns)) {
						if !strings.HasSuffix(names[i], ".Close") && !strings.HasSuffix(names[i], ".Abort") {
							_, _ = call(t, r, names[i], fns[i], pool) // it may well be valid
						}
					}
				}
				try(f.Close())
				for err := range must(h5.Open("f", h5.Storage(disk))).Check() {
					assert(!errors.Is(err, h5.ErrCorrupt), "seed %d: %v", seed, err)
				}
				assert(mode != nil || bytes.Equal(must(disk.ReadFile("f")), data), "seed %d changed a read-only file", seed)
			}
		})
	}
}

func TestMisuseSaysWhatIsWrong(t *testing.T) {
	run(t, "unstorable values", func(t *testing.T) {
		f := openImage(sample(), h5.ReadWrite())
		d := must(f.OpenDataset("g/d"))
		for _, value := range unstorable {
			if f.SetAttr("a", value) == nil || second(f.WriteDataset("x", value)) == nil || d.Write(value) == nil {
				t.Errorf("%#v was stored", value)
			}
		}
		assert(!must(f.Exists("x")), "a failed call left a dataset")
		holds(f, "g/d", ramp(0, 4))
	})
	run(t, "read-only", func(*testing.T) {
		f := openImage(sample())
		d := must(f.OpenDataset("g/d"))
		for _, err := range []error{
			d.Write(ramp(0, 4)), second(d.Append(ramp(0, 1))), d.Resize(1), d.WriteChunk([]int{0}, make([]byte, 8), 0),
			d.SetAttr("a", 2), d.RemoveAttr("a"), d.MakeScale("x"), d.SetLabel(0, "x"), f.WriteAll(nil),
			second(f.CreateGroup("x")), second(f.RequireGroup("x")), second(f.WriteDataset("x", 1)), second(f.CommitType("x", dtype.Int8)),
			f.Remove("g"), f.Rename("g", "x"), f.Symlink("g", "x"), f.LinkObject(d, "x"), f.LinkExternal("a", "b", "x"), f.Copy(d, "x"),
		} {
			refused(err, fs.ErrPermission, "h5.ReadWrite")
		}
	})
	run(t, "options", func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 3))
		pool := []any{
			h5.Parallel(nil), h5.Align(-1), h5.Align(3), h5.MaxWriters(-1), h5.UserBlock(nil), h5.Truncated(), h5.ReadWrite(),
			h5.AllowOutside(), h5.AllowOutside(""), h5.WithLimits(h5.Limits{}), "", "f", -1, 1, []int{3}, []int{0, 0}, []int{-1}, []int{math.MaxInt, 9},
		}
		for range 300 {
			_, _ = call(t, r, "Boxes", reflect.ValueOf(h5.Boxes), pool)
			_, _ = call(t, r, "Create", reflect.ValueOf(func(path string, opts ...h5.FileOption) {
				if f, err := h5.Create(path, append(opts, h5.Storage(vfs.Memory()))...); err == nil {
					must(f.WriteDataset("d", ramp(0, 9), h5.Chunks(2)))
					try(f.Close())
				}
			}), pool)
		}
		refused(second(h5.NewReader(nil, 1)), fs.ErrInvalid)
		refused(second(h5.ReadAttr[int](nil, "a")), fs.ErrInvalid)
	})
	run(t, "cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		f := openImage(sample(), h5.ReadWrite())
		d := must(f.WriteDataset("large", ramp(0, 1<<20), h5.Chunks(1<<12), h5.MaxShape(h5.Unlimited)))
		refused(f.Copy(d, "copy", h5.CopyContext(ctx), h5.CopyProgress(func(int) { cancel() })), context.Canceled)
		for _, mode := range []h5.TransferOption{{}, h5.Collective(), h5.TwoPhase(1)} {
			refused(d.Write(ramp(1, 1<<20), h5.Context(ctx), mode), context.Canceled)
			refused(second(h5.Read[int32](d, h5.Context(ctx), mode)), context.Canceled)
			refused(second(d.Append(ramp(0, 1), h5.Context(ctx), mode)), context.Canceled)
		}
		refused(errors.Join(slices.Collect(f.CheckContext(ctx, nil))...), context.Canceled)
		assert(!must(f.Exists("copy")), "a cancelled copy left a link")
		holds(f, "large", ramp(0, 1<<20))
		try(f.Close())
	})
}
