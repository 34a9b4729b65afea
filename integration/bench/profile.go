package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const profileSeconds = 5

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// profile runs the case again while Caddy's admin endpoint records a CPU profile.
// It is a run of its own, since profiling slows the server.
func (c *benchCase) profile(s *session, directory, suite string) error {
	var admin string
	for _, setting := range c.caddy.Env {
		if address, ok := strings.CutPrefix(setting, "CADDY_ADMIN="); ok {
			admin = address
		}
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	path := filepath.Join(directory, unsafeInName.ReplaceAllString(suite+" "+c.name, "-")+".prof")
	c.measure(s, 0) // A slow refresh is done with before the profile starts.
	done := make(chan error, 1)
	go func() {
		done <- download(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", admin, profileSeconds), path)
	}()
	for len(done) == 0 {
		c.measure(s, time.Second)
	}
	s.Logf("go tool pprof %s", path)
	return <-done
}

func download(url, path string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return os.WriteFile(path, body, 0o644)
}
