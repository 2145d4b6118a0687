package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type tree struct {
	Name     string
	Children []tree
	Next     *tree
	Index    map[string]*tree
}

type stamped struct {
	time.Time
	N int
}

type padded struct {
	A int8
	B int64
}

type everything struct {
	Flag    bool
	Small   int8
	Big     uint64
	Floats  []float32
	Rows    [][]float64
	Points  []struct{ X, Y int32 }
	Padded  []padded
	Fixed   [2]string
	Complex complex128
	Set     map[int]struct{}
	Nothing []struct{}
	Tree    tree
	When    stamped
	Address netip.Addr
}

func sample() everything {
	return everything{
		Flag: true, Small: -3, Big: math.MaxUint64, Floats: []float32{1, 2, 3},
		Rows: [][]float64{nil, {}, {1.5}}, Points: []struct{ X, Y int32 }{{1, -2}}, Padded: []padded{{1, 2}},
		Fixed: [2]string{"", "é\x00"}, Complex: 1 + 2i, Set: map[int]struct{}{1: {}, -7: {}, 300: {}, 4: {}},
		Nothing: make([]struct{}, 3),
		Tree:    tree{Children: []tree{{Name: "a", Index: map[string]*tree{}}}, Next: &tree{Index: map[string]*tree{"x": nil, "y": {}}}},
		When:    stamped{time.Unix(1e9, 5).UTC(), 7}, Address: netip.MustParseAddr("127.0.0.1"),
	}
}

