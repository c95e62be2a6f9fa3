package convert_test

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
)

func perElement(b *testing.B, n int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/elem")
}

func benchDecode[T any](stored dtype.Type, n int) func(*testing.B) {
	return func(b *testing.B) {
		p := must(convert.Decoder(stored, reflect.TypeFor[T](), false))
		src, dst := make([]byte, n*stored.Size()), make([]T, n)
		for i := 0; i < len(src); i += 4096 {
			src[i] = 0 // an untouched page is the same page of zeros
		}
		for b.Loop() {
			if err := p.Decode(nil, unsafe.Pointer(&dst[0]), src, n); err != nil {
				b.Fatal(err)
			}
		}
		perElement(b, n)
	}
}

func benchEncode[T any](stored dtype.Type, value T, n int) func(*testing.B) {
	return func(b *testing.B) {
		p := must(convert.Encoder(stored, reflect.TypeFor[T](), false))
		dst, src := make([]byte, n*stored.Size()), slices.Repeat([]T{value}, n)
		for b.Loop() {
			if err := p.Encode(nil, dst, unsafe.Pointer(&src[0]), n); err != nil {
				b.Fatal(err)
			}
		}
		perElement(b, n)
	}
}

func BenchmarkDecode(b *testing.B) {
	type record struct{ A, B, C, D, E, F, G, H, I float64 }
	b.Run("f64-f32", benchDecode[float32](dtype.Float64, 16<<20))
	b.Run("f64-f32-cached", benchDecode[float32](dtype.Float64, 32<<10))
	b.Run("copy-f64", benchDecode[float64](dtype.Float64, 16<<20))
	b.Run("f32-f64", benchDecode[float64](dtype.Float32, 8<<20))
	b.Run("i16be-f32", benchDecode[float32](dtype.WithOrder(dtype.Int16, dtype.BigEndian), 8<<20))
	b.Run("f64be-f64", benchDecode[float64](dtype.WithOrder(dtype.Float64, dtype.BigEndian), 8<<20))
	b.Run("i64-i32", benchDecode[int32](dtype.Int64, 1<<20))
	b.Run("f16-f32", benchDecode[float32](dtype.Float16, 1<<20))
	b.Run("x87-f64", benchDecode[float64](x87, 1<<20))
	b.Run("mixed-columns", benchDecode[struct {
		B, G float32
		I    float64
	}](dtype.Of[record](), 4<<20))
	b.Run("bool", benchDecode[bool](dtype.Bool, 1<<20))
	b.Run("columns", benchDecode[struct{ B, G float64 }](dtype.Of[record](), 4<<20))
}

func BenchmarkEncode(b *testing.B) {
	b.Run("f32-f16", benchEncode(dtype.Float16, float32(1.2345), 1<<20))
	b.Run("f64-x87", benchEncode(x87, 1.2345, 1<<20))
}

func BenchmarkStrings(b *testing.B) {
	const n = 1 << 20
	values, heap := make([]string, n), new(memoryHeap)
	for i := range values {
		values[i] = "item-" + strconv.Itoa(i)
	}
	stored := must(encode(&convert.Env{Heap: heap}, dtype.String, values, false))
	b.Run("decode", func(b *testing.B) {
		p := must(convert.Decoder(dtype.String, reflect.TypeFor[string](), false))
		for b.Loop() {
			if err := p.Decode(&convert.Env{Heap: heap}, unsafe.Pointer(&values[0]), stored, n); err != nil {
				b.Fatal(err)
			}
		}
		perElement(b, n)
	})
	b.Run("encode", func(b *testing.B) {
		p := must(convert.Encoder(dtype.String, reflect.TypeFor[string](), false))
		for b.Loop() {
			heap.data, heap.ends = heap.data[:0], heap.ends[:0]
			if err := p.Encode(&convert.Env{Heap: heap}, stored, unsafe.Pointer(&values[0]), n); err != nil {
				b.Fatal(err)
			}
		}
		perElement(b, n)
	})
}

func BenchmarkCachedPlan(b *testing.B) {
	for b.Loop() {
		must(convert.Decoder(dtype.Float32, reflect.TypeFor[float32](), false))
	}
}
