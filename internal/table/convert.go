package table

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The methods in this file give row i of any column as one Go type, or say why
// it does not fit. They never round to an integer, nor take a time for a number.

var errEmpty = errors.New("the cell is empty")

// spelled reports whether the column holds text that may spell other kinds.
func (c *Column) spelled() bool { return c.Kind == Text || c.Kind == Untyped || c.Kind == JSON }

func (c *Column) misfit(i int, what string) error {
	if text := c.Text(i); text != "" {
		return fmt.Errorf("%s is not %s", Show(text), what)
	}
	return errEmpty
}

// Float returns the nearest float64. False and true are 0 and 1.
func (c *Column) Float(i int) (float64, error) {
	switch {
	case c.Kind == Float64:
		return c.Float64s[i], nil
	case c.Kind == Float32:
		return float64(c.Float32s[i]), nil
	case c.Kind == Int, c.Kind == Bool:
		return float64(c.Ints[i]), nil
	case c.Kind == Uint:
		return float64(uint64(c.Ints[i])), nil
	case c.Kind == Decimal && c.dividesExactly() && !isLarge(c.Ints[i]):
		return float64(c.Ints[i]) / exactTens[c.Scale], nil
	case c.Kind != Decimal && !c.spelled():
		return 0, c.misfit(i, "a number")
	}
	text := c.Text(i)
	if x, ok := c.Style.Parse(text); ok {
		return x, nil
	}
	if NotFinite(text) {
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			return x, nil
		}
		return 0, c.misfit(i, "a finite number")
	}
	if Ambiguous(text) && c.Kind == Untyped {
		return 0, fmt.Errorf("the mark in %s %s", Show(text), MarkAdvice)
	}
	if _, ok := (Style{Comma: !c.Style.Comma}).Parse(text); ok && c.Kind == Untyped {
		return 0, c.misfit(i, fmt.Sprintf(`a number where the decimal mark is "%c" (see --decimal)`, c.Style.Point()))
	}
	return 0, c.misfit(i, "a number")
}

// dividesExactly reports whether one division gives the nearest float64 of those Ints that are not large.
func (c *Column) dividesExactly() bool { return !c.Wide() && c.Scale < len(exactTens) }

func isLarge(n int64) bool { return uint64(n+1<<53) > 1<<54 }

// Int returns a whole number.
func (c *Column) Int(i int) (int64, error) {
	switch {
	case c.Kind == Int, c.Kind == Bool:
		return c.Ints[i], nil
	case c.spelled():
		if n, ok := smallInteger(c.Texts[i]); ok {
			return n, nil
		} else if n, err := strconv.ParseInt(c.Text(i), 10, 64); err == nil {
			return n, nil
		}
	case c.Kind == Float64: // as pandas stores integers among nulls
		if x := c.Float64s[i]; x == math.Trunc(x) && math.Abs(x) < 1<<53 {
			return int64(x), nil
		}
	}
	return c.Scaled(i, 0)
}

