package main

import (
	"log"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// session stands in for a test, so that the harness can clean up after a run.
type session struct {
	// programs is the directory of what the peers module builds.
	programs string
	// targets are those of the suite that is running.
	targets []target

	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func newSession() *session {
	s := &session{}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	go func() { s.Fatalf("%v", <-interrupts) }()
	return s
}

func (*session) Helper() {}

func (*session) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *session) Failed() bool { return s.failed.Load() }

func (s *session) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *session) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.exit()
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "caddy-arcs-bench-")
	harness.Check(s, err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (s *session) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// nextCleanup takes one at a time, because a cleanup may itself call Fatalf.
func (s *session) nextCleanup() (cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.cleanups) - 1; last >= 0 {
		cleanup, s.cleanups = s.cleanups[last], s.cleanups[:last]
	}
	return cleanup
}

func (s *session) cleanUp() {
	for cleanup := s.nextCleanup(); cleanup != nil; cleanup = s.nextCleanup() {
		cleanup()
	}
}

func (s *session) exit() {
	s.cleanUp()
	if s.Failed() {
		os.Exit(1)
	}
	os.Exit(0)
}
