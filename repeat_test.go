package h5_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"sync"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// someValue returns one of many values whose Go types, lengths and stored types recur, and what reading it gives.
func someValue(r *rand.Rand) (value, want any) {
	x, n := r.IntN(100), 1+r.IntN(5)
	row := make([]int64, n)
	row[n-1] = int64(x)
	switch r.IntN(8) {
	case 0:
		return x, int64(x)
	case 1:
		return h5.Value{Data: x, Type: dtype.Float32}, float32(x)
	case 2:
		return fmt.Sprint(x), fmt.Sprint(x)
	case 3:
		return h5.Value{Data: fmt.Sprint(x), Type: dtype.FixedString(1 + n)}, fmt.Sprint(x)
	case 4:
		return [][]int64{row, row}, append(row, row...)
	case 5:
		return h5.Value{Data: row, Shape: []int{1, n}}, row
	case 6:
		return &row, row
	}
	return row, row
}

func TestValuesThatRecurAreEachStoredAsGiven(t *testing.T) {
	const objects = 600
	path, r := filepath.Join(t.TempDir(), "f.h5"), rand.New(rand.NewPCG(1, 2))
	f, wants, handles := must(h5.Create(path)), map[string]any{}, []*h5.Dataset{}
	for i := range objects {
		value, want := someValue(r)
		d := must(f.WriteDataset(fmt.Sprintf("g%d/d%03d", i%7, i), value))
		try(d.SetAttr("a", value))
		wants[d.Path()], handles = want, append(handles, d)
		if err := d.SetAttr("b", h5.Value{Data: 300, Type: dtype.Int8}); !errors.Is(err, h5.ErrRange) {
			t.Fatal(err)
		}
	}
	verify := func(d *h5.Dataset) {
		want := reflect.ValueOf(wants[d.Path()])
		if got := must(h5.ReadAttr[any](d, "a")); !reflect.DeepEqual(got, want.Interface()) {
			t.Fatalf("%s@a is %#v, want %#v", d.Path(), got, want)
		}
		if want.Kind() != reflect.Slice {
			want = reflect.Append(reflect.Zero(reflect.SliceOf(want.Type())), want)
		}
		got := reflect.MakeSlice(want.Type(), d.Len(), d.Len()).Interface()
		if try(d.Read(got)); !reflect.DeepEqual(got, want.Interface()) {
			t.Fatalf("%s is %#v, want %#v", d.Path(), got, want)
		}
	}
	for i, d := range handles {
		if verify(d); i%3 == 0 && d.Type() == dtype.String {
			try(d.Write([]string{"other"}))
			try(d.SetAttr("a", "other"))
			wants[d.Path()] = "other"
		}
	}
	try(f.Close())
	f = must(h5.Open(path))
	defer func(f *h5.File) { try(f.Close()) }(f)
	for err := range f.Check() {
		t.Error(err)
	}
	last, met := "", 0
	for o, err := range f.Walk() {
		if try(err); o.Path() <= last {
			t.Fatalf("%s follows %s", o.Path(), last)
		}
		if d, ok := o.(*h5.Dataset); ok {
			verify(d)
			met++
		}
		last = o.Path()
	}
	if met != objects {
		t.Errorf("the walk met %d datasets", met)
	}
}

func TestGoroutinesMakeAndWalkManySmallDatasets(t *testing.T) {
	const workers, each = 4, 150
	path := filepath.Join(t.TempDir(), "f.h5")
	f := must(h5.Create(path))
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			var made []*h5.Dataset
			for i := range each {
				made = append(made, must(f.WriteDataset(fmt.Sprint(w, "/", i), []int{i})))
				try(made[i].SetAttr("i", i))
				try(made[i/2].SetAttr("later", i))
				assertEqual("an earlier one", must(h5.Read[int](made[i/3])), []int{must(h5.ReadAttr[int](made[i/3], "i"))})
			}
		})
	}
	wg.Wait()
	try(f.Close())
	f = must(h5.Open(path))
	for w := range workers {
		wg.Go(func() {
			met := 0
			for o, err := range f.Walk() {
				if d, ok := must(o, err).(*h5.Dataset); ok {
					assertEqual(d.Path(), must(h5.Read[int](d)), []int{must(h5.ReadAttr[int](d, "i"))})
					if met++; met == each {
						try(f.Refresh())
					} else if met == each+(w+1)*each*3/workers {
						return
					}
				}
			}
			t.Errorf("the walk ended after %d datasets", met)
		})
	}
	wg.Wait()
	try(f.Close())
}
