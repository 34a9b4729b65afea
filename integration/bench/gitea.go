package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// giteaPeople is how many click through each proxy. It is the recipe's number of seats.
const giteaPeople = 20

const giteaPassword = "pass-word-123"

// giteaCases has people load a page of real Gitea once in each round, half of them through the
// recipe and half through a bare proxy. They take turns, so that both halves meet the same Gitea.
func giteaCases(s *session, o options) []*benchCase {
	gitea := s.startGitea()
	if gitea == nil {
		return nil
	}
	var questions atomic.Int64
	relay := httputil.NewSingleHostReverseProxy(gitea)
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		questions.Add(1)
		relay.ServeHTTP(w, r)
	}))
	s.Cleanup(counter.Close)

	sites := s.startGiteaSites(gitea, counter.URL)
	var people []giteaPerson
	for n := range giteaPeople * len(sites) {
		people = append(people, s.signInToGitea(sites[n%2], []string{"alice", "bob", "carol"}[n/2%3]))
	}

	// Each has the figure of the warm-up first.
	var bare, gated, extra series
	clicks := &benchCase{name: "people who click on Gitea", timed: func() sample {
		var took [2]time.Duration
		began, before := time.Now(), questions.Load()
		for n, person := range people {
			took[n%2] += person.click()
			time.Sleep(time.Until(began.Add(o.duration * time.Duration(n+1) / time.Duration(len(people)))))
		}
		bare, gated = append(bare, took[0].Seconds()), append(gated, took[1].Seconds())
		extra = append(extra, float64(questions.Load()-before)/giteaPeople)
		return sample{calls: float64(len(people)), elapsed: time.Since(began).Seconds()}
	}}
	measured := func(figures series) series { return figures[min(1, len(figures)):] }
	s.target("time for a Gitea page by the recipe, against no gate", atMost(1.05), func() estimate { return measured(gated).over(measured(bare)) })
	// Everyone is asked about in the same round, so the rounds have no spread to speak of.
	s.target("extra requests that Gitea gets for each click", atMost(0.2), func() estimate { return around(measured(extra).mean(), 0) })
	return []*benchCase{clicks}
}

// startGiteaSites returns the URLs of a bare proxy and of the recipe, which sends its questions to whoami.
func (s *session) startGiteaSites(gitea *url.URL, whoami string) [2]string {
	recipe, err := os.ReadFile(filepath.Join(harness.Root(s), "docs", "recipes", "gitea.md"))
	harness.Check(s, err)
	_, directives, _ := strings.Cut(string(recipe), ".example.com {")
	directives, _, _ = strings.Cut(directives, "\n}")
	directives = strings.NewReplacer("http://127.0.0.1:3000", whoami, "127.0.0.1:3000", gitea.Host).Replace(directives)
	return [2]string{harness.Start(s, harness.Site("reverse_proxy "+gitea.Host)).URL, harness.Start(s, harness.Site(directives)).URL}
}

// startGitea returns nil if Gitea is missing.
func (s *session) startGitea() *url.URL {
	apps, script := os.Getenv("CADDY_ARCS_APPS"), filepath.Join(harness.Root(s), "..", "shared", "apps", "start-gitea.sh")
	if _, err := os.Stat(script); apps == "" || err != nil {
		s.missing("Gitea: set CADDY_ARCS_APPS as .ci/run does, and put its start script at " + script)
		return nil
	}
	port := harness.FreePort(s)
	gitea := harness.Command(s, "sh", script, apps, s.TempDir(), port)
	harness.Check(s, gitea.Start())
	s.Cleanup(func() {
		_ = gitea.Process.Kill() // It may have ended already.
		_ = gitea.Wait()
	})
	address := &url.URL{Scheme: "http", Host: "127.0.0.1:" + port}
	harness.Eventually(s, "Gitea is ready", func() bool {
		response, err := http.Get(address.String() + "/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return address
}

type giteaPerson struct {
	*session
	browser    *http.Client
	site, user string
}

var csrfToken = regexp.MustCompile(`name="_csrf" value="([^"]+)"`)

func (s *session) signInToGitea(site, user string) giteaPerson {
	jar, err := cookiejar.New(nil)
	harness.Check(s, err)
	p := giteaPerson{s, &http.Client{Jar: jar, Transport: new(http.Transport), Timeout: harness.Patience}, site, user}
	s.Cleanup(p.browser.CloseIdleConnections)
	login := url.Values{"user_name": {user}, "password": {giteaPassword}}
	if token := csrfToken.FindStringSubmatch(p.load("/user/login")); token != nil {
		login.Set("_csrf", token[1])
	}
	response, err := p.browser.PostForm(site+"/user/login", login)
	harness.Check(s, err)
	response.Body.Close()
	return p
}

// load asks for a page as a browser does, so that the gate does all that it would for one.
func (p giteaPerson) load(path string) string {
	request, err := harness.Request{Path: path, Header: harness.Header{"Accept": "text/html", "Sec-Fetch-Dest": "document"}}.HTTP(p.site)
	harness.Check(p, err)
	response, err := p.browser.Do(request)
	harness.Check(p, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	harness.Check(p, err)
	return string(page)
}

func (p giteaPerson) click() time.Duration {
	began := time.Now()
	page := p.load("/")
	took := time.Since(began)
	if !strings.Contains(page, fmt.Sprintf("<strong>%s</strong>", p.user)) {
		p.Fatalf("%s did not get their dashboard: %.300s", p.user, page)
	}
	return took
}