func mustFor[T any](t testing.TB) *Codec[T] {
	t.Helper()
	c, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRoundTrip(t *testing.T) {
	c := mustFor[everything](t)
	got := sample() // decoding must overwrite all of it
	for _, want := range []everything{{}, sample()} {
		data := append(c.Append(nil, &want), "rest"...)
		for range 20 {
			if !bytes.HasPrefix(data, c.Append(nil, &want)) {
				t.Fatal("equal values gave different bytes")
			}
		}
		rest, err := c.Decode(data, &got)
		if err != nil || string(rest) != "rest" {
			t.Fatalf("rest %q, error %v", rest, err)
		}
		for cut := range len(data) - len(rest) {
			if _, err := c.Decode(data[:cut], new(everything)); err == nil {
				t.Fatalf("accepted the first %d bytes", cut)
			}
		}
		clear(data)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestFloatBitsSurvive(t *testing.T) {
	c := mustFor[float64](t)
	for _, bits := range []uint64{0x7FF0000000000123, 1 << 63} {
		want, got := math.Float64frombits(bits), 0.0
		if _, err := c.Decode(c.Append(nil, &want), &got); err != nil || math.Float64bits(got) != bits {
			t.Errorf("%x became %x, error %v", bits, math.Float64bits(got), err)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestRefusalNamesTheField(t *testing.T) {
	type inner struct{ hidden int }
	_ = inner{hidden: 1}
	for want, err := range map[string]error{
		".In[].hidden": errOf(For[struct{ In []inner }]()),
		".C":           errOf(For[struct{ C chan int }]()),
		".F[]":         errOf(For[struct{ F map[int]func() }]()),
		".Any":         errOf(For[*struct{ Any any }]()),
		".List":        errOf(KeyFor[struct{ List []int }](false)),
		".hidden":      errOf(KeyFor[inner](false)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v does not name %s", err, want)
		}
	}
}

func TestCycleIsRefused(t *testing.T) {
	loop := &tree{}
	loop.Next = loop
	defer func() {
		if got := recover(); got != any(errDeep) {
			t.Errorf("got %v", got)
		}
	}()
	mustFor[tree](t).Append(nil, loop)
}

func FuzzDecode(f *testing.F) {
	c, v := mustFor[everything](f), sample()
	k, _ := KeyFor[compound](true)
	f.Add(c.Append(nil, &v))
	f.Add(k.Append(nil, &compound{S: "a\x00"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = k.Decode(data, new(compound))
		var first, second everything
		if _, err := c.Decode(data, &first); err != nil {
			return
		}
		first.When = stamped{} // time reads zones that it cannot write
		encoded := c.Append(nil, &first)
		if _, err := c.Decode(encoded, &second); err != nil || !bytes.Equal(c.Append(nil, &second), encoded) {
			t.Fatalf("not stable: %v", err)
		}
	})
}

type compound struct {
	S string
	I int16
	F float32
	D float64
	T time.Time
	B []byte
}

func (a compound) compare(b compound) int {
	return cmp.Or(cmp.Compare(a.S, b.S), cmp.Compare(a.I, b.I), cmp.Compare(a.F, b.F), cmp.Compare(a.D, b.D), a.T.Compare(b.T), bytes.Compare(a.B, b.B))
}

func TestKeysSortAsValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "\x00", "\x00\x00", "\x00\xff", "a", "a\x00", "\xff"}
	floats := []float64{math.NaN(), math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 1e-40, math.Inf(1)}
	for _, delimited := range []bool{false, true} {
		k, err := KeyFor[compound](delimited)
		if err != nil {
			t.Fatal(err)
		}
		var a compound
		for range 20000 {
			b := a
			switch i := r.IntN(7); r.IntN(6) {
			case 0:
				b.S = texts[i]
			case 1:
				b.I = int16(i-3) * 200
			case 2:
				b.F = float32(floats[i])
			case 3:
				b.D = floats[i]
			case 4:
				b.T = time.Unix(int64(i-3), r.Int64N(2))
			default:
				b.B = []byte(texts[i])
			}
			if got := bytes.Compare(k.Append(nil, &a), k.Append(nil, &b)); got != a.compare(b) {
				t.Fatalf("%v against %v: %d", a, b, got)
			}
			if _, err := k.Decode(k.Append(nil, &b), &a); err != nil || a.compare(b) != 0 {
				t.Fatalf("%v became %v, error %v", b, a, err)
			}
		}
	}
}

func TestFootprint(t *testing.T) {
	type private struct {
		data []float64
		rows [][]float64
		self *private
		any  any
	}
	p := &private{data: make([]float64, 1<<17), any: map[string]string{"k": strings.Repeat("x", 1<<20)}}
	p.self, p.rows = p, [][]float64{p.data[:10], p.data[10:20]}
	if got := Footprint(p); got < 2<<20 || got > 2<<20+1024 {
		t.Errorf("got %d, want just over 2 MiB", got)
	}
}

func TestALongListIsSeldomCopied(t *testing.T) {
	c, err := For[[]string]()
	if err != nil {
		t.Fatal(err)
	}
	list := slices.Repeat([]string{strings.Repeat("x", 100)}, 20_000)
	if n := testing.AllocsPerRun(1, func() { c.Append(nil, &list) }); n > 20 {
		t.Errorf("the buffer grew %v times", n)
	}
}

func TestShortKeysAreTheirEncodings(t *testing.T) {
	type key struct {
		A string
		B int16
		C float32
		D string
	}
	type integers struct {
		A int32
		B int64
		C string
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string { return "abcdefghijkl\x00m"[random.IntN(4):][:random.IntN(11)] }
	checkShortKeys(t, func() key { return key{text(), int16(random.Uint32()), float32(random.NormFloat64()), text()} })
	checkShortKeys(t, func() integers { return integers{int32(random.Uint32()), int64(random.Uint64()), text()} })
}

func checkShortKeys[K any](t *testing.T, next func() K) {
	t.Helper()
	k, err := KeyFor[K](false)
	if err != nil {
		t.Fatal(err)
	}
	short := 0
	for range 2000 {
		v := next()
		if low, high, size, ok := k.Short(&v); ok {
			short++
			want := k.Append(nil, &v)
			got := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high)
			if size != len(want) || !bytes.Equal(got, append(want, make([]byte, 16-size)...)) {
				t.Fatalf("%+v: got %x of size %d, want %x", v, got, size, want)
			}
		}
	}
	if short < 500 {
		t.Errorf("only %d keys were short", short)
	}
}

// Stored jobs hold structs in this form, whichever way a field is handled.
func TestAStructIsItsFieldsInTurn(t *testing.T) {
	type row struct {
		A    int64
		B, C *int32
		D    *float64
		E    string
		F    bool
		G    int
	}
	c, err := For[row]()
	if err != nil {
		t.Fatal(err)
	}
	decoder := c.Decoder()
	for shift := range 64 {
		n := int64(math.MinInt64+12345) >> shift
		v := row{n, new(int32(n)), nil, new(1.5), strings.Repeat("x", 3*shift), true, int(-n)}
		want := appendVarint(append(appendVarint(nil, n), 5), int64(*v.B))
		want = binary.LittleEndian.AppendUint64(append(want, 1, 5), math.Float64bits(1.5))
		want = appendVarint(append(putSized(want, v.E), 1), -n)
		if got := c.Append(make([]byte, 0, shift), &v); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
		var back row
		if rest, err := decoder.Decode(want, &back); err != nil || len(rest) > 0 || !reflect.DeepEqual(back, v) {
			t.Fatalf("got %+v, %v, want %+v", back, err, v)
		}
		for size := range len(want) {
			if _, err := decoder.Decode(want[:size], &back); err == nil {
				t.Fatalf("%d of %d bytes were decoded", size, len(want))
			}
		}
	}
}
