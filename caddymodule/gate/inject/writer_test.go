package inject

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"
)

const plainTag = `<script async src="/s?v=1"></script>`

type fixedPage struct{ editsIfLeftAlone bool }

func (fixedPage) Script(s *Script, _ int, _ http.Header) {
	s.URL, s.Host, s.Paths = "/s?v=1", "app.test", []string{"/s"}
}
func (fixedPage) LeftAlone(http.Header)    {}
func (p fixedPage) EditsIfLeftAlone() bool { return p.editsIfLeftAlone }

func newWriter(request http.Header) (*Writer, *httptest.ResponseRecorder) {
	client := httptest.NewRecorder()
	return NewWriter(client, &http.Request{Header: request}, Script{Version: "1", Integrity: "sha256-x"}, fixedPage{}), client
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// send writes a reply in pieces of the given size, as HTML unless the header says otherwise.
func send(t failer, status int, header http.Header, body []byte, piece int, flush bool) *httptest.ResponseRecorder {
	t.Helper()
	w, client := newWriter(nil)
	defer w.Abandon()
	w.Header().Set("Content-Type", "text/html")
	maps.Copy(w.Header(), header.Clone())
	w.WriteHeader(status)
	for part := range slices.Chunk(body, piece) {
		if n, err := w.Write(part); err != nil || n != len(part) {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(part), err)
		}
		if flush {
			_ = w.FlushError()
		}
	}
	if err := w.Close(); err != nil {
		t.Fatalf("closing: %v", err)
	}
	return client
}

func pack(name string, plain []byte) []byte {
	if codings[name] == nil {
		return plain
	}
	var packed bytes.Buffer
	e := codings[name].encoders.Get().(encoder)
	defer codings[name].encoders.Put(e)
	e.Reset(&packed)
	_, _ = e.Write(plain)
	e.Close()
	return packed.Bytes()
}

func unpack(name string, packed []byte) ([]byte, error) {
	if codings[name] == nil {
		return packed, nil
	}
	d := codings[name].decoders.New().(decoder)
	if err := d.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	return io.ReadAll(d)
}

func TestWhereTheTagGoes(t *testing.T) {
	long := "<!--" + strings.Repeat("x", 980) + "-->"
	// The tag belongs at the @, and nowhere if there is none.
	for _, want := range []string{
		`<!doctype html><html lang=en><head>@<title>a</title></head><body>b`,
		"\xef\xbb\xbf<!DOCTYPE html>\r\n<HTML>\r\n<HEAD id=a>@\r\n<BASE href=//other.test><body>",
		`<!doctype html><!-- <head> -->@<p>no head</p><head>`,
		`<!doctype html>@<header>a</header>`,
		`<html data-a="<head>">@<body>`,
		`<?xml version="1.0"?><html><head>@<script>"<meta http-equiv=content-security-policy content='default-src'>"</script><body>`,
		`@<title>a</title>`,
		`<head>@<meta charset=shift_jis><body>` + "\x82\xa0",
		`<head>` + long + `<meta charset=latin1>@<body>`,
		`<head><base href=a>` + long[:900] + strings.Repeat("x", 65) + `--><meta charset=latin1><body>`,
		`<head>@<meta http-equiv="Content-Security-Policy" content="default-src 'self'"><body>`,
		`<head><title>a</title><meta http-equiv="Content-Security-Policy" content="script-src 'none'"><body>`,
		`<head><meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'self'"><body>`,
		"\xff\xfe<\x00h\x00", "<\x00h\x00t\x00", `{"json": "<head>"}`, `<!-- never ends <head>`, "",
	} {
		for _, piece := range []int{1, 7, 1 << 20} {
			page := strings.Replace(want, "@", "", 1)
			got := send(t, 200, http.Header{"Content-Length": {strconv.Itoa(len(page))}}, []byte(page), piece, false)
			if text := strings.Replace(got.Body.String(), plainTag, "@", 1); text != want || got.Header().Get("Content-Length") != strconv.Itoa(got.Body.Len()) {
				t.Errorf("in pieces of %d, got %q with %v, want %q", piece, text, got.Header(), want)
			}
		}
	}
}

