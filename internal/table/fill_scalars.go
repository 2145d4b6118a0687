package table

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/google/uuid"
)

// fillScalars stores strings, numbers, booleans and times. Columns that have the field's type go by plain loops.
func (f *Filler) fillScalars(c *Column, to slots, bad Bad) {
	switch kind := to.typ.Kind(); {
	case kind == reflect.String && c.Interned:
		scatter(c.Texts, to)
	case kind == reflect.String && c.spelled() && len(c.Null) == 0 && !c.Constant:
		f.fillTexts(c, to, bad)
	case kind == reflect.String:
		convert(c, to, bad, func(i int) (string, error) { return f.ownText(c, i) })
	case kind == reflect.Bool:
		convert(c, to, bad, c.Bool)
	case kind == reflect.Struct && c.Kind == Timestamp && c.Unit == time.Microsecond && len(c.Null)+len(c.Texts) == 0:
		for i, n := range c.Ints {
			*(*time.Time)(to.at(i)) = time.UnixMicro(n).UTC()
		}
	case kind == reflect.Struct:
		convert(c, to, bad, c.Time)
	case kind == reflect.Float64:
		c.floats(to, bad)
	case kind == reflect.Float32 && c.Kind == Float32:
		scatter(c.Float32s, to)
	case kind == reflect.Float32:
		convert(c, to, bad, c.float32)
	case kind >= reflect.Uint && to.typ.Size() == 8 && to.declared.Kind < Decimal: // no tag gives it a unit
		convert(c, to, bad, c.Uint)
	case kind >= reflect.Uint:
		f.fillIntegers(c, to, 0, 1<<min(to.typ.Bits(), 63)-1, bad)
	default:
		f.fillIntegers(c, to, -1<<(to.typ.Bits()-1), 1<<(to.typ.Bits()-1)-1, bad)
	}
}

func scatter[T any](values []T, to slots) {
	base, stride := to.base, to.stride
	for i := range values {
		*(*T)(unsafe.Add(base, uintptr(i)*stride)) = values[i]
	}
}

func convert[T any](c *Column, to slots, bad Bad, get func(int) (T, error)) {
	if c.Constant && len(c.Null) == 0 && c.Len > 0 {
		if value, err := get(0); err == nil {
			for i := range c.Len {
				*(*T)(to.at(i)) = value
			}
			return
		}
	}
	for i := range c.Len {
		if c.IsNull(i) {
			continue
		}
		value, err := get(i)
		*(*T)(to.at(i)) = value
		if err != nil {
			bad(i, err)
		}
	}
}

// Floats stores the rows of a column in out, each stride elements past the last. Nulls are zeros.
func (c *Column) Floats(out []float64, stride int, bad Bad) {
	if c.Len > 0 {
		c.floats(slots{base: unsafe.Pointer(&out[:(c.Len-1)*stride+1][0]), stride: uintptr(8 * stride)}, bad)
	}
}

func (c *Column) floats(to slots, bad Bad) {
	switch {
	case c.Kind == Float64:
		scatter(c.Float64s, to)
	case c.Kind == Float32:
		for i, x := range c.Float32s {
			*(*float64)(to.at(i)) = float64(x)
		}
	case c.Kind == Int, c.Kind == Decimal && c.dividesExactly() && (c.Precision <= 15 || !slices.ContainsFunc(c.Ints, isLarge)):
		base, stride, unit := to.base, to.stride, exactTens[c.Scale]
		for i, n := range c.Ints {
			*(*float64)(unsafe.Add(base, uintptr(i)*stride)) = float64(n) / unit
		}
	default:
		convert(c, to, bad, c.Float)
	}
}

func (c *Column) float32(i int) (float32, error) {
	x, err := c.Float(i)
	if math.Float64bits(x)<<36 == 0 && float64(float32(x)) != x && c.Kind != Float64 { // halfway between two, perhaps only by rounding
		if nearest, err := strconv.ParseFloat(strings.Replace(c.Style.plain(c.Text(i)), ",", ".", 1), 32); err == nil {
			x = nearest
		}
	}
	if math.IsInf(float64(float32(x)), 0) && !math.IsInf(x, 0) {
		err = c.misfit(i, "a number that fits float32")
	}
	return float32(x), err
}

// knownText is a string that a cell of up to eight bytes has given.
type knownText struct {
	word uint64
	size int
	kind Kind
	text string
}

// fillTexts lets short cells that repeat, as codes and categories do, share one string.
func (f *Filler) fillTexts(c *Column, to slots, bad Bad) {
	for i, cell := range c.Texts {
		word := shortWord(cell)
		known := &f.known[word*0x9E3779B97F4A7C15>>56]
		if len(cell) > 8 || known.word != word || known.size != len(cell) || known.kind != c.Kind {
			text, err := f.ownText(c, i)
			if err != nil {
				bad(i, err)
				continue
			}
			*known = knownText{word, len(cell), c.Kind, text}
		}
		*(*string)(to.at(i)) = known.text
	}
}

// ownText copies short strings into shared chunks, which saves an allocation
// for each, while a string that is kept holds little else in memory.
func (f *Filler) ownText(c *Column, i int) (string, error) {
	const chunk = 1 << 10
	if c.Kind >= List || c.Kind == JSON && (c.Texts[i][0] == '{' || c.Texts[i][0] == '[') {
		return "", c.misfit(i, "a string")
	}
	text := c.Text(i)
	if len(text) > chunk/8 || text == "" {
		return strings.Clone(text), nil
	}
	if len(text) > cap(f.arena)-len(f.arena) {
		f.arena = make([]byte, 0, chunk)
	}
	f.arena = append(f.arena, text...)
	return unsafe.String(&f.arena[len(f.arena)-len(text)], len(text)), nil
}

