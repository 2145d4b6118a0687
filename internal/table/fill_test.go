package table

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func fillAll[T any](t *testing.T, f *Filler, c *Column) []T {
	t.Helper()
	rows := make([]T, c.Len)
	Fill(f, c, rows, func(i int, err error) { t.Fatalf("row %d: %v", i, err) })
	return rows
}

func textColumn(kind Kind, texts ...string) *Column {
	return &Column{Type: Type{Kind: kind}, Len: len(texts), Texts: texts}
}

func TestCellsOfEveryLengthFillIntegersAndStrings(t *testing.T) {
	random, f := rand.New(rand.NewPCG(1, 2)), &Filler{}
	var numbers []int64
	var texts []string
	for range 5000 {
		n := random.Int64N(1e18) >> random.IntN(60)
		numbers, texts = append(numbers, n), append(texts, strconv.FormatInt(n, 10))
	}
	if !slices.Equal(fillAll[int64](t, f, textColumn(Untyped, texts...)), numbers) {
		t.Error("the integers differ")
	}
	texts = append(texts, "", "a", "a\x00", `"a"`)
	if !slices.Equal(fillAll[string](t, f, textColumn(Untyped, texts...)), texts) {
		t.Error("the strings differ")
	}
	if got := fillAll[string](t, f, textColumn(JSON, `"a"`)); got[0] != "a" {
		t.Errorf("the same cell in JSON gave %q", got)
	}
}

func TestAnIndexOutsideTheDictionaryIsBad(t *testing.T) {
	c := &Column{Len: 3, Dictionary: textColumn(Text, "a", "b"), Indices: []int32{1, 2, -1}}
	var bad []int
	Fill(&Filler{}, c, make([]*string, 3), func(i int, err error) {
		if errors.Is(err, errIndex) {
			bad = append(bad, i)
		}
	})
	if !slices.Equal(bad, []int{1, 2}) {
		t.Errorf("the bad rows are %v", bad)
	}
}
