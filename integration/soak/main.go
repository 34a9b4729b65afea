// Command soak runs the built binary under a mixed load, with reloads and crashes.
// It fails if a promise is broken, or if what the server uses does not level off.
//
//	go run ./integration/soak -duration 20m
package main

import (
	"flag"
	"testing"
	"time"
)

func main() {
	duration := flag.Duration("duration", 20*time.Minute, "how long to run; growth is judged from "+shortestJudged.String()+" on")
	flag.Parse()
	// The harness wants a test, and go test would end one after ten minutes.
	everyName := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everyName, []testing.InternalTest{{Name: "Soak", F: func(t *testing.T) { soak(t, *duration) }}}, nil, nil)
}
