package input

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

// integerPages returns plain pages of the usual kinds of integers.
func integerPages(count int) map[string][]byte {
	random, pages, clock := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}, uint64(1_800_000_000_000_000)
	for i := range uint64(count) {
		clock += random.Uint64N(1 << 20)
		for name, n := range map[string]uint64{"ids": 1e6 + i, "times": clock, "amounts": random.Uint64N(1e5)} {
			pages[name] = binary.LittleEndian.AppendUint64(pages[name], n)
		}
	}
	return pages
}

func TestRisingIntegersNeedNoGeneralDecoder(t *testing.T) {
	pages := integerPages(20_000)
	for _, name := range []string{"ids", "times"} {
		page := pages[name]
		out := make([]byte, len(page))
		if ok := unsnapIntegers(out, s2.EncodeSnappy(nil, page)); !ok || !bytes.Equal(out, page) {
			t.Errorf("%s: taken: %t, right: %t", name, ok, bytes.Equal(out, page))
		}
	}
}

// checkSnappy checks that whatever is not left to the library comes out as the library has it.
func checkSnappy(t *testing.T, block []byte) {
	t.Helper()
	size, err := s2.DecodedLen(block)
	if err != nil || size > 1<<16 {
		return
	}
	room := make([]byte, size+16)
	if unsnapIntegers(room[8:8+size], block) {
		if want, err := s2.Decode(nil, block); err != nil || !bytes.Equal(room[8:8+size], want) {
			t.Fatalf("%x gave %x, and the library gives %x, %v", block, room[8:8+size], want, err)
		}
	}
	if binary.LittleEndian.Uint64(room)|binary.LittleEndian.Uint64(room[8+size:]) != 0 {
		t.Fatalf("%x wrote outside the page", block)
	}
}

func TestDamagedSnappyAgreesWithTheLibrary(t *testing.T) {
	for _, page := range integerPages(100) {
		random := rand.New(rand.NewPCG(3, 4))
		for range 5000 {
			levels := make([]byte, random.IntN(100))
			block := s2.EncodeSnappy(nil, append(levels, page[random.IntN(len(page)):]...))
			checkSnappy(t, block)
			checkSnappy(t, block[:random.IntN(len(block))])
			block[random.IntN(len(block))] = byte(random.Uint32())
			checkSnappy(t, block)
		}
	}
}

func FuzzSnappyIntegers(f *testing.F) {
	for _, page := range integerPages(100) {
		f.Add(s2.EncodeSnappy(nil, page))
	}
	f.Fuzz(checkSnappy)
}
