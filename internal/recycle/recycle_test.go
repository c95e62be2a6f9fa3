package recycle

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBuffersFitWhateverWasPutBefore(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		n := r.IntN(2 << r.IntN(17))
		b := Get(n)
		if len(b) != n || cap(b) > n+n/8 {
			t.Fatalf("for %d bytes: length %d, capacity %d", n, len(b), cap(b))
		}
		Put(b)
		Put(make([]byte, n))
	}
}

func TestGrowKeepsTheContents(t *testing.T) {
	var b, want []byte
	for i := range 200 {
		more := bytes.Repeat([]byte{byte(i)}, i*i/8)
		if b = Grow(b, len(more)); cap(b)-len(b) < len(more) {
			t.Fatalf("no room for %d more", len(more))
		}
		if b, want = append(b, more...), append(want, more...); !bytes.Equal(b, want) {
			t.Fatalf("changed at %d bytes", len(want))
		}
	}
}
