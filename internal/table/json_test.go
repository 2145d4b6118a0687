package table

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// checkJSON compares the scanner with the standard library.
func checkJSON(t *testing.T, text string) {
	t.Helper()
	var items []string
	valid := EachItem(text, func(_, value string) { items = append(items, value) })
	if valid != json.Valid([]byte(text)) && len(text) < 2*maxNesting {
		t.Fatalf("%q: valid is %v", text, valid)
	}
	var want []json.RawMessage
	if valid && json.Unmarshal([]byte(text), &want) == nil && len(want) != len(items) {
		t.Fatalf("%q: got the items %q", text, items)
	}
}

func TestScannerAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tokens := []string{"[", "]", "[1,", "]", "{", "}", `{"a":`, ",", ":", " ", `"`, `"a long key"`, `\`, `\u00e9`, `\u0`, "\t", "é", "0", "12", "-", ".", "e", "+", "true", "nul", "null"}
	for range 200_000 {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString(tokens[random.IntN(len(tokens))])
		}
		checkJSON(t, text.String())
	}
	if EachItem(strings.Repeat("[", 1<<20)+strings.Repeat("]", 1<<20), nil) {
		t.Error("nesting has no limit")
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a":[1,-2.5e+3,{"b":null}],"c\n":"\u00e9 and more"}`)
	f.Fuzz(checkJSON)
}

func TestNames(t *testing.T) {
	index := NewIndex([]string{"order_id", "Price ($)", "CD4+", "CD4-", "_id", "id", "x1.5", "x15", "Größe"})
	for name, want := range map[string]int{"OrderID": 0, "order-id": 0, "price": 1, "cd4-": 3, "ID": 5, "x1_5": 6, "X15": 7, "GRÖßE": 8, "!id": -1, "price %": -1} {
		if found := index.Find(name); want < 0 && found != nil || want >= 0 && (len(found) != 1 || found[0] != want) {
			t.Errorf("%s: found %v, want %d", name, found, want)
		}
	}
	if found, _ := index.Same("price"); found != nil {
		t.Errorf("another file's price matches %v", found)
	}
}

// Each damaged object follows a whole one, whose pattern it nearly has.
func TestAPatternChangesNoResult(t *testing.T) {
	const object = `{"id":12,"type":"a\"b","ctx":{"id":[1,{}], "ms":-1.5e3},"Name":null}`
	split := func(objects ...string) string {
		last, result := len(objects)-1, ""
		for _, column := range NewKeys([][]string{{"id"}, {"name"}}).Split(JSONColumn(objects), func(row int, err error) { result += fmt.Sprint(row-last, err) }) {
			result += " " + column.Texts[last]
		}
		return result
	}
	for i := range len(object) {
		for _, other := range []string{"", "0", "x", `"`, ",", "}", " ", `,"id":7`} {
			for _, changed := range []string{object[:i] + other + object[i+1:], object[:i] + other + object[i:], object[:i]} {
				if got, want := split(object, changed), split(changed); got != want {
					t.Fatalf("%s: got %s, want %s", changed, got, want)
				}
			}
		}
	}
}
