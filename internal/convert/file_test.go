package convert_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
)

func TestReferencesKeepWhatTheirKindCanHold(t *testing.T) {
	box := space.Box([]int{1, 2}, []int{3, 4})
	refs := []dtype.Ref{{}, {Addr: 96}, {Addr: 96, Region: &box}, {Addr: 96, Attr: "a"}, {Addr: 96, File: "other.h5"}}
	for stored, holds := range map[dtype.Type][]int{
		dtype.ObjectReference: {0, 1}, dtype.RegionReference: {0, 2}, dtype.AnyReference: {0, 1, 2, 3, 4},
	} {
		for i, ref := range refs {
			env := newEnv()
			data, err := encode(env, stored, []dtype.Ref{ref}, false)
			switch {
			case slices.Contains(holds, i):
				got := must(decode[dtype.Ref](env, stored, must(data, err), false))[0]
				if ref.Region != nil {
					wantEqual(t, got.Region.String(), box.String())
					got.Region = ref.Region
				}
				wantEqual(t, got, ref)
			case i == 1:
				env.Shape = func(int) ([]int, error) { return []int{5, 6}, nil }
				wantEqual(t, must(decode[dtype.Ref](env, stored, data, false))[0].Region.Len(), 30)
			default:
				wantError(t, err, errs.ErrRange, "needs dtype.")
			}
		}
	}
}

func TestTranscodeWidensAddressesAndMapsReferences(t *testing.T) {
	type record struct {
		Name string
		Refs []dtype.Ref
		N    int8
	}
	narrow := dtype.CompoundOf(
		member("Name", dtype.Text{Bytes: 12, Variable: true, Charset: dtype.UTF8}),
		member("Refs", &dtype.Sequence{Bytes: 12, Elem: dtype.Reference{Bytes: 4}}), member("N", dtype.Int8))
	wide := convert.Widen(narrow)
	if !dtype.Equal(wide, dtype.Of[record]()) || convert.Widen(wide) != wide {
		t.Fatalf("widened to %#v", wide)
	}
	from, to := &convert.Env{Heap: new(memoryHeap), Sizes: format.Sizes{Offset: 4, Length: 4}}, newEnv()
	src := append(must(encode(from, narrow, []record{{"", []dtype.Ref{{Addr: 96}, {}}, 7}}, false)), make([]byte, narrow.Size())...)
	dst := make([]byte, 2*wide.Size())
	err := convert.Transcode(wide, narrow, dst, src, 2, to, from, func(r dtype.Ref) (dtype.Ref, error) { return dtype.Ref{Addr: r.Addr + 1}, nil })
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, must(decode[record](to, wide, dst, false)), []record{{"", []dtype.Ref{{Addr: 97}, {}}, 7}, {Refs: []dtype.Ref{}}})
	wantEqual(t, dst[:16], heapID(0, heapAddr, 1))
	wantEqual(t, dst[wide.Size():], make([]byte, wide.Size()))
	wantError(t, convert.Transcode(dtype.Int8, dtype.Uint8, dst, src, 1, to, from, nil), nil, "cannot copy")
}

func TestEachHeapIDFindsAddressesInPlace(t *testing.T) {
	stored := dtype.CompoundOf(member("s", dtype.ArrayOf(dtype.String, 2)), member("q", dtype.Of[[]int8]()), member("r", dtype.AnyReference))
	data := must(encode(newEnv(), stored, []map[string]any{
		{"s": []string{"a", "b"}, "q": []int{1}, "r": dtype.Ref{Addr: 1 << 40}},
		{"s": []string{"c", "d"}, "q": []int{}, "r": dtype.Ref{Addr: 96, Attr: "a"}},
	}, false))
	for _, want := range []byte{0, 1} {
		found := map[int]dtype.Type{}
		err := convert.EachHeapID(stored, data, func(addr []byte, index int, elem dtype.Type) error {
			wantEqual(t, addr, []byte{want, heapAddr >> 8, 0, 0, 0, 0, 0, 0})
			addr[0], found[index] = 1, elem
			return nil
		})
		wantEqual(t, must(found, err), map[int]dtype.Type{1: nil, 2: nil, 3: dtype.Int8, 4: nil, 5: nil, 6: nil})
	}
}

func TestFlattenFindsShapeAndElements(t *testing.T) {
	for _, c := range []struct {
		value  any
		stored dtype.Type
		shape  []int
		want   any
	}{
		{3.5, nil, []int{}, []float64{3.5}},
		{&[2][1]string{{"a"}, {"b"}}, nil, []int{2, 1}, []string{"a", "b"}},
		{[][]int{{1, 2}, {3, 4}}, nil, []int{2, 2}, []int{1, 2, 3, 4}},
		{[2][][2]int{{{1, 2}}, {{3, 4}}}, nil, []int{2, 1, 2}, []int{1, 2, 3, 4}},
		{[][][3]int{}, nil, []int{0, 0, 3}, []int{}},
		{[][]int{{1}, {2, 3}}, dtype.Of[[]int8](), []int{2}, [][]int{{1}, {2, 3}}},
		{[][2]int{{1, 2}}, dtype.Of[[2]int](), []int{1}, [][2]int{{1, 2}}},
		{[]byte("ab"), dtype.String, []int{}, [][]byte{[]byte("ab")}},
	} {
		f := must(convert.Flatten(c.value, c.stored))
		wantEqual(t, f.Shape, c.shape)
		wantEqual(t, reflect.AppendSlice(reflect.MakeSlice(reflect.SliceOf(f.Elem), 0, 0), reflect.SliceAt(f.Elem, f.Ptr, f.Len)).Interface(), c.want)
	}
	type endless []endless
	for words, value := range map[string]any{"nil": (*int)(nil), "rectangular": [][]int{{}, {1}}, "nested more": endless{}} {
		_, err := convert.Flatten(value, nil)
		wantError(t, err, nil, words)
	}
}
