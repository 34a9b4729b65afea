package page

import (
	"encoding/json"
	"net/http"
)

// Pages writes refusals.
type Pages struct{}

// New loads a template. The file "" is the built-in page.
func New(templateFile string) (*Pages, error) { return &Pages{}, nil }

// Refuse answers a request that the gate does not let through.
func (p *Pages) Refuse(w http.ResponseWriter, _ *http.Request, code int, s Status) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, s.Summary(), code)
}

// WriteJSON answers a control request.
func WriteJSON(w http.ResponseWriter, code int, s Status) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(s)
}
