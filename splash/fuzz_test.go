package splash_test

import (
	"encoding/binary"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/splash"
	"github.com/h5/h5/vfs"
)

// FuzzAttributes gives a dataset of 12 elements any header, domain and index. A query must fail, or
// return nothing but the dataset's elements.
func FuzzAttributes(f *testing.F) {
	words := func(values ...int64) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }
	sound := words(1, 1, 1, 0, 0, 0, 12, 1, 1, 2, 0, 0, 12, 1, 1)
	f.Add(int32(splash.Grid), sound, []byte{})
	f.Add(int32(splash.Poly), sound, words(2, 0, 0, 4, 1, 1, 5, 6, 0, 0, 8, 1, 1, 7))
	f.Add(int32(splash.Poly), sound, words(2, 0, 0, 4, 1, 1, -5, 6, 0, 0, 8, 1, 1, 17))
	f.Add(int32(splash.Grid), words(1<<31, 1<<40, 1, 1<<62, 0, 0, 1<<62, 1<<62, 4), words(1))
	f.Add(int32(3), words(2, 1, 1, -1, 0, 0, 12, 1, 1), []byte{})
	f.Fuzz(func(t *testing.T, class int32, triples, index []byte) {
		opts := splash.Options{File: []h5.FileOption{h5.Storage(vfs.Memory())}}
		const name = "f_0_0_0.h5"
		file := must(h5.Create(name, opts.File...))
		d, header := must(file.WriteDataset("data/0/x", count[int32](1, 12))), must(file.CreateGroup("header"))
		try(d.SetAttr("_class", class))
		for i, attr := range []string{"mpi_size", "_start", "_size", "_global_start", "_global_size"} {
			if len(triples) >= 24*(i+1) {
				owner := []h5.Object{header, d}[min(i, 1)]
				try(owner.SetAttr(attr, h5.Value{Data: dtype.Raw(triples[24*i:][:24]), Type: dtype.Of[splash.Dim](), Shape: []int{}}))
			}
		}
		if len(index) >= 8 {
			try(d.SetAttr(domain.IndexAttr, h5.Value{Data: dtype.Raw(index[:len(index)&^7]), Type: dtype.Int64}))
		}
		try(file.Close())

		collectors := []*splash.Collector{must(splash.OpenParallel(nil, name, splash.ModeRead, opts))}
		if merged, err := splash.OpenMerged(nil, "f", opts); err == nil {
			collectors = append(collectors, merged)
		}
		for _, c := range collectors {
			if global, err := c.GlobalDomain(0, "x"); err == nil {
				try(global.Check())
			}
			if answer, err := splash.ReadDomain[int32](c, 0, "x", domain.Line(0, 12)); err == nil {
				for i := range answer.Len() {
					if element := must(answer.Element(i)); i >= 12 || element < 0 || element > 12 {
						t.Fatalf("element %d is %d", i, element)
					}
				}
			}
			try(c.Close())
		}
	})
}
