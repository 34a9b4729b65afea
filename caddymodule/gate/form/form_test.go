package form

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const encoded = "application/x-www-form-urlencoded"

func post(t *testing.T, query, contentType, body string) *http.Request {
	t.Helper()
	ctx := context.WithValue(t.Context(), caddyhttp.VarsCtxKey, map[string]any{})
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/?"+query, strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	return r
}

// parts takes names and values in turn. A name that starts with @ is a file's.
func parts(fields ...string) (contentType, body string) {
	var text strings.Builder // Writing to it cannot fail.
	w := multipart.NewWriter(&text)
	for i := 0; i < len(fields); i += 2 {
		if name, isFile := strings.CutPrefix(fields[i], "@"); isFile {
			file, _ := w.CreateFormFile(name, "notes.txt")
			_, _ = io.WriteString(file, fields[i+1])
		} else {
			_ = w.WriteField(name, fields[i+1])
		}
	}
	w.Close()
	return w.FormDataContentType(), text.String()
}

func TestFieldIsReadAndTheBodyKept(t *testing.T) {
	large := strings.Repeat("x", maxBody+step)
	type sent struct{ query, contentType, body string }
	inParts := func(fields ...string) sent {
		contentType, body := parts(fields...)
		return sent{"id=query", contentType, body}
	}
	for request, want := range map[sent]string{
		{"id=query", encoded, "text=100%&id=team%3Aplan;x+y"}:               "team:plan;x y",
		{"id=query", "Application/X-WWW-Form-Urlencoded; x", "%69d=Gr%FCn"}: "Grün",
		{"id=a;b", encoded, "text=a"}:                                       "a;b",
		{"id=query", "application/json", `{"id":"json"}`}:                   "query",
		{"", encoded, "id=a&id=a"}:                                          "a",
		{"", encoded, "id=a&id=b"}:                                          "ambiguous",
		{"", encoded, "text=" + large[:3*step] + "&id=late"}:                "late",
		{"id=query", encoded, "text=" + large + "&id=hidden"}:               "413",
		{"id=query", encoded, strings.Repeat("a=1&", maxFields+1) + "id=x"}: "413",
		inParts("@id", "file", "id", "plan"):                                "plan",
		inParts("id", "plan", "@upload", large):                             "plan",
		inParts("text", large, "id", "hidden"):                              "413",
	} {
		r := post(t, request.query, request.contentType, request.body)
		f, err := Read(r)
		got, ambiguous := f.Value(r, "id")
		if raised, ok := errors.AsType[caddyhttp.HandlerError](err); ok && raised.StatusCode == http.StatusRequestEntityTooLarge {
			got = "413"
		} else if ambiguous != nil {
			got = "ambiguous"
		}
		if body, _ := io.ReadAll(r.Body); got != want || string(body) != request.body {
			t.Errorf("%.80q: got %q and %d bytes, want %q and %d", request.body, got, len(body), want, len(request.body))
		}
	}
}

func TestMatcher(t *testing.T) {
	var m Matcher
	if err := m.UnmarshalCaddyfile(caddyfile.NewTestDispenser("arcs_form do edit\narcs_form do save\narcs_form text")); err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]bool{
		"text=": true, "text=secret&do=save": true, "text=a&do%5Bsave%5D=1": true, "text=a&do=show&do=edit": true,
		"text=a&do=show": false, "text=a&do[cancel]=1": false, "do=edit": false,
	} {
		r := post(t, "do=edit", encoded, body)
		if got, err := m.MatchWithError(r); got != want || err != nil || Known(r).Used().Get("text") != "" {
			t.Errorf("%s: got %t, %v, having used %v", body, got, err, Known(r).Used())
		}
	}
	if new(Matcher).UnmarshalCaddyfile(caddyfile.NewTestDispenser("arcs_form")) == nil {
		t.Error("a matcher with no field was accepted")
	}
}

func TestLateFieldThatMattersNeverReachesTheApp(t *testing.T) {
	large := strings.Repeat("x", maxBody+3*step)
	for late, refused := range map[[2]string]bool{
		{"do", "save"}: true, {"do[save]", "1"}: true, {"id", "other"}: true, {"id", large}: true,
		{"do", "attach"}: false, {"id", "plan"}: false, {"text", large}: false, {"@id", "a file"}: false,
	} {
		contentType, body := parts("id", "plan", "@upload", large, late[0], late[1], "last", "1")
		body += "An epilogue." + large[:2*step]
		r := post(t, "", contentType, body)
		matched, err := Matcher{"do": {"save"}}.MatchWithError(r)
		if id, _ := Known(r).Value(r, "id"); matched || err != nil || id != "plan" {
			t.Fatalf("got %t, %v and %q", matched, err, id)
		}
		got, err := io.ReadAll(r.Body)
		raised, _ := errors.AsType[caddyhttp.HandlerError](err)
		if refused && (raised.StatusCode != http.StatusRequestEntityTooLarge || !strings.HasSuffix(string(got), "xxx") || len(got) > len(large)+step) ||
			!refused && (err != nil || string(got) != body) {
			t.Errorf("%.20q: the app got %d of %d bytes, and %v", late, len(got), len(body), err)
		}
	}
}

func TestEndlessHeadersAfterALargeFileAreNotKept(t *testing.T) {
	contentType, body := parts("@upload", strings.Repeat("x", maxBody+3*step), strings.Repeat("n", 2*maxHeld), "1")
	r := post(t, "", contentType, body)
	if _, err := Read(r); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, r.Body); err == nil || Known(r).rest.held.Len() > maxHeld+step {
		t.Errorf("got %v, with %d bytes held", err, Known(r).rest.held.Len())
	}
}
