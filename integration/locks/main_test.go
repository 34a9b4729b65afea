// Package locks tests edit locks, in front of a small wiki that has no defences of its own.
package locks

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// wiki shows an editor at /edit/<name>, which posts back to it. It also has /wiki.php, which goes by the fields do and id.
type wiki struct {
	mu    sync.Mutex
	pages map[string]string
	// requests has the user, method and URI of each.
	requests []string
}

func (k *wiki) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	user := r.Header.Get(h.UserHeader)
	k.requests = append(k.requests, user+" "+r.Method+" "+r.RequestURI)
	w.Header().Set("Content-Type", "text/html")
	name, editing := strings.CutPrefix(r.URL.Path, "/edit/")
	if r.URL.Path == "/wiki.php" {
		name, editing = r.FormValue("id"), r.FormValue("do") != ""
	}
	text, saving := r.PostFormValue("text"), r.PostForm.Has("text")
	switch {
	case user == "outsider" && name != "":
		http.Error(w, "No such page.", http.StatusNotFound)
	case user == "guest" || r.Header.Get("Cookie") == "session=expired":
		http.Redirect(w, r, "/login?then="+r.Method, http.StatusFound)
	case user == "unwelcome" || r.Header.Get("Cookie") == "session=revoked":
		fmt.Fprint(w, "<h1>Permission denied</h1>")
	case user == "stranger":
		http.Redirect(w, r, "/welcome", http.StatusFound)
	case r.PostForm.Has("then"):
		k.pages[name] = text
		http.Redirect(w, r, r.PostFormValue("then"), http.StatusSeeOther)
	case user == "reader" && r.URL.Path == "/may-write":
		http.Error(w, "You may only read.", http.StatusForbidden)
	case strings.HasPrefix(r.URL.Path, "/store/"):
		http.Redirect(w, r, strings.Replace(r.URL.Path, "store", "page", 1), http.StatusSeeOther)
	case r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/save/"):
		http.NotFound(w, r)
	case !editing:
		fmt.Fprint(w, `<!doctype html><title>Wiki</title><p>A page.<form method=post action=/wiki.php><input type=hidden name=id value=plan><button name=do value=edit>Edit</button></form>`)
	case text == "invalid":
		http.Error(w, "That is not valid.", http.StatusUnprocessableEntity)
	case saving && !r.PostForm.Has("preview"):
		if k.pages[name] = text; r.PostForm.Has("stay") {
			fmt.Fprint(w, `<p>Saved. <form method=post><input name=q><textarea name=comment></textarea></form>`)
		} else {
			http.Redirect(w, r, "/page", http.StatusSeeOther)
		}
	default:
		if !saving {
			text = k.pages[name]
		}
		fmt.Fprintf(w, `<!doctype html><title>Editor</title><form method=post><input type=hidden name=id value="%s"><textarea name=text>%s</textarea>
			<button name=do value=save id=save>Save</button><button name=preview id=preview>Preview</button></form>`, html.EscapeString(name), html.EscapeString(text))
	}
}

func (k *wiki) expectText(t *testing.T, want string) {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	if got := k.pages["plan"]; got != want {
		t.Fatalf("the page has %q, want %q", got, want)
	}
}

func (k *wiki) requestsOf(user string) (requests []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, request := range k.requests {
		if rest, own := strings.CutPrefix(request, user+" "); own {
			requests = append(requests, rest)
		}
	}
	return requests
}

const (
	editor = "/edit/plan"
	lock   = "doc:plan"
)

func pathLock(options ...string) string {
	return h.RefusingGate("/edit/* doc:{path.1} 1", append(options, "show_holders", "takeover", "release method POST")...)
}

// formLock stands behind a pool, so that control requests have to find their way to it.
func formLock(options ...string) string {
	return h.Gate("seats 20") + "@edit {\nmethod POST\narcs_form do edit save\n}\n" +
		h.RefusingGate("@edit doc:{arcs.form.id} 1", append(options, "fold_case", "rename ; :", "rename :+ :", "show_holders", "takeover", "release arcs_form do save")...)
}

func startWiki(t *testing.T, gates string) (*h.Server, h.API, *wiki) {
	t.Helper()
	app := &wiki{pages: map[string]string{}}
	server, api := h.StartSite(t, gates+"encode\nreverse_proxy "+h.StartBackend(t, app))
	return server, api, app
}

// post takes the fields' names and values in turn.
func post(user, path string, fields ...string) h.Request {
	values := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		values.Add(fields[i], fields[i+1])
	}
	return h.Request{Method: http.MethodPost, Path: path, Body: values.Encode(), Header: h.Header{
		h.UserHeader: user, "Content-Type": "application/x-www-form-urlencoded", "Accept": "text/html",
	}}
}

func save(user, text string) h.Request { return post(user, editor, "text", text) }

func bobTakesOver(server *h.Server) {
	server.Expect(http.StatusOK, h.Action("takeover", h.Visit("bob", editor)))
	server.Expect(http.StatusOK, h.Visit("bob", editor))
}
