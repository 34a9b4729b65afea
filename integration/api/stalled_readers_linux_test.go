//go:build !race

package api

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// It runs alone, so that it is over well before the server drops the readers.
// With the race detector it would not be.
func TestStalledReadersAreBounded(t *testing.T) {
	s := startCapped(t, 550)
	s.fillForReaders()
	var readers []stalled
	for range 100 {
		readers = append(readers, s.stallCall(`{"Method":"Info"}`))
	}
	for range 2 {
		readers = append(readers, s.stall(http.StatusOK, s.AdminAddr, "GET /arcs/export", "", ""))
	}
	listing := h.PostJSON("/default", "["+beginJSON("ben")+`,{"Method":"Info"}]`)
	s.flood(200, listing, http.StatusServiceUnavailable, "too many large replies")
	s.api.Expect(-1, h.CheckIn("ben"))
	s.Expect(http.StatusOK, h.PostJSON("/default", `{"Method":"Info","ResourceID":"r1"}`))
	s.Expect(http.StatusOK, h.Request{Path: "/dashboard?data=search&application=default&text=r1"})
	_, err := s.Run("arcs", "export", "backup.arcs")
	h.ExpectError(t, err, "2 exports or imports are under way")

	for _, reader := range readers {
		reader.conn.Close()
	}
	h.Eventually(t, "a listing and an export are served", func() bool {
		_, err := s.Run("arcs", "export", "backup.arcs")
		return err == nil && s.Send(listing).Status == http.StatusOK
	})
}
