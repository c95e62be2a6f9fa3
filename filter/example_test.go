package filter_test

import (
	"fmt"
	"io"
	"log"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
)

func ExampleBind() {
	chunk := filter.Chunk{Type: dtype.Float32, Shape: []int{64, 64}}
	filters, err := filter.Bind([]filter.Filter{filter.Fletcher32(), filter.Gzip(4), filter.Shuffle()}, chunk)
	fmt.Println(filters, err)
	// Output: [shuffle gzip:4 fletcher32] <nil>
}

func ExampleParse() {
	fmt.Println(filter.Parse("blosc:zstd"))
	// Output: blosc:zstd:5:byte <nil>
}

// delta stores each byte as its difference from the one before.
type delta struct{}

func (delta) Encode(dst, src []byte, _ []uint32) ([]byte, error) {
	var last byte
	for _, b := range src {
		dst, last = append(dst, b-last), b
	}
	return dst, nil
}

func (delta) Decode(dst, src []byte, _ []uint32) (int, error) {
	if len(src) > len(dst) {
		return 0, io.ErrShortBuffer
	}
	var sum byte
	for i, b := range src {
		sum += b
		dst[i] = sum
	}
	return len(src), nil
}

func ExampleRegister() {
	filter.Register(256, "delta", delta{}) // 256 to 511 are set aside for testing

	pipeline := filter.NewPipeline([]filter.Filter{{ID: 256}}, filter.Chunk{Type: dtype.Uint8, Shape: []int{4}})
	var scratch filter.Scratch
	stored, mask, err := pipeline.Encode(nil, []byte{10, 11, 12, 14}, &scratch)
	if err != nil {
		log.Fatal(err)
	}
	raw := make([]byte, 4)
	err = pipeline.Decode(raw, stored, mask, &scratch)
	fmt.Printf("%d %d %v\n", stored, raw, err)
	// Output: [10 1 1 2] [10 11 12 14] <nil>
}
