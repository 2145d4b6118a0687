// Package manual runs the commands and programs of the README and of every page under docs/.
// The end of docs/README.md says how a page marks what is run and compared.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
)

const (
	module = "github.com/whorl-mr/whorl"
	root   = "../.."
)

func TestMain(m *testing.M) { rig.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// page is a Markdown file, named from the project's root.
type page struct{ name, text string }

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	check(t, err)
	for _, file := range append(files, filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md")) {
		text, err := os.ReadFile(file)
		check(t, err)
		pages = append(pages, page{strings.TrimPrefix(filepath.ToSlash(file), root+"/"), string(text)})
	}
	return pages
}

// block is a page's fenced text, or a command that it hides in a comment.
type block struct {
	language, text string
	// file is the name under which the page tells the reader to save the block, if it does.
	file string
	line int
}

var (
	fenceOrHidden = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$|^<!-- test: (.*?) -->$")
	savedAs       = regexp.MustCompile("`([\\w./=-]+\\.\\w+)`:\\s*$")
	notRun        = regexp.MustCompile(`<!-- not run: .* -->\s*$`)
)

// blocks returns the blocks that the page does not mark as not run.
func (p page) blocks() (blocks []block) {
	from := 0
	for _, at := range fenceOrHidden.FindAllStringSubmatchIndex(p.text, -1) {
		before := p.text[from:at[0]]
		from = at[1]
		b := block{line: 1 + strings.Count(p.text[:at[0]], "\n")}
		if hidden := at[6] >= 0; hidden {
			b.language, b.text = "sh", p.text[at[6]:at[7]]
		} else {
			b.language, b.text = p.text[at[2]:at[3]], p.text[at[4]:at[5]]
		}
		if name := savedAs.FindStringSubmatch(before); name != nil && b.language != "console" && b.language != "sh" {
			b.file = name[1]
		}
		if !notRun.MatchString(before) {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	notInLinks = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, anchors, indexed := readPages(t), map[string]bool{}, map[string]bool{}
	for _, p := range pages {
		for _, title := range heading.FindAllStringSubmatch(fenceOrHidden.ReplaceAllString(p.text, ""), -1) {
			anchors[p.name+"#"+strings.ReplaceAll(notInLinks.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
		}
	}
	for _, p := range pages {
		prose := codeSpan.ReplaceAllString(fenceOrHidden.ReplaceAllString(p.text, ""), "")
		for _, to := range link.FindAllStringSubmatch(prose, -1) {
			target := p.name
			if to[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(p.name), to[1]))
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil || to[2] != "" && !anchors[target+"#"+to[2]] {
				t.Errorf("%s: the link %s leads nowhere", p.name, to[0][1:])
			}
			indexed[target] = indexed[target] || p.name == "README.md"
		}
	}
	for _, p := range pages {
		if p.name != "README.md" && !indexed[p.name] {
			t.Errorf("README.md has no link to %s", p.name)
		}
	}
}
