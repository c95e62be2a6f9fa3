package filter

import (
	"bytes"
	"compress/bzip2"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/h5/h5/internal/peer"
)

func TestBzip2MatchesTheStandardLibraryAndSurvivesDamage(t *testing.T) {
	printed := peer.Current(t).Run(t, `
import bz2, random
r = random.Random(1)
samples = [b"", b"a", b"aaaa", b"aaaab" * 9, b"ab" * 999, bytes(300_000), r.randbytes(250_000)]
samples += [b"".join(bytes([r.randrange(k)]) * r.choice((1, 3, 4, 5, 255, 259, 260)) for _ in range(99)) for k in (2, 9, 256)]
samples += [bytes(min(int(r.expovariate(k)), 255) for _ in range(120_000)) for k in (0.03, 0.7)]
for sample in samples:
    print(bz2.compress(sample, 1).hex())
`)
	random := rand.New(rand.NewPCG(1, 1))
	var d bzip2Decoder
	for i, line := range strings.Fields(string(printed)) {
		stream, _ := hex.DecodeString(line)
		want, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(stream)))
		if err != nil {
			t.Fatal(err)
		}
		room := make([]byte, len(want))
		if got, err := d.decode(room, stream); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("stream %d: %d bytes of %d, %v", i, len(got), len(want), err)
		}
		if _, err := d.decode(room[:max(len(want)-1, 0)], stream); err == nil && len(want) > 0 {
			t.Errorf("stream %d fits in too little room", i)
		}
		for range min(2000, 1+4_000_000/(len(want)+1)) {
			damaged := bytes.Clone(stream)
			damaged[random.IntN(min(len(stream), 20<<random.IntN(12)))] ^= byte(1 + random.IntN(255))
			if random.IntN(8) == 0 {
				damaged = damaged[:random.IntN(len(damaged))]
			}
			if got, err := d.decode(room, damaged); err == nil && !bytes.Equal(got, want) {
				t.Fatalf("stream %d: damage went unnoticed", i)
			}
		}
	}
}
