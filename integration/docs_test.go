package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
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
	for _, page := range append(findFiles(t, filepath.Join(root, "docs"), ".md"), filepath.Join(root, "README.md")) {
		t.Run(filepath.ToSlash(page[len(root)+1:]), func(t *testing.T) {
			t.Parallel()
			var steps []consoleStep
			for _, block := range readCodeBlocks(t, page) {
				switch block.language {
				case "caddyfile":
					validateBlock(t, block)
				case "console":
					steps = append(steps, parseConsole(t, block)...)
				case "sh", "bash", "shell":
					cited := testedBy.FindStringSubmatch(block.comment)
					if !notRun.MatchString(block.comment) && (cited == nil || !tests[cited[1]]) {
						t.Errorf("line %d: want <!-- tested by TestName --> with a test that exists, or <!-- not run: reason -->; got %q", block.line, block.comment)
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
	for _, file := range findFiles(t, root, "_test.go") {
		source, err := os.ReadFile(file)
		h.Check(t, err)
		for _, match := range testFunction.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

// validateBlock loads a config without starting it, since its sites are not ours.
func validateBlock(t *testing.T, block codeBlock) {
	t.Helper()
	server := h.New(t, block.text)
	for _, variable := range envPlaceholder.FindAllStringSubmatch(block.text, -1) {
		server.Env = append(server.Env, variable[1]+"=value-of-"+variable[1])
	}
	if err := server.Validate(block.text); err != nil {
		t.Errorf("line %d: %v", block.line, err)
	}
}

func runConsole(t *testing.T, steps []consoleStep) {
	t.Helper()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			h.Missing(t, program, "install it with your system's package manager")
		}
	}
	server := newExample(t)
	server.Env = append(server.Env, "PATH="+filepath.Dir(h.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	server.Start()

	onFreePort := strings.NewReplacer(":"+examplePort, ":"+server.Port)
	// A terminal shows no carriage return, and a page cannot show the absence
	// of a last line end.
	asShown := func(output string) string { return strings.TrimRight(strings.ReplaceAll(output, "\r\n", "\n"), "\n") }
	for _, step := range steps {
		var stderr strings.Builder
		cmd := server.Command("sh", "-c", onFreePort.Replace(step.command))
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if got, want := asShown(string(output)), asShown(onFreePort.Replace(step.output)); err != nil || got != want {
			t.Fatalf("$ %sgot  %q\nwant %q\nerror: %v\n%s", step.command, got, want, err, &stderr)
		}
	}
}
