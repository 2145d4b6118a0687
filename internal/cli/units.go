package cli

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/whorl-mr/whorl/runtime/figures"
)

const day = 24 * time.Hour

// byteSize is a flag's size in bytes; 0 stands for a flag that was not given.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library would drop a decimal comma, and read 1,5GiB as 15.
	if err != nil || n == 0 || n > math.MaxInt64/16 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size: write one such as 4096, 64KiB, 256MiB or 1.5GiB", text)
	}
	*s = byteSize(n)
	return nil
}

// cacheSize is a byteSize that may be given as 0, which is one byte: too little to keep anything.
type cacheSize int64

func (s *cacheSize) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		text = []byte("1")
	}
	return (*byteSize)(s).UnmarshalText(text)
}

// duration is a flag's length of time, which may be in days.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, inDays := strings.CutSuffix(string(text), "d"); inDays {
		if days, bad := strconv.ParseFloat(number, 64); bad == nil && math.Abs(days) < float64(math.MaxInt64/day) {
			parsed, err = time.Duration(days*float64(day)), nil
		}
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time: write one such as 90s, 15m, 1h30m or 7d", text)
	}
	*d = duration(parsed)
	return nil
}

// parsedAs reads a flag whose field is a plain number as if it were a T.
func parsedAs[T ~int64]() kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		var value T
		parsed := reflect.ValueOf(&value).Elem()
		err := kong.NewRegistry().ForValue(parsed).Decode(ctx, parsed)
		target.SetInt(int64(value))
		return err
	}
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

var secondsText, count = figures.SecondsText, figures.Count

// percent is a flag's percentage, with or without its sign.
type percent float64

func (p *percent) UnmarshalText(text []byte) error {
	x, err := strconv.ParseFloat(strings.TrimSuffix(string(text), "%"), 64)
	if err != nil {
		return fmt.Errorf("%q is not a percentage: write one such as 25 or 12.5%%", text)
	}
	*p = percent(x)
	return nil
}

// moneyText keeps the cents, and two digits of what is less.
func moneyText(amount float64) string {
	decimals := 2
	if amount > 0 && amount < 0.1 {
		decimals = min(1-int(math.Floor(math.Log10(amount))), 12)
	}
	return strconv.FormatFloat(amount, 'f', decimals, 64)
}