// smallInteger reads digits that are too few to overflow, several times faster than strconv.
func smallInteger(text string) (n int64, ok bool) {
	for _, c := range []byte(text) {
		if !isDigit(c) {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, text != "" && len(text) <= 18
}

// Uint returns a whole number that is not negative.
func (c *Column) Uint(i int) (uint64, error) {
	if c.Kind == Uint {
		return uint64(c.Ints[i]), nil
	}
	if n, err := c.Int(i); err == nil && n >= 0 {
		return uint64(n), nil
	}
	n, err := c.exact(i, 0)
	if err == nil && !n.IsUint64() {
		err = c.misfit(i, "a whole number that fits uint64")
	}
	return n.Uint64(), err
}

// Scaled returns a number in units of 10^-scale.
func (c *Column) Scaled(i, scale int) (int64, error) {
	if c.Kind == Decimal && c.Scale == scale && !c.Wide() {
		return c.Ints[i], nil
	}
	n, err := c.exact(i, scale)
	switch {
	case err != nil:
	case !n.IsInt64():
		err = c.misfit(i, "a number that fits int64")
	case scale > 0 && n.Sign() != 0 && c.isBareInteger(i): // encoding/json and plain Write give such a field's count of units
		err = c.misfit(i, "a decimal with a point, and could be an amount or a count of units; "+
			"read an amount into a float64 or a string, and a count into an integer without the decimal tag")
	}
	return n.Int64(), err
}

func (c *Column) isBareInteger(i int) bool {
	return c.Kind == Int || c.Kind == Uint || c.spelled() && !strings.ContainsAny(c.Style.plain(c.Text(i)), ".,eE")
}

// exact is Scaled for any size. It never returns nil.
func (c *Column) exact(i, scale int) (*big.Int, error) {
	x, err := c.Float(i)
	if err != nil {
		return new(big.Int), err
	}
	text := strings.Replace(c.Style.plain(c.Text(i)), ",", ".", 1)
	rounded := math.Abs(x) >= 1<<53 && (c.Kind == Float64 || strings.ContainsAny(text, "eE")) || math.Abs(x) >= 1<<24 && c.Kind == Float32
	if digits, _, isExcels := strings.Cut(text, "E+"); isExcels && c.Kind == Untyped && math.Abs(x) >= 1e11 { // it shows 12 digits or more as 1.23457E+15
		rounded = rounded || math.Abs(x) >= math.Pow10(len(Letters(digits)))
	}
	if rounded {
		return new(big.Int), c.misfit(i, "exact: as a float, it has lost its last digits")
	}
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	if n, ok := new(big.Rat).SetString(text); ok && n.Mul(n, unit).IsInt() { //nolint:gosec // SetString bounds the exponent
		return n.Num(), nil
	} else if scale > 0 {
		return new(big.Int), c.misfit(i, fmt.Sprintf("a number with at most %d decimals", scale))
	}
	return new(big.Int), c.misfit(i, "a whole number")
}

// Bool returns a truth value.
func (c *Column) Bool(i int) (bool, error) {
	if c.Kind == Bool {
		return c.Ints[i] != 0, nil
	}
	switch strings.ToLower(c.Text(i)) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, c.misfit(i, "true or false")
}

// Text returns a value in the form that the other methods read back, and "" for
// a null. Nested values are JSON. The result may share the column's memory.
func (c *Column) Text(i int) string {
	if c.IsNull(i) {
		return ""
	}
	switch c.Kind {
	case JSON:
		return Unquote(c.Texts[i])
	case Bool:
		return strconv.FormatBool(c.Ints[i] != 0)
	case Int:
		if c.IsDuration() {
			return string(AppendDuration(nil, c.Ints[i], c.Unit))
		}
		return strconv.FormatInt(c.Ints[i], 10)
	case Uint:
		return strconv.FormatUint(uint64(c.Ints[i]), 10)
	case Float32:
		return string(AppendFloat(make([]byte, 0, 32), float64(c.Float32s[i]), 32))
	case Float64:
		return string(AppendFloat(make([]byte, 0, 32), c.Float64s[i], 64))
	case Decimal:
		if !c.Wide() {
			return PlacePoint(strconv.FormatInt(c.Ints[i], 10), c.Scale)
		}
	case Clock:
		return string(AppendClock(nil, c.Ints[i]))
	case Date:
		return c.instant(i).Format(time.DateOnly)
	case Timestamp:
		if c.Local {
			return c.instant(i).Format(time.DateOnly + "T" + clockLayout)
		}
		return c.instant(i).Format(time.RFC3339Nano)
	case List, Map, Struct:
		return string(c.AppendJSON(nil, i))
	default:
	}
	return c.Texts[i]
}

// AppendFloat writes the fewest digits that give x back, with an exponent only where JSON would.
// A whole number has no point, so that ids match whether they are stored as floats or as integers.
func AppendFloat(buf []byte, x float64, bits int) []byte {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(buf, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(buf, x, 'f', -1, bits)
}

// PlacePoint turns the text of an integer that counts units of 10^-scale into that of the number.
func PlacePoint(integer string, scale int) string {
	if scale == 0 {
		return integer
	}
	digits := strings.TrimPrefix(integer, "-")
	sign := integer[:len(integer)-len(digits)]
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

// AppendJSON appends a value as JSON. NaN and the infinities, which JSON lacks, become strings.
func (c *Column) AppendJSON(buf []byte, i int) []byte {
	if c.IsNull(i) {
		return append(buf, "null"...)
	}
	switch c.Kind {
	case JSON:
		return append(buf, c.Texts[i]...)
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(buf, '"'), []byte(c.Texts[i])), '"')
	case List:
		return appendItems(buf, "[]", c.Offsets[i], c.Offsets[i+1], c.Children[0].AppendJSON)
	case Map:
		keys, values := c.Children[0].Children[0], c.Children[0].Children[1]
		return appendItems(buf, "{}", c.Offsets[i], c.Offsets[i+1], func(buf []byte, j int) []byte {
			return values.AppendJSON(append(gjson.AppendJSONString(buf, keys.Text(j)), ':'), j)
		})
	case Struct:
		return appendItems(buf, "{}", 0, len(c.Children), func(buf []byte, j int) []byte {
			return c.Children[j].AppendJSON(append(gjson.AppendJSONString(buf, c.Fields[j].Name), ':'), i)
		})
	default:
	}
	text := c.Text(i)
	if c.Kind >= Bool && c.Kind <= Decimal && !c.IsDuration() && !NotFinite(text) {
		return append(buf, text...)
	}
	return gjson.AppendJSONString(buf, text)
}

func appendItems(buf []byte, brackets string, from, to int, item func([]byte, int) []byte) []byte {
	buf = append(buf, brackets[0])
	for j := from; j < to; j++ {
		if j > from {
			buf = append(buf, ',')
		}
		buf = item(buf, j)
	}
	return append(buf, brackets[1])
}
