package whorl_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/whorl-mr/whorl"

// layers lists the folders from the top down; the first that matches a package counts.
var layers = [][]string{
	{"/cmd"},
	{"/jobs", "/examples"},
	{"/whorltest"},
	{"."},
	{"/internal/cli", "/internal/ui", "/internal/metrics", "/internal/submit", "/internal/plan"},
	{"/worker"},
	{"/runtime"},
	{"/cache", "/taskqueue"},
	{"/internal"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool {
			return folder == "." && pkg == module || strings.HasPrefix(pkg+"/", module+folder+"/")
		})
	})
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{if or .Doc (not .GoFiles)}}documented{{else}}bare{{end}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, layer := fields[0], layerOf(fields[0])
		if layer < 0 || fields[1] == "bare" {
			t.Errorf("%s needs a layer and a comment that says what it owns", pkg)
		}
		for _, imported := range fields[2:] {
			below := layerOf(imported)
			if below >= 0 && below < layer {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
			if layer == layerOf(module+"/examples") && below > layerOf(module) {
				t.Errorf("%s imports %s, which a user's job cannot", pkg, imported)
			}
		}
	}
}
