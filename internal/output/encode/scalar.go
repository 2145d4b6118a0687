package encode

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/whorl-mr/whorl/internal/table"
)

// scalar is one value that is not nested. Its column's kind says which field holds it.
type scalar struct {
	// whole holds a Bool, an Int, a Uint, a Clock in nanoseconds, or the units of a Decimal or of a length of time.
	whole int64
	float float64
	// time holds a Date or a Timestamp, in UTC.
	time time.Time
	// text holds the other kinds. A wide Decimal has its digits without the point.
	text string
}

// getter reads a Go value as a scalar of some column's type.
type getter func(v reflect.Value, to *scalar) error

func getterOf(t reflect.Type, column table.Type) (getter, error) {
	kind, zero, pointer := column.Kind, reflect.Zero(t), reflect.PointerTo(t)
	switch {
	case kind == table.JSON:
		return func(v reflect.Value, to *scalar) error {
			text, err := appendMarshaled(nil, v)
			to.text = string(text)
			return err
		}, nil
	case t == reflect.TypeFor[time.Time]() && (kind == table.Timestamp || kind == table.Date):
		return func(v reflect.Value, to *scalar) error {
			at, _ := reflect.TypeAssert[time.Time](v)
			to.setTime(at, &column)
			return nil
		}, nil
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if !pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			return nil, fmt.Errorf("%s has UnmarshalText, so it needs MarshalText to be read back", t)
		}
		return parsing(getMarshaledText, column), nil
	case t.Kind() == reflect.String:
		return parsing(getString, column), nil
	case kind == table.Bytes:
		return getBytes, nil
	case kind == table.UUID && t.ConvertibleTo(reflect.TypeFor[uuid.UUID]()) && t.Kind() == reflect.Array:
		return func(v reflect.Value, to *scalar) error {
			to.text = uuid.UUID(addressable(v).Bytes()).String()
			return nil
		}, nil
	case kind == table.Bool:
		return func(v reflect.Value, to *scalar) error { to.setBool(v.Bool()); return nil }, nil
	case kind == table.Uint:
		return func(v reflect.Value, to *scalar) error { to.whole = int64(v.Uint()); return nil }, nil
	case kind == table.Float32 || kind == table.Float64:
		return func(v reflect.Value, to *scalar) error { to.float = v.Float(); return nil }, nil
	case kind == table.Decimal && zero.CanFloat():
		return func(v reflect.Value, to *scalar) error {
			return to.parseDecimal(strconv.FormatFloat(v.Float(), 'f', column.Scale, 64), &column)
		}, nil
	case kind != table.UUID && zero.CanInt():
		return getInteger(t, column), nil
	}
	return nil, fmt.Errorf("a %s cannot be written as %s", t, typeName(column))
}

// getInteger reads an integer. With a tag, it counts the column's units: cents, days or microseconds, say.
func getInteger(t reflect.Type, column table.Type) getter {
	switch column.Kind {
	case table.Decimal:
		limit := int64(math.Pow10(min(column.Precision, 18)))
		return func(v reflect.Value, to *scalar) error {
			to.whole = v.Int()
			if !column.Wide() && -limit < to.whole && to.whole < limit {
				return nil
			}
			return to.setDigits(strconv.FormatInt(to.whole, 10), &column)
		}
	case table.Date, table.Timestamp:
		return func(v reflect.Value, to *scalar) error {
			if n := v.Int(); column.Kind == table.Date && n != int64(int32(n)) {
				return fmt.Errorf("day %d is too far from 1970 for a date", n)
			}
			to.time = table.TimeOf(v.Int(), column.Unit)
			return nil
		}
	case table.Clock:
		unit := column.Unit
		if t == reflect.TypeFor[time.Duration]() {
			unit = time.Nanosecond
		}
		return func(v reflect.Value, to *scalar) error {
			if v.Int() < 0 || v.Int() >= int64(24*time.Hour/unit) {
				return fmt.Errorf("%v is not a time of day, from 0 to under 24h; for a length of time, use a time.Duration without the tag", v)
			}
			to.whole = v.Int() * int64(unit)
			return nil
		}
	}
	return func(v reflect.Value, to *scalar) error { to.whole = v.Int(); return nil }
}

func getString(v reflect.Value, to *scalar) error {
	to.text = v.String()
	return nil
}

