package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	uploadBytes = 10 << 20
	// storeDistance is the time for a round trip to a store in another data centre nearby.
	storeDistance = 2 * ms
)

// peopleCases times what one person does over HTTPS and HTTP/2, with and without a gate. Each
// request follows a pause, so that it meets an idle machine, as most real requests do.
func peopleCases(s *session, o options) (cases []*benchCase) {
	app, etcd := s.startWiki(), s.startEtcd()
	for _, store := range []struct{ name, line string }{
		{"file store", ""},
		{"etcd 2 ms away", "store etcd http://" + s.startDistance(etcd.addr, storeDistance)},
	} {
		site := s.startSecureSite(store.line, app)
		for _, d := range site.deeds() {
			timed := func(way string) *benchCase {
				return site.newCase(fmt.Sprintf("%s, %s, %s", d.name, store.name, way), action{func() {
					if d.before != nil {
						d.before(way)
					}
					time.Sleep(o.duration)
				}, func() { d.timed(way) }})
			}
			bare, gated := timed("bare"), timed("gated")
			s.target(fmt.Sprintf("ms added to %s, %s", d.name, store.name), noGoal, func() estimate {
				return gated.of(timeEach).less(bare.of(timeEach), 1).scaled(1000)
			})
			cases = append(cases, against(bare, gated)...)
		}
	}
	return cases
}

// deed is one thing that a person does. The way is the first segment of its path, bare or gated.
type deed struct {
	name          string
	before, timed func(way string)
}

func (site secureSite) deeds() []deed {
	page := func(path string) func(string) {
		return func(way string) { site.send(way, http.StatusOK, harness.Visit("reader", path)) }
	}
	post := func(path, contentType, body string) func(string) {
		r := harness.Request{Method: http.MethodPost, Path: path, Header: harness.Header{harness.UserHeader: "reader", "Content-Type": contentType}, Body: body}
		return func(way string) { site.send(way, http.StatusSeeOther, r) }
	}
	const formType, partsType = "application/x-www-form-urlencoded", "multipart/form-data; boundary=end"
	upload := "--end\r\nContent-Disposition: form-data; name=id\r\n\r\nplan\r\n" +
		"--end\r\nContent-Disposition: form-data; name=file; filename=film\r\n\r\n" + strings.Repeat("x", uploadBytes) + "\r\n--end--\r\n"
	open, save := page("/edit?id=plan"), post("/edit", formType, "id=plan&text="+strings.Repeat("word+", 4000))
	newcomers := 0
	return []deed{
		{"a small page", nil, page("/small")},
		{"a page of 1 MB", nil, page("/large")},
		{"a page of 100 kB that the app compressed", nil, page("/packed")},
		{"an upload of 10 MB", nil, post("/upload", partsType, upload)},
		{"a first page, which takes a seat", nil, func(way string) {
			newcomers++
			site.send(way, http.StatusOK, harness.Visit(userName(newcomers), "/small"))
		}},
		{"opening an editor", func(way string) { open(way); save(way) }, open},
		{"a save", open, save},
		{"a save with 10 MB", open, post("/edit", partsType, upload)},
	}
}

// secureSite has a gate for seats, and a lock whose document a form names.
type secureSite struct {
	service
	url       string
	transport *http.Transport
}

func (s *session) startSecureSite(store, app string) secureSite {
	url := "https://localhost:" + harness.FreePort(s)
	server := s.startCaddy(fmt.Sprintf(`{
			skip_install_trust
			auto_https disable_redirects
			arcs {
				%s
			}
		}
		%s%s {
			bind 127.0.0.1
			tls internal
			handle /gated/* {
				%s%s
				reverse_proxy %s
			}
			handle /bare/* {
				reverse_proxy %[6]s
			}
		}`, store, harness.Site("respond "+appPage), url, harness.Gate("seats 100000"),
		harness.RefusingGate("/gated/edit doc:{arcs.form.id} 1", "show_holders", "takeover", "release method POST"), app))
	site := secureSite{server, url, &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	s.Cleanup(site.transport.CloseIdleConnections)
	harness.Eventually(s, "the site has its certificate and its store", func() bool {
		reply, err := site.try("gated", harness.Visit("reader", "/small"))
		return err == nil && reply.Status == http.StatusOK
	})
	return site
}

// try asks as a browser does for a page, and reads the reply to its end without keeping its body.
func (site secureSite) try(way string, r harness.Request) (harness.Reply, error) {
	request, err := r.With("Sec-Fetch-Dest", "document").With("Accept", "text/html").With("Accept-Encoding", "gzip").HTTP(site.url + "/" + way)
	harness.Check(site.session, err)
	response, err := site.transport.RoundTrip(request)
	if err != nil {
		return harness.Reply{}, err
	}
	defer response.Body.Close()
	if response.ProtoMajor != 2 {
		site.session.Fatalf("the reply came by %s", response.Proto)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return harness.Reply{Status: response.StatusCode, Header: response.Header}, err
}

func (site secureSite) send(way string, status int, r harness.Request) {
	reply, err := site.try(way, r)
	harness.Check(site.session, err)
	// Only a page that has been given the script has this header.
	scripted := reply.Header.Get("Accept-Ranges") == "none"
	if reply.Status != status || scripted != (way == "gated" && status == http.StatusOK) {
		site.session.Fatalf("/%s%s: got %d with %v", way, r.Path, reply.Status, reply.Header)
	}
}

// startWiki returns the address of an app that has pages of several sizes, and takes any POST.
func (s *session) startWiki() string {
	page := samplePage()
	bodies := map[string][]byte{"small": page[:2000], "edit": page[:20_000], "large": bytes.Repeat(page, 10), "packed": s.gzipped(page)}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodPost {
			http.Redirect(w, r, "/saved", http.StatusSeeOther)
			return
		}
		name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
		servePage(w, bodies[name], name == "packed")
	}))
	s.Cleanup(app.Close)
	return app.Listener.Addr().String()
}
