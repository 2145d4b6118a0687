package encode

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestSnappyPagesDecodeAndStaySmall(t *testing.T) {
	random, quick := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 300 {
		// The integers lie close together or far apart, and have few values or many.
		page, step, values := make([]byte, random.IntN(20)), uint64(1)<<random.IntN(20), uint64(1)<<random.IntN(40)
		for range random.IntN(8000) {
			page = binary.LittleEndian.AppendUint64(page, 1<<50+random.Uint64N(values)*step)
		}
		block, _ := fastSnappy{}.Encode(nil, page)
		if got, err := s2.Decode(nil, block); err != nil || !bytes.Equal(got, page) {
			t.Fatalf("page %d decodes wrongly: %v", trial, err)
		}
		usual := s2.EncodeSnappy(nil, page)
		if len(block) > len(usual)*3/2 {
			t.Errorf("page %d takes %d bytes, and %d with the library", trial, len(block), len(usual))
		}
		if !bytes.Equal(block, usual) {
			quick++
		}
	}
	if quick < 30 {
		t.Errorf("only %d pages took the quick encoder", quick)
	}
}