func getBytes(v reflect.Value, to *scalar) error {
	to.text = string(addressable(v).Bytes())
	return nil
}

func getMarshaledText(v reflect.Value, to *scalar) error {
	marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](addressable(v).Addr())
	text, err := marshaler.MarshalText()
	to.text = string(text)
	return err
}

// addressable copies a value that has no address, such as one in a map.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	return own
}

// appendMarshaled appends a value as encoding/json writes it.
func appendMarshaled(buf []byte, v reflect.Value) ([]byte, error) {
	return AppendJSON(buf, addressable(v).Addr().Interface())
}

// AppendJSON appends the JSON of a value, with < > and & as they are.
func AppendJSON(buf []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(buf)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return buf, err
	}
	return out.Bytes()[:out.Len()-1], nil
}

// parsing returns the getter that reads the text which text gives as a value of the column's type.
func parsing(text getter, column table.Type) getter {
	return func(v reflect.Value, to *scalar) error {
		if err := text(v, to); err != nil {
			return err
		}
		return to.parse(to.text, &column)
	}
}

// parse reads text as the readers would.
func (s *scalar) parse(text string, column *table.Type) (err error) {
	switch column.Kind {
	case table.Text, table.Untyped:
		if !utf8.ValidString(text) {
			return fmt.Errorf("%.60q is not UTF-8, which readers of a table require of text", text)
		}
	case table.JSON:
		if !json.Valid([]byte(text)) {
			return fmt.Errorf("%.60q is not JSON", text)
		}
	case table.UUID:
		err = uuid.Validate(text)
	case table.Bool:
		var value bool
		value, err = cell(text).Bool(0)
		s.setBool(value)
	case table.Int:
		if column.IsDuration() {
			return s.parseDuration(text, column.Unit)
		}
		s.whole, err = strconv.ParseInt(text, 10, column.Bits)
	case table.Uint:
		var value uint64
		value, err = strconv.ParseUint(text, 10, column.Bits)
		s.whole = int64(value)
	case table.Float32:
		s.float, err = strconv.ParseFloat(text, 32)
	case table.Float64:
		s.float, err = strconv.ParseFloat(text, 64)
	case table.Decimal:
		err = s.parseDecimal(text, column)
	case table.Clock:
		var clock time.Duration
		clock, err = cell(text).Clock(0)
		s.whole = int64(clock)
	case table.Date, table.Timestamp:
		var at time.Time
		at, err = cell(text).Time(0)
		s.setTime(at, column)
	}
	if failed, ok := errors.AsType[*strconv.NumError](err); ok {
		return fmt.Errorf("%.60q does not fit %s", failed.Num, typeName(*column))
	}
	return err
}

func (s *scalar) parseDuration(text string, unit time.Duration) error {
	length, err := cell(text).Duration(0)
	if err == nil {
		s.whole, err = table.UnitsOf(length, unit)
	}
	return err
}

func cell(text string) *table.Column {
	return &table.Column{Type: table.Type{Kind: table.Untyped}, Len: 1, Texts: []string{text}}
}

// Holds reports whether a column's type keeps all that some text says.
func Holds(column table.Field, text string) bool {
	var s scalar
	if len(column.Fields) > 0 {
		column.Type = table.Type{Kind: table.JSON}
	}
	if text == "" && column.Nullable {
		return true
	} else if s.parse(text, &column.Type) != nil {
		return false
	}
	digits := strings.TrimPrefix(text, "-")
	padded := strings.HasPrefix(text, "+") && text != "+Inf" || len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
	switch column.Kind {
	case table.Int, table.Uint:
		return !padded || column.IsDuration()
	case table.Float32:
		wide, _ := strconv.ParseFloat(text, 64)
		shortest, _ := strconv.ParseFloat(strconv.FormatFloat(s.float, 'e', -1, 32), 64)
		return wide == shortest || wide == s.float || math.IsNaN(wide)
	case table.Float64: // a long integer would be rounded
		return !padded && (!table.AllDigits(digits) || strconv.FormatFloat(s.float, 'f', -1, 64) == text)
	case table.Date:
		return len(text) == len(time.DateOnly)
	case table.Timestamp:
		_, err := table.CountOf(s.time, column.Unit)
		return err == nil && (!column.Local || !strings.HasSuffix(text, "Z"))
	case table.Clock:
		return time.Duration(s.whole)%column.Unit == 0
	case table.Bool:
		return strings.EqualFold(text, strconv.FormatBool(s.whole == 1))
	}
	return true
}

