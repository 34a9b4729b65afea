package page

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t testing.TB, source string) (*Pages, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "waiting.html")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(file)
}

func mustLoad(t testing.TB, source string) *Pages {
	t.Helper()
	pages, err := load(t, source)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func documentedTemplate(t testing.TB) string {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/reference/waiting-page.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(manual), "```html")
	source, _, _ := strings.Cut(rest, "```")
	return source
}

func TestDocumentedTemplate(t *testing.T) {
	w := refuse(mustLoad(t, documentedTemplate(t)), postEncoded(Field{"text", "My text"}), waiting)
	expectMention(t, w.Body.String(), "Example Library", ">12<", "My text", "<script>"+script+"</script>")
	expectMention(t, w.Header().Get("Content-Security-Policy"),
		"default-src 'none'", "script-src "+hashSource(script)+";", "style-src 'unsafe-inline';", "img-src 'self' data:")
}

func TestCustomTemplateData(t *testing.T) {
	pages := mustLoad(t, "\ufeff{{.Lang}}|{{.State}}|{{.User}}|{{.Resource}}|{{.Position}}|{{.Estimate}}|{{.HolderNames}}|{{.Title}}|{{.LostMessage}}")
	s := waiting
	s.User, s.Holders, s.Lost = "<b>", []string{"al", "bo"}, "idle"
	want := "en|waiting|&lt;b&gt;|seats|12|about 5 minutes|al, bo|(12) You are in the queue|" + english.LostIdle
	if got := refuse(pages, request(browserAccept), s).Body.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	expectMention(t, refuse(pages, request("*/*"), waiting).Body.String(), waiting.Summary())
}

func TestBadTemplatesFailAtLoad(t *testing.T) {
	for source, want := range map[string]string{
		"one\n{{if}}":                    "waiting.html:2",
		"one\n\n{{.Rank}}":               "waiting.html:3",
		"one\n{{template \"arcs-x\" .}}": "waiting.html:2",
		"one\n{{.Form.Cut}}":             "waiting.html:2",
		"one\n{{index .Holders 0}}":      "waiting.html:2",
		"one\n{{with .Form}}{{range .Fields}}{{.Label}}{{end}}{{end}}": "waiting.html:2",
		"one\n{{if eq .State \"cookies_needed\"}}{{.Oops}}{{end}}":     "cookies_needed",
		"<a href=\"": "waiting.html",
		" \n":        "empty",
	} {
		if _, err := load(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", source, err, want)
		}
	}
	if _, err := New(filepath.Join(t.TempDir(), "absent.html")); err == nil || !strings.Contains(err.Error(), "absent.html") {
		t.Errorf("a missing file: got %v", err)
	}
}

func TestTemplateThatFailsLaterGivesTheBuiltInPage(t *testing.T) {
	pages := mustLoad(t, "half a page {{if eq .Position 12}}{{.Oops}}{{end}}")
	got, want := refuse(pages, request(browserAccept), waiting), refuse(new(Pages), request(browserAccept), waiting)
	if got.Body.String() != want.Body.String() || got.Header().Get("Content-Security-Policy") != builtInPolicy {
		t.Errorf("got %v %s", got.Header(), got.Body)
	}
}
