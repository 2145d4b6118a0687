package codec

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestVarintsAreThoseOfEncodingBinary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		x := int64(r.Uint64()) >> r.IntN(64)
		data := appendVarint(make([]byte, 0, r.IntN(16)), x)
		if want := binary.AppendVarint(nil, x); !bytes.Equal(data, want) {
			t.Fatalf("%d is %x, want %x", x, data, want)
		}
		data = binary.LittleEndian.AppendUint64(data, r.Uint64())[r.IntN(2):]
		data = data[:r.IntN(len(data)+1)]
		want, wantSize := binary.Varint(data)
		if got, size := varint(data); got != want || size != wantSize {
			t.Fatalf("%x gives %d of %d bytes, want %d of %d", data, got, size, want, wantSize)
		}
	}
}
