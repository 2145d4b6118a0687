package whorl

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/output/encode"
	"github.com/whorl-mr/whorl/internal/table"
)

// format appends the text of a value.
type format[T any] func(buf []byte, v T) ([]byte, error)

// formatOf returns the text form that Write describes. It refuses text that holds any of the separators.
func formatOf[T any](separators string) format[T] {
	var zero T
	if pair, ok := any(zero).(interface{ format(string) format[T] }); ok {
		return pair.format(separators)
	}
	t, text := reflect.TypeFor[T](), plainFormatOf[T]()
	switch {
	case separators == "":
	case marshalsText(t):
		return func(buf []byte, v T) ([]byte, error) {
			out, err := text(buf, v)
			if err != nil {
				return nil, err
			}
			return out, checkSeparators(out[len(buf):], separators)
		}
	case isText(t):
		return func(buf []byte, v T) ([]byte, error) {
			text := *(*string)(unsafe.Pointer(&v)) // a slice begins as a string does
			return append(buf, text...), checkSeparators(text, separators)
		}
	}
	return text
}

func checkSeparators[S string | []byte](text S, separators string) error {
	for i := range len(text) {
		if text[i] <= '\r' && strings.IndexByte(separators, text[i]) >= 0 {
			return Permanent(fmt.Errorf("%.60q holds a tab or a line break, so plain output could not be read back; use --format csv, jsonl or parquet", string(text)))
		}
	}
	return nil
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func marshalsText(t reflect.Type) bool {
	return t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func plainFormatOf[T any]() format[T] {
	t := reflect.TypeFor[T]()
	if marshalsText(t) && t.Implements(reflect.TypeFor[encoding.TextAppender]()) && t.Kind() != reflect.Interface {
		method, _ := t.MethodByName("AppendText") // a call through an interface would allocate each value
		appendText := as[func(T, []byte) ([]byte, error)](method.Func.Interface())
		return func(buf []byte, v T) ([]byte, error) { return appendText(v, buf) }
	}
	if marshalsText(t) {
		return func(buf []byte, v T) ([]byte, error) {
			text, err := as[encoding.TextMarshaler](v).MarshalText()
			return append(buf, text...), err
		}
	}
	switch kind := t.Kind(); {
	case isText(t):
		return func(buf []byte, v T) ([]byte, error) { return append(buf, *(*string)(unsafe.Pointer(&v))...), nil }
	case kind == reflect.Float64:
		return func(buf []byte, v T) ([]byte, error) {
			return table.AppendFloat(buf, *(*float64)(unsafe.Pointer(&v)), 64), nil
		}
	case kind == reflect.Float32:
		return func(buf []byte, v T) ([]byte, error) {
			return table.AppendFloat(buf, float64(*(*float32)(unsafe.Pointer(&v))), 32), nil
		}
	case kind == reflect.Int64:
		return func(buf []byte, v T) ([]byte, error) {
			return strconv.AppendInt(buf, *(*int64)(unsafe.Pointer(&v)), 10), nil
		}
	case kind >= reflect.Int && kind <= reflect.Int64:
		return func(buf []byte, v T) ([]byte, error) {
			return strconv.AppendInt(buf, reflect.ValueOf(&v).Elem().Int(), 10), nil
		}
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		return func(buf []byte, v T) ([]byte, error) {
			return strconv.AppendUint(buf, reflect.ValueOf(&v).Elem().Uint(), 10), nil
		}
	}
	return appendJSON[T]
}

// format lets only the last value of a line hold tabs, since a reader cuts at the first.
func (Pair[K, V]) format(separators string) format[Pair[K, V]] {
	key, value := formatOf[K]("\t\r\n"), formatOf[V](cmp.Or(separators, "\r\n"))
	return func(buf []byte, pair Pair[K, V]) ([]byte, error) {
		buf, err := key(buf, pair.Key)
		if err != nil {
			return nil, err
		}
		return value(append(buf, '\t'), pair.Value)
	}
}

func appendJSON[T any](buf []byte, v T) ([]byte, error) {
	buf, err := encode.AppendJSON(buf, &v)
	if err != nil {
		return nil, Permanent(err)
	}
	return buf, nil
}

// AppendCSV appends one field of a CSV row, in quotes if it needs them.
func AppendCSV(buf []byte, field string) []byte {
	for i := range len(field) { // quicker than strings.ContainsAny for the usual short field
		if c := field[i]; c == ',' || c == '"' || c == '\r' || c == '\n' {
			return encode.AppendQuoted(buf, field)
		}
	}
	if len(strings.TrimSpace(field)) < len(field) {
		return encode.AppendQuoted(buf, field)
	}
	return append(buf, field...)
}

func appendRow(buf []byte, fields []string) ([]byte, error) {
	if len(fields) == 1 && fields[0] == "" { // readers skip an empty line
		return append(buf, `""`...), nil
	}
	for i, field := range fields {
		if i > 0 {
			buf = append(buf, ',')
		}
		if table.MayLabelSummary(field) { // the quotes tell the next job that the row is data
			buf = encode.AppendQuoted(buf, field)
		} else {
			buf = AppendCSV(buf, field)
		}
	}
	return buf, nil
}
