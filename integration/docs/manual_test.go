package docs

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

var (
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	htmlImage   = regexp.MustCompile(`<img src="([^"]+)"`)
	// quotedMessages matches a table's cell that has only messages. Those of
	// other programs follow a word that says whose they are.
	quotedMessages = regexp.MustCompile("(?m)^(?:\\| \\d+ )?\\| `(.+?)` \\|")
)

// outline is where a page leads, and where in it others can lead.
type outline struct {
	links   []string
	anchors map[string]bool
}

func readOutline(t *testing.T, checkout fs.FS, page string) outline {
	t.Helper()
	source, err := fs.ReadFile(checkout, page)
	h.Check(t, err)
	o := outline{anchors: map[string]bool{}}
	h.Check(t, ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			o.links = append(o.links, string(node.Destination))
		case *ast.Image:
			o.links = append(o.links, string(node.Destination))
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			o.anchors[strings.ReplaceAll(title, " ", "-")] = true
		}
		return ast.WalkContinue, nil
	}))
	for _, image := range htmlImage.FindAllSubmatch(source, -1) {
		o.links = append(o.links, string(image[1]))
	}
	return o
}

func TestLinksLeadSomewhereAndTheReadmeToEveryPage(t *testing.T) {
	t.Parallel()
	root := h.Root(t)
	checkout, pages := os.DirFS(root), map[string]outline{}
	for _, file := range append(markdown.FindFiles(t, filepath.Join(root, "docs"), ".md"), filepath.Join(root, "README.md")) {
		page := filepath.ToSlash(file[len(root)+1:])
		pages[page] = readOutline(t, checkout, page)
	}
	leadsTo := map[string][]string{}
	for page, o := range pages {
		for _, link := range o.links {
			address, err := url.Parse(link)
			h.Check(t, err)
			if address.IsAbs() {
				continue
			}
			target := page
			if address.Path != "" {
				target = path.Join(path.Dir(page), address.Path)
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
			} else if address.Fragment != "" && !pages[target].anchors[address.Fragment] {
				t.Errorf("%s links to %s, which is not a heading", page, link)
			}
			leadsTo[page] = append(leadsTo[page], target)
		}
	}
	near := map[string]bool{"README.md": true}
	for _, first := range leadsTo["README.md"] {
		near[first] = true
		for _, second := range leadsTo[first] {
			near[second] = true
		}
	}
	for page := range pages {
		if !near[page] {
			t.Errorf("%s is more than two links away from the README", page)
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	t.Parallel()
	read := func(file string) string {
		contents, err := os.ReadFile(file)
		h.Check(t, err)
		return string(contents)
	}
	var code strings.Builder
	for _, folder := range []string{"arcs", "caddymodule", "protocol"} {
		for _, file := range markdown.FindFiles(t, filepath.Join(h.Root(t), folder), ".go") {
			if !strings.HasSuffix(file, "_test.go") {
				code.WriteString(read(file))
			}
		}
	}
	cells := quotedMessages.FindAllStringSubmatch(read(filepath.Join(h.Root(t), "docs", "reference", "errors.md")), -1)
	if len(cells) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, cell := range cells {
		for message := range strings.SplitSeq(cell[1], "`, `") {
			if !strings.Contains(code.String(), message) {
				t.Errorf("the code has no message %q", message)
			}
		}
	}
}