func TestPoliciesGainOnlyThisScript(t *testing.T) {
	const leftAlone = "left alone"
	for _, c := range []struct{ policy, want, attribute string }{
		{"default-src 'self';  img-src *", "default-src 'self';  img-src *", ""},
		{"frame-ancestors 'self'", "frame-ancestors 'self'", ""},
		{"script-src 'nonce-abc' 'strict-dynamic' 'self'", "script-src 'nonce-abc' 'strict-dynamic' 'self'", ` nonce="abc"`},
		{"script-src 'self' 'strict-dynamic' 'sha256-a'", "script-src 'self' 'strict-dynamic' 'sha256-a' 'sha256-x'", ` integrity="sha256-x"`},
		{"script-src 'unsafe-inline'", "script-src 'unsafe-inline' app.test/s", ""},
		{"Default-Src cdn.test", "Default-Src cdn.test; script-src cdn.test 'sha256-x'; connect-src cdn.test app.test/s", ` integrity="sha256-x"`},
		{"default-src 'none'; script-src 'self'", "default-src 'none'; script-src 'self'; connect-src app.test/s", ""},
		{"script-src 'self'; script-src-elem cdn.test", "script-src 'self'; script-src-elem cdn.test 'sha256-x'", ` integrity="sha256-x"`},
		{"script-src 'nonce-a',script-src 'nonce-b'", "script-src 'nonce-a',script-src 'nonce-b' 'sha256-x'", ` nonce="a" integrity="sha256-x"`},
		{"default-src 'none'", leftAlone, ""},
		{"script-src 'self', script-src", leftAlone, ""},
		{"sandbox allow-scripts", leftAlone, ""},
	} {
		want := `<head><script async src="/s?v=1"` + c.attribute + `></script><body>`
		if c.want == leftAlone {
			c.want, want = c.policy, "<head><body>"
		}
		got := send(t, 200, http.Header{policyHeader: {c.policy}}, []byte("<head><body>"), 100, false)
		if policy := got.Header().Get(policyHeader); policy != c.want || got.Body.String() != want {
			t.Errorf("%q gave %q and %s", c.policy, policy, got.Body)
		}
	}
}

func TestARevalidatedPageKeepsItsPolicy(t *testing.T) {
	app := http.Header{"Etag": {`W/"a"`}, policyHeader: {"script-src cdn.test"}}
	page := send(t, 200, app, []byte("<head><body>"), 100, false).Header()
	request := http.Header{"If-None-Match": page["Etag"]}
	w, client := newWriter(request)
	if got := request.Get("If-None-Match"); got != `W/"a"` || page.Get("Etag") == got {
		t.Fatalf("the browser has %s, and the app is asked about %s", page["Etag"], got)
	}
	maps.Copy(w.Header(), app)
	w.WriteHeader(http.StatusNotModified)
	if got := client.Header(); got.Get("Etag") != page.Get("Etag") || got.Get(policyHeader) != page.Get(policyHeader) {
		t.Fatalf("the page had %v, and its 304 has %v", page, got)
	}
}

// A cache replaces each header that a 304 has, and keeps the others.
func TestARevalidatedPageVariesAsBefore(t *testing.T) {
	if got := send(t, 304, nil, nil, 1, false).Header()["Vary"]; got != nil {
		t.Errorf("the page's own Vary would be replaced by %q", got)
	}
	got := send(t, 304, http.Header{"Vary": {"Cookie"}}, nil, 1, false).Header()["Vary"]
	if !slices.Equal(got, []string{"Cookie", "Upgrade-Insecure-Requests"}) {
		t.Errorf("got %q", got)
	}
}

func TestATaggedPageCannotBeResumed(t *testing.T) {
	got := send(t, 200, http.Header{"Accept-Ranges": {"bytes"}}, []byte("<head><body>"), 100, false).Header()
	if got.Get("Accept-Ranges") != "none" {
		t.Fatalf("got %v", got)
	}
}

func TestAStreamedPageStreams(t *testing.T) {
	for name, c := range codings {
		w, client := newWriter(nil)
		maps.Copy(w.Header(), http.Header{"Content-Type": {"text/html"}, "Content-Encoding": {name}})
		app, want := c.encoders.New().(encoder), "<head>"+plainTag
		app.Reset(w)
		_, _ = io.WriteString(app, "<head>")
		for _, part := range []string{"<title>a</title>", "<body>one", "two"} {
			_, _ = io.WriteString(app, part)
			app.Flush()
			_ = w.FlushError()
			want += part
			if got, _ := unpack(name, client.Body.Bytes()); string(got) != want {
				t.Errorf("%s: the client has %q, want %q", name, got, want)
			}
		}
		if w.Close() == nil {
			t.Errorf("%s: a page that was broken off looks whole", name)
		}
	}
}

func TestAFlushedHeaderWaitsOnlyIfTheTagWouldChangeIt(t *testing.T) {
	for _, c := range []struct {
		name, value            string
		editsIfLeftAlone, goes bool
	}{
		{"Cache-Control", "private", false, true},
		{"Content-Encoding", "gzip", false, true},
		{policyHeader, "script-src 'nonce-a'", false, true},
		{"Cache-Control", "private", true, false},
		{"Content-Length", "12", false, false},
		{"Etag", `"a"`, false, false},
		{policyHeader, "script-src cdn.test", false, false},
		{trialPolicyHeader, "script-src cdn.test", false, false},
	} {
		for body, isTagged := range map[string]bool{"<head><body>": true, "not a page": false} {
			w, client := newWriter(nil)
			w.page = fixedPage{c.editsIfLeftAlone}
			maps.Copy(w.Header(), http.Header{"Content-Type": {"text/html"}, c.name: {c.value}})
			w.WriteHeader(http.StatusNotFound)
			if _ = w.FlushError(); client.Flushed != c.goes {
				t.Errorf("%+v: the header has gone: %t", c, client.Flushed)
			}
			_, _ = w.Write(pack(c.value, []byte(body)))
			_ = w.Close()
			got, err := unpack(c.value, client.Body.Bytes())
			if err != nil || client.Code != http.StatusNotFound || (string(got) != body) != isTagged || len(client.Header()["Vary"]) > 1 {
				t.Errorf("%+v: %q became %d %v %q, %v", c, body, client.Code, client.Header(), got, err)
			}
		}
	}
}

