package page

import (
	"bytes"
	"encoding/json"
	"html"
	"html/template"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const browserAccept = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"

var waiting = Status{State: Waiting, User: "bob", Resource: "seats", Position: 12, EstimateSeconds: 250}

func request(accept string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Accept", accept)
	return r
}

func refuse(p *Pages, r *http.Request, s Status) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	p.Refuse(w, r, http.StatusTooManyRequests, s)
	return w
}

var scripts = regexp.MustCompile(`(?s)<script.*?</script>`)

// markup is a built-in page without its scripts, which hold other states' words.
func markup(r *http.Request, s Status) string {
	return scripts.ReplaceAllString(refuse(new(Pages), r, s).Body.String(), "")
}

func expectMention(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in %.6000q", word, text)
		}
	}
}

func TestFormatFollowsAccept(t *testing.T) {
	for want, headers := range map[string][]string{
		"text/plain": {"", "*/*", "text/*", "image/png", "text/html;q=0", "text/html;q=0, */*", "text/html;q=0.5, */*",
			"text/event-stream", "text/plain, text/html", "text/html;q=oops", "text/html;q=NaN", ",;,", "text/css,*/*;q=0.1"},
		"application/json": {"application/json", "application/json, text/plain, */*", "*/*, application/json", "application/*",
			"text/html;q=0.4, Application/JSON ; charset=utf-8 ; Q=0.5", "text/*;q=0, */*"},
		"text/html": {browserAccept, "TEXT/HTML", "text/html, application/json", "application/json;q=0.9,\ttext/html", "text/*, text/plain;q=0.1"},
	} {
		for _, accept := range headers {
			w := refuse(new(Pages), request(accept), waiting)
			header := w.Header()
			if got := header.Get("Content-Type"); !strings.HasPrefix(got, want) {
				t.Errorf("Accept %q: got %s, want %s", accept, got, want)
			}
			if w.Code != http.StatusTooManyRequests || header.Get("Cache-Control") != "no-store" ||
				header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("Accept %q: got %d with %v", accept, w.Code, header)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	seat := 0
	w := httptest.NewRecorder()
	WriteJSON(w, http.StatusOK, Status{State: Holding, User: "bob", Seat: &seat, Fence: 7})
	if got, want := w.Body.String(), `{"state":"holding","user":"bob","seat":0,"fence":7}`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var got Status
	if err := json.Unmarshal(refuse(new(Pages), request("application/json"), waiting).Body.Bytes(), &got); err != nil || !reflect.DeepEqual(got, waiting) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestText(t *testing.T) {
	for want, s := range map[string]Status{
		"All seats are taken. You are number 12 in the queue.":  waiting,
		"Someone else is using this. Please try again shortly.": {State: Full, Exclusive: true},
		"This is in use by al, bo. Please try again shortly.":   {State: Full, Holders: []string{"al", "bo"}},
		"The name is empty.": {State: BadRequest, Detail: "The name is empty."},
		english.LostIdle + " All seats are taken. Please try again shortly.": {State: Full, Lost: "idle"},
	} {
		if got := refuse(new(Pages), request("*/*"), s).Body.String(); got != want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPageSaysWhereOneStands(t *testing.T) {
	const refresh = `http-equiv="refresh"`
	for _, c := range []struct {
		status    Status
		refreshes bool
		words     []string
	}{
		{waiting, true, []string{"<title>(12) You are in the queue<", ">12<", "about 5 minutes"}},
		{Status{State: Waiting, Position: 1}, true, []string{`data-arcs-if="estimate" hidden`}},
		{Status{State: Free, Position: 1}, true, []string{"<title>It is your turn<"}},
		{Status{State: Full, Lost: "max_hold"}, true, []string{english.FullHeading, english.LostMaxHold}},
		{Status{State: Full, Exclusive: true, Holders: []string{"alice"}, Takeover: true}, true, []string{english.LockedHeading, ">alice<", ">Take over<"}},
		{Status{State: Full, Lost: "takeover"}, false, []string{english.LostTakeover, english.TryAgain}},
		{Status{State: Unavailable}, true, []string{english.UnavailableHeading}},
		{Status{State: CookiesNeeded}, false, []string{english.CookiesHeading}},
		{Status{State: Anonymous}, false, []string{english.AnonymousHeading}},
		{Status{State: Limit, Detail: "Too many."}, false, []string{english.LimitHeading, "Too many."}},
		{Status{State: BadRequest, Detail: "No name."}, false, []string{english.BadRequestHeading, "No name."}},
	} {
		page := markup(request(browserAccept), c.status)
		expectMention(t, page, c.words...)
		if strings.Contains(page, refresh) != c.refreshes || strings.Contains(page, ">Take over<") != c.status.Takeover {
			t.Errorf("%+v: the refresh or the button is wrong in %s", c.status, page)
		}
		if strings.Contains(markup(post(encodedType, "a=b"), c.status), refresh) {
			t.Errorf("%+v: the page of a form refreshes", c.status)
		}
	}
}

func TestEstimatesRoundUp(t *testing.T) {
	for seconds, want := range map[int]string{0: "", 1: "about a minute", 60: "about a minute", 61: "about 2 minutes",
		601: "about 15 minutes", 3600: "about an hour", 7200: "about 2 hours", 7201: "over 2 hours"} {
		if got := english.estimate(seconds); got != want {
			t.Errorf("%d seconds: got %q, want %q", seconds, got, want)
		}
	}
}

func TestSkeletonsMatchTheTemplate(t *testing.T) {
	compare := func(source *template.Template, d *data) {
		var filled, rendered bytes.Buffer
		skeletonFor(source, d).fill(&filled, d)
		renderBuiltIn(&rendered, source, d)
		if html.UnescapeString(filled.String()) != html.UnescapeString(rendered.String()) {
			t.Fatalf("%s in %s, %+v:\ngot  %s\nwant %s", source.Name(), d.Lang, d.Status, &filled, &rendered)
		}
	}
	for _, text := range languages {
		for _, s := range sampleStatuses() {
			s.Resource = "a<&+" + holdersMark
			compare(builtIn, newData(s, text, nil))
		}
	}
	for _, s := range sampleStatuses() {
		for _, part := range parts.Templates() {
			compare(part, newData(s, english, nil))
			for _, s.Interrupted = range []bool{false, true} {
				compare(part, newData(s, english, &Form{Fields: []Field{{"title", "A title"}}, Cut: true}))
			}
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = `"'></textarea></script><img src=x>`
	for _, s := range sampleStatuses() {
		s.User, s.Resource, s.Detail, s.Holders = text, text, text, []string{text}
		for _, r := range []*http.Request{request(browserAccept), postEncoded(Field{text, text})} {
			page := refuse(new(Pages), r, s).Body.String()
			if strings.Contains(page, "<img") || strings.Contains(page, `"'`) || !strings.Contains(page, "&lt;img") {
				t.Fatalf("%s %+v: %s", r.Method, s, page)
			}
		}
	}
}

func TestPolicyCoversThePage(t *testing.T) {
	w := refuse(new(Pages), request(browserAccept), waiting)
	policy := w.Header().Get("Content-Security-Policy")
	for _, tag := range []string{"script", "style"} {
		inline := regexp.MustCompile(`(?s)<` + tag + `>(.*?)</` + tag).FindStringSubmatch(w.Body.String())
		expectMention(t, policy, tag+"-src "+hashSource(inline[1]))
	}
	expectMention(t, policy, "default-src 'none'", "connect-src 'self'")
	if strings.Contains(policy, "unsafe") || strings.Contains(policy, "frame-ancestors") || w.Header().Get("Content-Length") != strconv.Itoa(w.Body.Len()) {
		t.Errorf("the headers are %v", w.Header())
	}
	w = refuse(new(Pages), request(browserAccept), Status{State: Full, Takeover: true})
	expectMention(t, w.Header().Get("Content-Security-Policy"), "frame-ancestors 'self'")
}

func TestLanguageFollowsTheHeader(t *testing.T) {
	for header, want := range map[string]*messages{
		"": english, "*": english, "zh-CN": english, "not a language": english, "en-GB,de;q=0.9": english,
		"de": german, "DE-at": german, "fr;q=0.5, de-CH": german, "fr-CA": french, "es-419,en;q=0.1": spanish,
		"ko,ja;q=0.8": japanese, "de;q=0,ja": japanese, "fr," + strings.Repeat("de;q=0.5,", 1000): french,
	} {
		r := request(browserAccept)
		r.Header.Set("Accept-Language", header)
		for range 2 { // The second choice is a remembered one.
			expectMention(t, markup(r, waiting), `<html lang="`+want.Lang+`"`, want.QueueHeading)
		}
	}
}

func TestEveryLanguageHasEveryMessage(t *testing.T) {
	for _, text := range languages {
		for field, value := range reflect.ValueOf(*text).Fields() {
			if value.IsZero() {
				t.Errorf("%s lacks %s", text.Lang, field.Name)
			} else if text != english && value.Kind() == reflect.String && value.String() == reflect.ValueOf(*english).FieldByIndex(field.Index).String() {
				t.Errorf("%s has %s in English", text.Lang, field.Name)
			}
		}
		for _, step := range text.steps {
			if strings.Contains(step.Text, "%") {
				t.Errorf("%s has the estimate %q", text.Lang, step.Text)
			}
		}
	}
}

// discard keeps a recorder's own costs out of the figures.
type discard struct {
	header http.Header
	size   int
}

func (d *discard) Header() http.Header               { return d.header }
func (*discard) WriteHeader(int)                     {}
func (d *discard) Write(p []byte) (int, error)       { d.size = len(p); return len(p), nil }
func (d *discard) WriteString(s string) (int, error) { d.size = len(s); return len(s), nil }

func BenchmarkRefuse(b *testing.B) {
	for _, c := range []struct {
		name, accept string
		pages        *Pages
	}{
		{"text", "*/*", new(Pages)},
		{"json", "application/json", new(Pages)},
		{"page", browserAccept, new(Pages)},
		{"custom", browserAccept, mustLoad(b, documentedTemplate(b))},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, w := request(c.accept), &discard{header: http.Header{}}
			r.Header.Set("Accept-Language", "en-US,en;q=0.9")
			b.ReportAllocs()
			for b.Loop() {
				clear(w.header)
				c.pages.Refuse(w, r, http.StatusTooManyRequests, waiting)
			}
			b.ReportMetric(float64(w.size), "bytes/reply")
		})
	}
}
