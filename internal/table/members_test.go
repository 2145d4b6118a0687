package table

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestMembers(t *testing.T) {
	type base struct{ ID, Hidden int32 }
	type tree struct {
		base
		Hidden  string
		Price   *float64  `parquet:"price,decimal(2:12)"`
		Day     time.Time `json:"day" parquet:",date"`
		Note    string    `csv:"-" json:"note,omitempty"`
		Child   *tree
		private int
	}
	_ = tree{}.private
	for format, want := range map[string]string{
		"csv":  "ID[ID] Hidden[Hidden] price[Price price]? day[Day day] Child[Child]?",
		"json": "ID[ID] Hidden[Hidden] price[Price price]? day[day] note[note]? Child[Child]?",
	} {
		members, err := Members(reflect.TypeFor[tree](), format)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, m := range members {
			got = append(got, m.Name+fmt.Sprint(m.Names)+map[bool]string{true: "?"}[m.Optional])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", format, got, want)
		}
		if m := members; m[0].Bits != 32 || m[1].Kind != Text || m[2].Scale != 2 || m[3].Kind != Date || m[len(m)-1].Kind != JSON {
			t.Errorf("%s: wrong types in %+v", format, m)
		}
	}
	if _, err := Members(reflect.TypeFor[struct{ C chan int }](), "csv"); err == nil || !strings.Contains(err.Error(), "field C") {
		t.Errorf("got %v", err)
	}
}
