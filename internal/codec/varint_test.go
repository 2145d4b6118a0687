package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func TestVarintsKeepTheirForm(t *testing.T) {
	for x, want := range map[uint64]string{0: "01", 127: "ff", 128: "0202", 1<<56 - 1: "80ffffffffffffff", math.MaxUint64: "00ffffffffffffffff"} {
		if got := fmt.Sprintf("%x", appendUvarint(nil, x)); got != want {
			t.Errorf("%d is %s, want %s", x, got, want)
		}
	}
}

func TestVarintsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		x := int64(r.Uint64()) >> r.IntN(64)
		data := appendVarint(make([]byte, 0, r.IntN(16)), x)
		wantSize := min(len(binary.AppendVarint(nil, x)), 9)
		data = binary.LittleEndian.AppendUint64(data, r.Uint64())
		end := r.IntN(len(data) + 1)
		if end < wantSize {
			x, wantSize = 0, 0
		}
		if got, size := varint(data[: end : end+r.IntN(len(data)-end+1)]); got != x || size != wantSize {
			t.Fatalf("%x gives %d of %d bytes, want %d of %d", data[:end], got, size, x, wantSize)
		}
	}
}
