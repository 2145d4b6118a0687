package stream

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// order is Hadoop's KeyFieldBasedPartitioner and KeyFieldBasedComparator, which together give a secondary sort.
type order struct {
	// separator divides a key into fields.
	separator           string
	partitionBy, sortBy []keySpec
}

func (o order) byFields() bool { return o.partitionBy != nil || o.sortBy != nil }

// keySpec is a part of a key, written as for sort: -kFIELD[.BYTE][,FIELD[.BYTE]]. All count
// from 1. A last field of 0 is the end of the key, and a last byte of 0 the end of the field.
type keySpec struct {
	firstField, firstByte, lastField, lastByte int
	numeric, reverse                           bool
}

var keySpecPattern = lazyRegexp(`^-(?:[nr]+|k([1-9]\d{0,8})(?:\.([1-9]\d{0,8}))?[nr]*(?:,(\d{1,9})(?:\.(\d{1,9}))?[nr]*)?)$`)

// parseKeySpecs reads options such as "-k1,1 -k2,2nr". A lone -n or -r applies to the parts that have neither.
func parseKeySpecs(options string) (specs []keySpec, err error) {
	whole := keySpec{firstField: 1, firstByte: 1}
	for option := range strings.FieldsSeq(strings.ReplaceAll(options, "-k ", "-k")) {
		match := keySpecPattern().FindStringSubmatch(option)
		if match == nil {
			return nil, fmt.Errorf("it takes options such as -k1,1, -k2,2nr, -n and -r, not %q", option)
		}
		number := func(i int) int { n, _ := strconv.Atoi(match[i]); return n }
		spec := keySpec{number(1), max(number(2), 1), number(3), number(4), strings.Contains(option, "n"), strings.Contains(option, "r")}
		if spec.firstField > 0 {
			specs = append(specs, spec)
		} else {
			whole.numeric, whole.reverse = whole.numeric || spec.numeric, whole.reverse || spec.reverse
		}
	}
	for i, spec := range specs {
		if !spec.numeric && !spec.reverse {
			specs[i].numeric, specs[i].reverse = whole.numeric, whole.reverse
		}
	}
	if specs == nil {
		specs = []keySpec{whole}
	}
	return specs, nil
}

// part returns what a spec selects from a key, and false if the key ends before that starts.
func (o order) part(key string, spec keySpec) (string, bool) {
	// field returns where field n starts and ends. One that is missing lies at the end of the key.
	field := func(n int) (start, end int) {
		for {
			length := strings.Index(key[start:], o.separator)
			switch n--; {
			case length < 0 && n > 0:
				return len(key), len(key)
			case length < 0:
				return start, len(key)
			case n == 0:
				return start, start + length
			}
			start += length + len(o.separator)
		}
	}
	from, _ := field(spec.firstField)
	from += spec.firstByte - 1
	if from >= len(key) {
		return "", false
	}
	to := len(key)
	if spec.lastField > 0 {
		start, end := field(spec.lastField)
		if to = end; spec.lastByte > 0 {
			to = min(start+spec.lastByte, len(key))
		}
	}
	return key[from:max(from, to)], true
}

// shuffleKey returns the key's partition among n, in four bytes, and then bytes that sort as the key should.
func (o order) shuffleKey(key string, n int) string {
	buf := binary.BigEndian.AppendUint32(make([]byte, 0, 2*len(key)+16), o.hash(key)&math.MaxInt32%uint32(n))
	if o.sortBy == nil {
		return string(append(buf, key...))
	}
	for _, spec := range o.sortBy {
		start := len(buf)
		switch part, found := o.part(key, spec); {
		case !found:
			buf = append(buf, 0)
		case spec.numeric:
			buf = appendNumber(buf, part)
		default: // the end sorts before any byte, 0 included
			buf = append(append(append(buf, 1), strings.ReplaceAll(part, "\x00", "\x00\x01")...), 0, 0)
		}
		if spec.reverse {
			invert(buf[start:])
		}
	}
	return string(buf)
}

func partitionOf(shuffleKey string, _ int) int {
	return int(binary.BigEndian.Uint32([]byte(shuffleKey[:4])))
}

// hash is Hadoop's, so that a key goes to the same part as there.
func (o order) hash(key string) uint32 {
	add := func(hash uint32, text string) uint32 {
		for _, b := range []byte(text) {
			hash = 31*hash + uint32(int8(b))
		}
		return hash
	}
	if o.partitionBy == nil {
		return add(1, key)
	}
	var hash uint32
	for _, spec := range o.partitionBy {
		part, _ := o.part(key, spec)
		hash = add(hash, part)
	}
	return hash
}

// appendNumber appends bytes that sort as the decimal number at the start of text does, however
// many digits it has. As in Hadoop, there is no exponent, and text with no number counts as 0.
func appendNumber(buf []byte, text string) []byte {
	digits := func(s string) string { return s[:len(s)-len(strings.TrimLeft(s, "0123456789"))] }
	text, negative := strings.CutPrefix(text, "-")
	text = strings.TrimLeft(text, "0")
	whole, fraction := digits(text), ""
	if rest, ok := strings.CutPrefix(text[len(whole):], "."); ok {
		fraction = strings.TrimRight(digits(rest), "0")
	}
	sign := len(buf)
	buf = binary.BigEndian.AppendUint32(append(buf, 2), uint32(len(whole)))
	buf = append(append(append(buf, whole...), fraction...), 0)
	if negative && whole+fraction != "" {
		buf[sign] = 1
		invert(buf[sign+1:])
	}
	return buf
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
