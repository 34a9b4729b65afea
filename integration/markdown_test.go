package integration

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// codeBlock is a fenced block of a Markdown page.
type codeBlock struct {
	language, text string
	line           int
	// comment is the HTML just before the block, if any.
	comment string
}

// findFiles lists the files below dir whose names end in suffix.
func findFiles(t *testing.T, dir, suffix string) (files []string) {
	t.Helper()
	h.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, suffix) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func readCodeBlocks(t *testing.T, page string) (blocks []codeBlock) {
	t.Helper()
	source, err := os.ReadFile(page)
	h.Check(t, err)
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	h.Check(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if fenced, ok := node.(*ast.FencedCodeBlock); ok && entering && fenced.Lines().Len() > 0 {
			block := codeBlock{
				language: strings.ToLower(string(fenced.Language(source))),
				text:     string(fenced.Lines().Value(source)),
				line:     bytes.Count(source[:fenced.Lines().At(0).Start], []byte("\n")),
			}
			if html, ok := fenced.PreviousSibling().(*ast.HTMLBlock); ok {
				block.comment = strings.TrimSpace(string(html.Lines().Value(source)))
			}
			blocks = append(blocks, block)
		}
		return ast.WalkContinue, nil
	}))
	return blocks
}

// consoleStep is a command of a console block, with what it prints.
type consoleStep struct{ command, output string }

func parseConsole(t *testing.T, block codeBlock) (steps []consoleStep) {
	t.Helper()
	for line := range strings.Lines(block.text) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch last := len(steps) - 1; {
		case isCommand:
			steps = append(steps, consoleStep{command: command})
		case last < 0:
			t.Fatalf("line %d: a console block starts with \"$ \"", block.line)
		case strings.HasSuffix(steps[last].command, "\\\n"):
			steps[last].command += line
		default:
			steps[last].output += line
		}
	}
	return steps
}