// fillIntegers stores the values that lie between least and most.
func (f *Filler) fillIntegers(c *Column, to slots, least, most int64, bad Bad) {
	values := c.Ints
	if !c.holdsCountsFor(to) {
		f.integers = append(f.integers[:0], make([]int64, c.Len)...)
		values = f.integers
		if !c.spelled() || to.declared.Kind >= Decimal || to.declared.Unit != 0 || !parseDigits(c.Texts, values) {
			convert(c, slots{base: unsafe.Pointer(unsafe.SliceData(values)), stride: 8}, bad, integerReader(c, to))
		}
	}
	for i := 0; i < len(values) && least > math.MinInt64; i++ {
		if values[i] < least || values[i] > most {
			bad(i, c.misfit(i, "a whole number that fits "+to.typ.String()))
		}
	}
	switch to.typ.Size() {
	case 1:
		narrow[int8](values, to)
	case 2:
		narrow[int16](values, to)
	case 4:
		narrow[int32](values, to)
	default:
		scatter(values, to)
	}
}

// parseDigits reports whether all texts are plain digits that it could read.
func parseDigits(texts []string, out []int64) (ok bool) {
	for i, text := range texts {
		if word := shortWord(text); len(text) <= 8 && digitCount(word) == len(text) && text != "" {
			out[i] = int64(digitValue(word, len(text)))
		} else if out[i], ok = smallInteger(text); !ok {
			return false
		}
	}
	return true
}

// shortWord returns the bytes of a text of up to eight, the first one lowest. Its loads overlap, in place of a loop.
func shortWord(text string) uint64 {
	b, n := unsafe.Slice(unsafe.StringData(text), len(text)), uint(len(text))
	switch {
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<((8*n-32)&63)
	case n > 0:
		return uint64(b[0]) | uint64(b[n/2])<<(n/2*8&63) | uint64(b[n-1])<<((8*n-8)&63)
	}
	return 0
}

func narrow[T int8 | int16 | int32](values []int64, to slots) {
	for i, n := range values {
		*(*T)(to.at(i)) = T(n)
	}
}

// holdsCountsFor reports whether the column's Ints are just what an integer field counts.
func (c *Column) holdsCountsFor(to slots) bool {
	switch want := to.declared; c.Kind {
	case Int:
		return c.Unit == 0 && want.Kind != Decimal
	case Decimal, Date, Timestamp:
		return want.Kind == c.Kind && want.Scale == c.Scale && want.Unit == c.Unit && len(c.Texts) == 0 && to.typ != durationType
	}
	return false
}

// integerReader returns how to read an integer, which by its tag may count decimal units, days or units of time.
func integerReader(c *Column, to slots) func(int) (int64, error) {
	declared, unit := to.declared, to.declared.Unit
	if to.typ == durationType {
		unit = time.Nanosecond
	}
	switch {
	case declared.Kind == Decimal:
		return func(i int) (int64, error) { return c.Scaled(i, declared.Scale) }
	case unit == 0 && declared.Kind != Date:
		return c.Int
	case declared.Kind != Date && declared.Kind != Timestamp, c.IsDuration() && unit != 0:
		return func(i int) (int64, error) {
			if c.Kind != Clock && !c.IsDuration() && !strings.ContainsAny(c.Text(i), ":dhmsP") { // it is the count itself
				return c.Int(i)
			}
			length, err := c.Duration(i)
			if err != nil {
				return 0, err
			}
			return UnitsOf(length, unit)
		}
	}
	return func(i int) (int64, error) {
		if c.Kind < Clock && !strings.ContainsAny(strings.TrimPrefix(c.Text(i), "-"), "-/:") { // it is the count itself
			return c.Int(i)
		}
		t, err := c.Time(i)
		if err != nil {
			return 0, err
		}
		return CountOf(t, unit)
	}
}

// setBytes stores bytes, which text formats write in base64.
func setBytes(c *Column, i int, to slots) (err error) {
	field := to.value(i)
	var b []byte
	switch {
	case to.declared.Kind == Decimal: // two's complement, high byte first
		n, err := c.exact(i, to.declared.Scale)
		if err != nil {
			return err
		}
		b = make([]byte, max(field.Len(), n.BitLen()/8+1))
		n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b)))).FillBytes(b)
	case c.Kind == UUID, to.declared.Kind == UUID && c.Kind != Bytes:
		var id uuid.UUID
		id, err = uuid.Parse(c.Text(i))
		b = id[:]
	case c.Kind == Bytes, c.Kind == Text:
		b = []byte(c.Texts[i])
	case c.spelled():
		b, err = base64.StdEncoding.DecodeString(c.Text(i))
	default:
		return c.misfit(i, "bytes")
	}
	if field.Kind() == reflect.Slice {
		field.SetBytes(b)
	} else if len(b) == field.Len() {
		copy(field.Bytes(), b)
	} else {
		err = cmp.Or(err, fmt.Errorf("the value has %d bytes, not %d", len(b), field.Len()))
	}
	return err
}
