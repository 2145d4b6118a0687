package codec

import (
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"
	"unsafe"
)

// web has all that makes a checksum hard: cycles through maps, pointers as keys, padding, a lock and an interface.
type web struct {
	mu     sync.Mutex
	nodes  map[string]*webNode
	marked map[*webNode]bool
	padded []padded
	any    any
}

type webNode struct {
	weight float64
	links  map[int]*webNode
}

func newWeb() *web {
	w := &web{nodes: map[string]*webNode{}, marked: map[*webNode]bool{}, padded: []padded{{1, 2}}, any: []int32{7}}
	for i := range 50 {
		w.nodes[fmt.Sprint(i)] = &webNode{weight: float64(i % 3), links: map[int]*webNode{}}
	}
	for i := range 50 {
		node := w.nodes[fmt.Sprint(i)]
		node.links[0], node.links[1] = w.nodes[fmt.Sprint(i*7%50)], w.nodes[fmt.Sprint(i/2)]
		w.marked[node] = i%5 == 0
	}
	return w
}

func TestChecksumFollowsContentAlone(t *testing.T) {
	want := Checksum(newWeb())
	for range 20 {
		w := newWeb()
		w.mu.Lock()
		bytesAt(unsafe.Pointer(&w.padded[0]), 8)[3] = 0xFF
		if Checksum(w) != want {
			t.Fatal("equal values have different sums")
		}
	}
	for name, change := range map[string]func(*web){
		"a number":         func(w *web) { w.nodes["9"].weight++ },
		"a link":           func(w *web) { w.nodes["9"].links[0] = w.nodes["16"] },
		"two nodes' names": func(w *web) { w.nodes["0"], w.nodes["3"] = w.nodes["3"], w.nodes["0"] },
		"a mark":           func(w *web) { w.marked[w.nodes["1"]] = true },
		"a padded field":   func(w *web) { w.padded[0].A++ },
		"a dynamic type":   func(w *web) { w.any = []uint32{7} },
		"a length":         func(w *web) { w.any = []int32{7, 0} },
	} {
		w := newWeb()
		if change(w); Checksum(w) == want {
			t.Errorf("the sum ignores %s", name)
		}
	}
	if Checksum([]int{}) == Checksum([]int(nil)) {
		t.Error("the sum ignores nil")
	}
}

func TestAliased(t *testing.T) {
	type pointing struct {
		All  []padded
		Best *padded
	}
	one, numbers, all, table := 1, make([]float64, 10), make([]padded, 3), map[int]int{}
	ring := &tree{}
	ring.Next = ring
	for name, c := range map[string]struct {
		value any
		want  bool
	}{
		"one pointer twice":      {[]*int{&one, &one}, true},
		"one map twice":          {[]map[int]int{table, table}, true},
		"a cycle":                {ring, true},
		"a pointer into a slice": {pointing{all, &all[1]}, true},
		"slices that overlap":    {[][]float64{numbers[:6], numbers[5:]}, true},
		"a time with a zone":     {time.Unix(0, 0).In(time.FixedZone("X", 60)), true},
		"slices of one array":    {[][]float64{numbers[:5], numbers[5:]}, false},
		"equal values":           {[]*int{new(1), new(1)}, false},
		"one string twice":       {[]string{"same", "same"}, false},
		"a tree":                 {sample().Tree, false},
	} {
		if got := Aliased(c.value); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestLongListIsWalked(t *testing.T) {
	var list *tree
	for range 2 * maxDepth {
		list = &tree{Next: list}
	}
	if got, want := Footprint(list), int64(2*maxDepth*unsafe.Sizeof(*list)); got < want || got > want+64 {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestTimesKeepTheirZones(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	c := mustFor[time.Time](t)
	// The fixed zone has the name of one with summer time.
	for _, zone := range []*time.Location{newYork, time.UTC, time.Local, time.FixedZone("CET", 3600)} {
		sent, got := time.Date(2026, 3, 7, 12, 0, 0, 5, zone), time.Time{}
		_, err := c.Decode(c.Append(nil, &sent), &got)
		if later, want := got.AddDate(0, 0, 30).String(), sent.AddDate(0, 0, 30).String(); err != nil || later != want {
			t.Errorf("got %s, want %s: %v", later, want, err)
		}
	}
}

func TestLayoutFollowsFields(t *testing.T) {
	type renamed padded
	if Layout(reflect.TypeFor[renamed]()) != Layout(reflect.TypeFor[padded]()) {
		t.Error("a type's name changes its layout")
	}
	seen := map[string]bool{}
	for _, v := range []any{
		struct{ A, B int }{}, struct{ B, A int }{}, struct{ A, B, C int }{}, struct{ A, B uint }{},
		[]int{}, new(int), [2]int{}, [3]int{}, map[int]string{}, map[string]int{}, tree{}, time.Time{},
	} {
		layout := Layout(reflect.TypeOf(v))
		if seen[layout] {
			t.Errorf("%T has another type's layout, %s", v, layout)
		}
		seen[layout] = true
	}
}
