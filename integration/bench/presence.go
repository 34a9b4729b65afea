package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	pageBytes   = 100_000
	pageClients = 8
	scriptTag   = "arcs_presence="
)

// samplePage is a list of links, which compresses about as well as an app's page does.
func samplePage() []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("seat queue lease gate page user lock save open close draft issue review merge branch commit release wiki team plan")
	page := []byte(`<!doctype html><html lang="en"><head><meta charset="utf-8"><link rel="icon" href="data:,"><title>A page</title></head><body><ul>`)
	for word := func() string { return words[random.IntN(len(words))] }; len(page) < pageBytes; {
		page = fmt.Appendf(page, "<li class=\"item %s\"><a href=\"/%s/%d\">%s %s %s</a></li>\n", word(), word(), random.IntN(10_000), word(), word(), word())
	}
	return page
}

func (s *session) gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(plain) // A buffer cannot fail.
	harness.Check(s, packer.Close())
	return packed.Bytes()
}

func servePage(w http.ResponseWriter, body []byte, packed bool) {
	if packed {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", "text/html")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // The client's read fails too.
}

// startPageApp serves samplePage. The query can ask for it compressed, or with a script of the app's.
func (s *session) startPageApp() string {
	page := samplePage()
	bodies := map[string][]byte{
		"": page, "packed": s.gzipped(page),
		"scripted": bytes.Replace(page, []byte("</head>"), []byte(`<script src="/app.js"></script></head>`), 1),
		"async":    bytes.Replace(page, []byte("</head>"), []byte(`<script async src="/app.js"></script></head>`), 1),
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/app.js" {
			w.Header().Set("Content-Type", "text/javascript")
			w.Header().Set("Cache-Control", "max-age=3600")
			_, _ = io.WriteString(w, "let started = true;")
			return
		}
		servePage(w, bodies[r.URL.RawQuery], r.URL.RawQuery == "packed")
	}))
	s.Cleanup(app.Close)
	return app.Listener.Addr().String()
}

// pageClient opens one page again and again, as a browser that keeps nothing would.
type pageClient struct {
	transport *http.Transport
	request   *http.Request
}

func (c pageClient) call() error {
	reply, err := c.transport.RoundTrip(c.request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err = io.Copy(io.Discard, reply.Body); err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s gave %s", c.request.URL, reply.Status)
	}
	return err
}

// pageCase first checks that the page has the script and the coding that its name says.
func (server service) pageCase(name, path string, packed, scripted bool) *benchCase {
	s := server.session
	visit := harness.Visit("reader", path).With("Sec-Fetch-Dest", "document").With("Accept-Encoding", "gzip")
	reply := server.caddy.Expect(http.StatusOK, visit)
	body := []byte(reply.Body)
	if packed {
		unpacker, err := gzip.NewReader(bytes.NewReader(body))
		harness.Check(s, err)
		body, err = io.ReadAll(unpacker)
		harness.Check(s, err)
	}
	if len(body) < pageBytes || bytes.Contains(body, []byte(scriptTag)) != scripted {
		s.Fatalf("%s: got %.300s", name, body)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: pageClients}
	s.Cleanup(transport.CloseIdleConnections)
	var clients []client
	for range pageClients {
		request, err := visit.HTTP(server.caddy.URL)
		harness.Check(s, err)
		clients = append(clients, pageClient{transport, request})
	}
	return server.newCase(fmt.Sprintf("%s (%d kB)", name, len(reply.Body)/1000), clients...)
}

// presenceCases measures what adding the script costs a page on its way through the proxy.
func presenceCases(s *session, _ options) []*benchCase {
	server := s.startCaddy(harness.Site(harness.Gate("/with/* with 1") + harness.Gate("/bare/* bare 1", "presence off") +
		"encode /with/encode gzip\nencode /bare/encode gzip\nreverse_proxy " + s.startPageApp()))
	plain, scripted := server.pageCase("a plain page", "/bare/plain", false, false), server.pageCase("with the script", "/with/plain", false, true)
	encoded := server.pageCase("a page through encode", "/bare/encode", true, false)
	byApp, byCaddy := server.pageCase("the app's gzip, with the script", "/with/plain?packed", true, true), server.pageCase("encode, with the script", "/with/encode", true, true)
	s.rateTarget("a plain page with the script / without", atLeast(0.9), scripted, plain)
	s.rateTarget("a page that the app compressed, with the script / encode", atLeast(0.9), byApp, encoded)
	s.rateTarget("a page through encode, with the script / without", atLeast(0.9), byCaddy, encoded)
	return append(against(plain, scripted), against(encoded, byApp, byCaddy)...)
}