func (s *scalar) setBool(value bool) {
	s.whole = 0
	if value {
		s.whole = 1
	}
}

// setTime takes a date, or a timestamp without a zone, as the time's own calendar and clock show it.
func (s *scalar) setTime(at time.Time, column *table.Type) {
	s.time = at.UTC()
	if column.Kind == table.Date {
		days, _ := table.CountOf(at, 0) // any time has a date
		s.time = table.TimeOf(days, 0)
	} else if column.Local {
		_, offset := at.Zone()
		s.time = s.time.Add(time.Duration(offset) * time.Second)
	}
}

func (s *scalar) parseDecimal(text string, column *table.Type) error {
	whole, fraction, _ := strings.Cut(withoutExponent(text), ".")
	fraction = strings.TrimRight(fraction, "0")
	if len(fraction) > column.Scale || !strings.ContainsAny(text, "0123456789") {
		return fmt.Errorf("%.60q does not fit %s", text, typeName(*column))
	}
	return s.setDigits(whole+fraction+strings.Repeat("0", column.Scale-len(fraction)), column)
}

// withoutExponent writes out a number such as 0E-18, which is how Spark and pandas spell small decimals. Other text stays as it is.
func withoutExponent(text string) string {
	mantissa, exponent, found := strings.Cut(strings.ToLower(text), "e")
	if !found || len(exponent) > 4 || strings.Trim(mantissa, "-.0123456789") != "" {
		return text
	}
	n, ok := new(big.Rat).SetString(text) //nolint:gosec // the exponent is short
	if !ok {
		return text
	}
	decimals, _ := n.FloatPrec()
	return n.FloatString(decimals)
}

func (s *scalar) setDigits(text string, column *table.Type) error {
	digits, negative := strings.CutPrefix(text, "-")
	digits = strings.TrimLeft(digits, "0")
	if len(digits) > column.Precision || strings.Trim(digits, "0123456789") != "" {
		return fmt.Errorf("the digits %.60s do not fit %s", text, typeName(*column))
	}
	if negative && digits != "" {
		digits = "-" + digits
	}
	s.text = cmp.Or(digits, "0")
	if !column.Wide() {
		s.whole, _ = strconv.ParseInt(s.text, 10, 64) // 18 digits fit
	}
	return nil
}

// appendTo appends the scalar as CSV, JSON and the names of folders spell it, without any quotes.
func (s *scalar) appendTo(buf []byte, column *table.Type) []byte {
	switch column.Kind {
	case table.Bool:
		return strconv.AppendBool(buf, s.whole == 1)
	case table.Int:
		if column.IsDuration() {
			return table.AppendDuration(buf, s.whole, column.Unit)
		}
		return strconv.AppendInt(buf, s.whole, 10)
	case table.Uint:
		return strconv.AppendUint(buf, uint64(s.whole), 10)
	case table.Float32:
		return appendWithPoint(buf, s.float, 32)
	case table.Float64:
		return appendWithPoint(buf, s.float, 64)
	case table.Decimal:
		if column.Wide() {
			return append(buf, table.PlacePoint(s.text, column.Scale)...)
		}
		return append(buf, table.PlacePoint(strconv.FormatInt(s.whole, 10), column.Scale)...)
	case table.Bytes:
		return base64.StdEncoding.AppendEncode(buf, []byte(s.text))
	case table.Clock:
		return table.AppendClock(buf, s.whole)
	case table.Date:
		return s.time.AppendFormat(buf, time.DateOnly)
	case table.Timestamp:
		buf = s.time.AppendFormat(buf, time.RFC3339Nano)
		if column.Local {
			return bytes.TrimSuffix(buf, []byte("Z"))
		}
		return buf
	}
	return append(buf, s.text...)
}

// appendWithPoint writes 3 as 3.0, since readers that guess a column's type would take 3 for an integer.
func appendWithPoint(buf []byte, x float64, bits int) []byte {
	if math.IsInf(x, 1) {
		return append(buf, "Inf"...) // not all readers take +Inf
	}
	buf = table.AppendFloat(buf, x, bits)
	if x == math.Trunc(x) && math.Abs(x) < 1e21 {
		return append(buf, ".0"...)
	}
	return buf
}
