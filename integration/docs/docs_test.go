package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

var (
	testedBy       = regexp.MustCompile(`^<!-- tested by (Test\w+) -->$`)
	notRun         = regexp.MustCompile(`^<!-- not run: \S`)
	testFunction   = regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	envPlaceholder = regexp.MustCompile(`\{(?:env\.|\$)(\w+)\}`)
)

// TestDocs keeps the manual true. A caddyfile block is a whole config that
// validates. A page's console blocks run in order against a fresh
// Caddyfile.example, and print what they show. An sh block follows a comment
// that names its test, or says why it is not run.
func TestDocs(t *testing.T) {
	t.Parallel()
	root := h.Root(t)
	tests := testNames(t, root)
	for _, page := range append(markdown.FindFiles(t, filepath.Join(root, "docs"), ".md"), filepath.Join(root, "README.md")) {
		t.Run(filepath.ToSlash(page[len(root)+1:]), func(t *testing.T) {
			t.Parallel()
			var steps []markdown.ConsoleStep
			for _, block := range markdown.ReadCodeBlocks(t, page) {
				switch block.Language {
				case "caddyfile":
					validateBlock(t, block)
				case "console":
					steps = append(steps, markdown.ParseConsole(t, block)...)
				case "sh", "bash", "shell":
					cited := testedBy.FindStringSubmatch(block.Comment)
					if !notRun.MatchString(block.Comment) && (cited == nil || !tests[cited[1]]) {
						t.Errorf("line %d: want <!-- tested by TestName --> with a test that exists, or <!-- not run: reason -->; got %q", block.Line, block.Comment)
					}
				}
			}
			if len(steps) > 0 {
				runConsole(t, steps)
			}
		})
	}
}

func testNames(t *testing.T, root string) map[string]bool {
	t.Helper()
	names := map[string]bool{}
	for _, file := range markdown.FindFiles(t, root, "_test.go") {
		source, err := os.ReadFile(file)
		h.Check(t, err)
		for _, match := range testFunction.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

// validateBlock loads a config without starting it, since its sites are not ours.
func validateBlock(t *testing.T, block markdown.CodeBlock) {
	t.Helper()
	server := h.New(t, block.Text)
	for _, variable := range envPlaceholder.FindAllStringSubmatch(block.Text, -1) {
		server.Env = append(server.Env, variable[1]+"=value-of-"+variable[1])
	}
	if err := server.Validate(block.Text); err != nil {
		t.Errorf("line %d: %v", block.Line, err)
	}
}

func runConsole(t *testing.T, steps []markdown.ConsoleStep) {
	t.Helper()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			h.Missing(t, program, "install it with your system's package manager")
		}
	}
	server := h.NewExample(t)
	server.Env = append(server.Env, "PATH="+filepath.Dir(h.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	server.Start()

	onFreePort := strings.NewReplacer(":"+h.ExamplePort, ":"+server.Port)
	// A terminal shows no carriage return, and a page cannot show the absence
	// of a last line end.
	asShown := func(output string) string { return strings.TrimRight(strings.ReplaceAll(output, "\r\n", "\n"), "\n") }
	for _, step := range steps {
		var stderr strings.Builder
		cmd := server.Command("sh", "-c", onFreePort.Replace(step.Command))
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if got, want := asShown(string(output)), asShown(onFreePort.Replace(step.Output)); err != nil || got != want {
			t.Fatalf("$ %sgot  %q\nwant %q\nerror: %v\n%s", step.Command, got, want, err, &stderr)
		}
	}
}
