package transfer

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

func TestAResultIsNotMixedWithAnothersParts(t *testing.T) {
	t.Chdir(t.TempDir())
	store, err := connect.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	cp := func(from, to string) error {
		plan, err := NewPlan(t.Context(), store, from, to, true)
		if err != nil {
			return err
		}
		return plan.Run(t.Context(), func(input.File) {})
	}
	write := func(folder string, names ...string) {
		for _, name := range names {
			if err := writeFile(filepath.Join(folder, name), storage.Bytes([]byte(name))); err != nil {
				t.Fatal(err)
			}
		}
	}
	write("new", "_SUCCESS", "part-00000", "labels/part-00000")
	for i, c := range []struct {
		old     string
		refused bool
	}{
		{"part-00001", true},
		{"labels/part-00001", true},
		{"day=3/part-00000.csv", true},
		{"part-00000", false},
		{"notes.txt", false},
		{"another/part-00001", false},
	} {
		folder := fmt.Sprint("old", i)
		write(folder, "_SUCCESS", c.old)
		if err := cp(folder, "az://data/"+folder); err != nil {
			t.Fatal(err)
		}
		for _, to := range []string{folder, "az://data/" + folder} {
			err := cp("new", to)
			if (err != nil) != c.refused || c.refused && !strings.Contains(filepath.ToSlash(err.Error()), c.old) {
				t.Errorf("%s, which holds %s: got %v", to, c.old, err)
			}
		}
	}
}
