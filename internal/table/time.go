package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// timeLayouts all start with the year: 01/02/2024 may be in January or February.
var timeLayouts = []string{
	time.DateTime, time.DateOnly, "2006-01-02 15:04", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	"2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 UTC",
}

// Time returns a date or a timestamp. One without a zone is given in UTC.
func (c *Column) Time(i int) (time.Time, error) {
	if c.Kind == Date || c.Kind == Timestamp {
		return c.instant(i), nil
	}
	text := c.Text(i)
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' {
		if t, err := time.ParseInLocation(time.RFC3339, text, time.UTC); err == nil {
			return t, nil
		}
	}
	text = strings.Replace(text, "/", "-", 2)
	if len(text) > 10 && text[10] == 'T' {
		text = text[:10] + " " + text[11:]
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, nil
		}
	}
	return time.Time{}, c.misfit(i, "a time like 2024-01-31 or 2024-01-31T09:30:00Z; read other forms into a string, and parse that")
}

const secondsPerDay = 24 * 60 * 60

// TimeOf returns the time that lies n units after 1970, or n days if the unit is 0.
func TimeOf(n int64, unit time.Duration) time.Time {
	switch unit {
	case time.Microsecond:
		return time.UnixMicro(n).UTC()
	case time.Millisecond:
		return time.UnixMilli(n).UTC()
	case time.Nanosecond:
		return time.Unix(0, n).UTC()
	}
	return time.Unix(n*secondsPerDay, 0).UTC()
}

// CountOf undoes TimeOf. It gives the date that the time's own zone shows, and refuses a time that the unit cannot count exactly.
func CountOf(t time.Time, unit time.Duration) (int64, error) {
	if unit == 0 {
		year, month, day := t.Date()
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay, nil
	}
	if t.Nanosecond()%int(unit) != 0 {
		return 0, finerThan(unit, t.Format(time.RFC3339Nano))
	}
	n := t.Unix()*int64(time.Second/unit) + int64(t.Nanosecond())/int64(unit)
	if !TimeOf(n, unit).Equal(t) {
		return 0, fmt.Errorf("%s is too far from 1970 to count in units of %s; give the field's parquet tag a coarser unit", t.Format(time.RFC3339Nano), unit)
	}
	return n, nil
}

// UnitsOf counts the units in a length of time, or refuses to round it.
func UnitsOf(length, unit time.Duration) (int64, error) {
	if length%unit != 0 {
		return 0, finerThan(unit, length.String())
	}
	return int64(length / unit), nil
}

func finerThan(unit time.Duration, value string) error {
	return fmt.Errorf("%s is finer than %s, the unit of its field; truncate it, or give the field's parquet tag a finer unit", value, unit)
}

// instant returns row i of a Date or Timestamp.
func (c *Column) instant(i int) time.Time {
	if len(c.Texts) == 0 {
		return TimeOf(c.Ints[i], c.Unit)
	}
	const julian1970 = 2440588
	int96 := []byte(c.Texts[i])
	nanoseconds, day := binary.LittleEndian.Uint64(int96), binary.LittleEndian.Uint32(int96[8:])
	return time.Unix((int64(day)-julian1970)*secondsPerDay, int64(nanoseconds)).UTC()
}

const clockLayout, day = "15:04:05.999999999", 24 * time.Hour

// Clock returns a time of day.
func (c *Column) Clock(i int) (time.Duration, error) {
	clock, ok := parseClock(c.Text(i))
	if !ok {
		return 0, c.misfit(i, "a time of day like 09:30:00")
	}
	return clock, nil
}

func parseClock(text string) (time.Duration, bool) {
	t, err := time.Parse(clockLayout, text)
	return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), err == nil
}

// AppendClock appends a time of day. What lies beyond the day is written as a length of time, which does not wrap around.
func AppendClock(buf []byte, nanoseconds int64) []byte {
	if nanoseconds < 0 || nanoseconds >= int64(day) {
		return AppendDuration(buf, nanoseconds, time.Nanosecond)
	}
	return time.Unix(0, nanoseconds).UTC().AppendFormat(buf, clockLayout)
}

// AppendDuration appends n units as seconds, such as 90.5s. Go, pandas and DuckDB all read that form.
func AppendDuration(buf []byte, n int64, unit time.Duration) []byte {
	scale := int(math.Round(math.Log10(float64(time.Second / unit))))
	for ; scale > 0 && n%10 == 0; scale-- {
		n /= 10
	}
	return append(append(buf, PlacePoint(strconv.FormatInt(n, 10), scale)...), 's')
}

// Duration returns a length of time, or a time of day as the time since midnight.
func (c *Column) Duration(i int) (time.Duration, error) {
	switch {
	case c.Kind == Clock:
		return time.Duration(c.Ints[i]), nil
	case c.IsDuration():
		if limit := math.MaxInt64 / int64(c.Unit); c.Ints[i] > limit || c.Ints[i] < -limit && c.Unit > 1 {
			return 0, c.misfit(i, "a length of time that fits time.Duration")
		}
		return time.Duration(c.Ints[i]) * c.Unit, nil
	}
	length, ok := parseDuration(c.Text(i))
	if !ok {
		return 0, c.misfit(i, "a fixed length of time within 292 years, like 90.5s, 01:30:00 or 2 days 01:30:00")
	}
	return length, nil
}

// isoDuration matches ISO 8601's P1DT2H3M4S. Months and years have no fixed length.
var isoDuration = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^P(?:(-?\d+)D)?(?:T((?:[\d.]+[HMS])+))?$`) })

// parseDuration reads Go's form, ISO 8601's, "-1 days +23:59:00" of pandas, and "1 day 24:00:11" of DuckDB. Either half of those may be missing.
func parseDuration(text string) (time.Duration, bool) {
	if days, rest, ok := strings.Cut(text, " day"); ok {
		clock, ok := parseLongClock(cmp.Or(strings.TrimLeft(strings.TrimPrefix(rest, "s"), ", "), "0:00:00"))
		length, fits := addDays(days, clock)
		return length, ok && fits
	}
	if strings.Contains(text, ":") {
		return parseLongClock(text)
	}
	if !strings.HasPrefix(text, "P") {
		length, err := time.ParseDuration(text)
		return length, err == nil
	}
	parts := isoDuration().FindStringSubmatch(text)
	if parts == nil || parts[1]+parts[2] == "" {
		return 0, false
	}
	rest, err := time.ParseDuration(cmp.Or(strings.ToLower(parts[2]), "0"))
	length, fits := addDays(cmp.Or(parts[1], "0"), rest)
	return length, err == nil && fits
}

// parseLongClock is parseClock with a sign and any number of hours.
func parseLongClock(text string) (time.Duration, bool) {
	if clock, ok := parseClock(text); ok {
		return clock, true
	}
	hours, rest, _ := strings.Cut(text, ":")
	_, ok := parseClock("00:" + rest)
	length, err := time.ParseDuration(hours + "h" + strings.Replace(rest, ":", "m", 1) + "s")
	return length, ok && err == nil && AllDigits(strings.TrimLeft(hours, "+-"))
}

// addDays adds a count of days to a length of time, unless the sum may overflow.
func addDays(count string, length time.Duration) (time.Duration, bool) {
	const mostDays = float64(math.MaxInt64/day) - 1
	days, err := strconv.Atoi(count)
	return time.Duration(days)*day + length, err == nil && math.Abs(float64(days))+math.Abs(length.Hours()/24) <= mostDays
}
