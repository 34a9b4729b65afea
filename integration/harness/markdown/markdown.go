// Package markdown reads the code blocks of the docs, so that tests can run them.
package markdown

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

// CodeBlock is a fenced block of a Markdown page.
type CodeBlock struct {
	Language, Text string
	Line           int
	// Comment is the HTML just before the block, if any.
	Comment string
}

// FindFiles lists the files below dir whose names end in suffix.
func FindFiles(t *testing.T, dir, suffix string) (files []string) {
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

// ReadCodeBlocks returns the fenced blocks of a page that are not empty.
func ReadCodeBlocks(t *testing.T, page string) (blocks []CodeBlock) {
	t.Helper()
	source, err := os.ReadFile(page)
	h.Check(t, err)
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	h.Check(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if fenced, ok := node.(*ast.FencedCodeBlock); ok && entering && fenced.Lines().Len() > 0 {
			block := CodeBlock{
				Language: strings.ToLower(string(fenced.Language(source))),
				Text:     string(fenced.Lines().Value(source)),
				Line:     bytes.Count(source[:fenced.Lines().At(0).Start], []byte("\n")),
			}
			if html, ok := fenced.PreviousSibling().(*ast.HTMLBlock); ok {
				block.Comment = strings.TrimSpace(string(html.Lines().Value(source)))
			}
			blocks = append(blocks, block)
		}
		return ast.WalkContinue, nil
	}))
	return blocks
}

// ConsoleStep is a command of a console block, with what it prints.
type ConsoleStep struct{ Command, Output string }

// ParseConsole splits a console block at its prompts.
func ParseConsole(t *testing.T, block CodeBlock) (steps []ConsoleStep) {
	t.Helper()
	for line := range strings.Lines(block.Text) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch last := len(steps) - 1; {
		case isCommand:
			steps = append(steps, ConsoleStep{Command: command})
		case last < 0:
			t.Fatalf("line %d: a console block starts with \"$ \"", block.Line)
		case strings.HasSuffix(steps[last].Command, "\\\n"):
			steps[last].Command += line
		default:
			steps[last].Output += line
		}
	}
	return steps
}
