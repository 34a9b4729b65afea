package api

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

var fullSize = flag.Bool("full", false, "also test the limits that take minutes and gigabytes to reach")

func TestLimitsAtFullSize(t *testing.T) {
	if !*fullSize {
		t.Log("not run without -full")
		return
	}
	t.Run("leases", testMostLeases)
	t.Run("text and names", testMostText)
	t.Run("slow clients", testSlowClients)
}

func (s cappedServer) expectTotal(call, mention string) {
	s.t.Helper()
	s.flood(1, h.PostJSON("/default", call), http.StatusInsufficientStorage, mention)
}

func testMostLeases(t *testing.T) {
	s := startCapped(t, 4096)
	s.succeed(1_000_000, 1000, func(n int) string { return beginJSON(fmt.Sprint("user", n)) })
	s.api.Expect(0, h.Begin("surplus", ""))
	s.succeed(4_000_000, 1000, func(n int) string { return bindJSON(fmt.Sprint("user", n/4), fmt.Sprint("resource", n), "") })
	s.expectTotal(bindJSON("user0", "surplus", ""), "4000000 bindings")
	s.stallCall(`{"Method":"Info"}`)
	s.stallCall(`{"Method":"Info"}`)
	s.flood(100, h.PostJSON("/default", `{"Method":"Info"}`), http.StatusServiceUnavailable, "too many large replies")
	s.api.Expect(-1, h.CheckIn("surplus"))
	s.api.Expect(0, h.Release("user0", "surplus"))
}

func testMostText(t *testing.T) {
	s := startCapped(t, 2560)
	long := func(n int) string { return fmt.Sprintf("%01024d", n) }
	s.succeed(500_000, 500, func(n int) string { return beginJSON(long(n)) })
	s.expectTotal(beginJSON(long(-1)), "500000 names of over 128 bytes")
	s.succeed(16<<10, 50, func(n int) string { return bindJSON(long(n), "pool", privateText(16<<10)) })
	s.expectTotal(bindJSON(long(0), "surplus", "d"), "268435456 bytes")
	s.api.Expect(-1, h.CheckIn(long(-1)))
	s.api.Expect(0, h.Release(long(0), "surplus"))
}

func testSlowClients(t *testing.T) {
	s := startCapped(t, 300)
	s.fillForReaders()
	s.succeed(1, 1, func(int) string {
		return `{"Method":"Save","UserID":"u0","ResourceID":"large0","State":"` + privateText(256<<10) + `"}`
	})
	readers := []stalled{
		s.stallCall(`{"Method":"Info"}`),
		s.stallCall(listOf(100, func(int) string { return `{"Method":"Load","UserID":"u0","ResourceID":"large0"}` })),
		s.stall(http.StatusOK, s.AdminAddr, "GET /arcs/export", "", ""),
		s.stall(http.StatusOK, s.Addr, "GET /default/events", "", ""),
	}
	s.succeed(2000, 1, func(int) string { return `{"Method":"Publish","Attributes":{"a":"` + privateText(16_000) + `"}}` })
	upload := s.stallUpload(1000)
	go func() {
		for _, err := io.WriteString(upload.conn, "Begin\nslow"); err == nil; _, err = io.WriteString(upload.conn, " ") {
			time.Sleep(time.Second)
		}
	}()

	// A wait outlasts the time that its body had.
	s.flood(1, h.PostJSON("/default", `{"Method":"Requests","UserID":"u0","Wait":40}`+strings.Repeat(" ", 5000)), http.StatusOK, `"Success":1`)
	if reply, _ := io.ReadAll(upload.reader); !strings.Contains(string(reply), "did not arrive in time") {
		t.Errorf("the slow upload got %q", reply)
	}
	s.api.Expect(-1, h.CheckIn("slow"))
	for i, reader := range readers {
		if text, err := reader.rest(); err != io.ErrUnexpectedEOF { //nolint:errorlint // The client gives it bare.
			t.Errorf("reader %d got %d bytes and %v, want to be cut off", i, len(text), err)
		}
	}
}