var bodies = rapid.Custom(func(t *rapid.T) []byte {
	parts := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"<!doctype html>", "<html>", "<head>", "</head>", "<body>", "<!--", "-->", "<title>", "</title>", "<meta charset=utf-8>", "<", "\n",
		"<base href=a>", `<meta http-equiv=content-security-policy content="default-src">`, strings.Repeat(" ", 1000), strings.Repeat("<link>", 3000),
	})), 0, 8).Draw(t, "parts")
	return []byte(strings.Join(parts, ""))
})

func TestAPageDiffersOnlyByTheTag(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page, name := bodies.Draw(t, "page"), rapid.SampledFrom([]string{"", "gzip", "zstd", "br"}).Draw(t, "coding")
		packed := pack(name, page)
		got := send(t, 200, http.Header{"Content-Encoding": {name}}, packed, len(packed)/rapid.IntRange(1, 20).Draw(t, "pieces")+1, rapid.Bool().Draw(t, "flush"))
		plain, err := unpack(name, got.Body.Bytes())
		before, after, tagged := bytes.Cut(plain, []byte(plainTag))
		if err != nil || !bytes.Equal(slices.Concat(before, after), page) || !tagged && !bytes.Equal(got.Body.Bytes(), packed) {
			t.Fatalf("got %q, %v", plain, err)
		}
	})
}

func TestEveryOtherReplyPassesByteForByte(t *testing.T) {
	type kind struct {
		status      int
		name, value string
	}
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.SampledFrom([]kind{
			{206, "Content-Range", "bytes 0-9/99"}, {302, "Location", "/"}, {200, "Content-Type", "application/xhtml+xml"},
			{200, "Content-Type", "text/plain"}, {200, "Content-Type", "text/html; charset=UTF-16LE"},
			{200, "Content-Disposition", "Attachment; filename=a.html"}, {200, "Cache-Control", "public, No-Transform"},
			{200, policyHeader, "sandbox"}, {200, "Content-Digest", "sha-256=:a:"}, {200, "Content-Encoding", "compress"},
			// These bodies are not what their coding says.
			{200, "Content-Encoding", "gzip"}, {200, "Content-Encoding", "zstd"},
		}).Draw(t, "kind")
		body := append([]byte("<head>"), bodies.Draw(t, "body")...)
		header := http.Header{"Content-Type": {"text/html"}, "Etag": {`"a"`}, "Content-Length": {strconv.Itoa(len(body))}}
		header.Set(k.name, k.value)
		got := send(t, k.status, header, body, len(body)/rapid.IntRange(1, 20).Draw(t, "pieces")+1, rapid.Bool().Draw(t, "flush"))
		if !bytes.Equal(got.Body.Bytes(), body) || !reflect.DeepEqual(got.Header(), header) || got.Code != k.status {
			t.Fatalf("got %d %v %q", got.Code, got.Header(), got.Body)
		}
	})
}

// FuzzTag checks with a whole parser that the tag is an element, and that the rest of the document is as it was.
func FuzzTag(f *testing.F) {
	for _, seed := range []string{"<!doctype html><html a=b><head c=d><title>a</title></head><body e=f>g", "<!-- a --> <p>b", "<html><frameset>", "<meta charset=a>"} {
		f.Add([]byte(seed), uint8(3))
	}
	render := func(t *testing.T, page []byte) string {
		document, err := html.Parse(bytes.NewReader(bytes.TrimPrefix(page, byteOrderMark)))
		var text strings.Builder
		if err != nil || html.Render(&text, document) != nil {
			t.Skip("the parser's own limits leave nothing to compare")
		}
		return text.String()
	}
	f.Fuzz(func(t *testing.T, page []byte, piece uint8) {
		got := send(t, 200, nil, page, int(piece)+1, piece%2 == 0).Body.Bytes()
		if bytes.Equal(got, page) {
			return
		}
		before, after, found := strings.Cut(render(t, got), `<script async="" src="/s?v=1"></script>`)
		if len(got) != len(page)+len(plainTag) || !found || before+after != render(t, page) {
			t.Fatalf("%q became %q", page, got)
		}
	})
}
