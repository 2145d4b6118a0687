package table

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// checkNumber compares with strconv, which also takes forms that tables may not use.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	want, err := strconv.ParseFloat(text, 64)
	valid := err == nil && strings.Trim(text, "0123456789+-.eE") == "" && !strings.ContainsAny(text, "xX_")
	got, ok := plainNumber(text, '.')
	if ok != valid || ok && math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%q: got %v, %v; strconv gives %v, %v", text, got, ok, want, err)
	}
	if !strings.Contains(text, ",") {
		if again, same := plainNumber(strings.Replace(text, ".", ",", 1), ','); same != ok || ok && again != got {
			t.Fatalf("%q with a decimal comma: got %v, %v", text, again, same)
		}
	}
}

func TestNumbersHaveStrconvsBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	digits := func(n int) string {
		return fmt.Sprintf("%020d%020d", random.Uint64()%1e19, random.Uint64()%1e19)[40-n:]
	}
	for range 50_000 {
		x := random.NormFloat64() * math.Pow(10, float64(random.IntN(40)-20))
		checkNumber(t, strconv.FormatFloat(x, "efg"[random.IntN(3)], random.IntN(22)-1, 64))
		checkNumber(t, strconv.FormatFloat(math.Float64frombits(random.Uint64()), 'g', -1, 64))
		checkNumber(t, digits(random.IntN(22))+"."+digits(random.IntN(22)))
		checkNumber(t, digits(random.IntN(21))+"e"+strconv.Itoa(random.IntN(70)-35))

		// Halfway between two floats, exactly and just beside it.
		half := new(big.Float).SetPrec(80).SetUint64(1<<53 | random.Uint64()>>11 | 1)
		half.SetMantExp(half, random.IntN(12)-4)
		checkNumber(t, half.Text('f', random.IntN(5)))
	}
}

func FuzzNumber(f *testing.F) {
	for _, seed := range strings.Fields(`0 -0 -0.0 +1 . - .5 5. -.5 1e 1e+ e5 1e5 1E-5 1e999 1e-999 0e99999999999999999999 12345678 1234567.1234567 --1 1.2.3
		9007199254740993 18446744073709551615 0.00000000000000000000000000012 0e-25 1_0 0x1p2 NaN Inf 4.9e-324 1.7976931348623159e308 1:2 1/2`) {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}
