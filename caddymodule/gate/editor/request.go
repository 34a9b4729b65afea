package editor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
)

// longestLabel is more than the fields of an Edit button take, such as a section's title.
const longestLabel = 300

// SourceOf says how sure it is that a request, which is not a save, fetches the current text.
func SourceOf(r *http.Request) edits.Source {
	switch {
	case r.Method == http.MethodPost && isEditButton(r):
		return edits.Editor
	case r.Method != http.MethodGet:
		return edits.Other
	case sentByPage(r):
		return edits.Script
	}
	return edits.Editor
}

func sentByPage(r *http.Request) bool {
	if strings.Contains(r.Header.Get("Accept"), "text/html") && r.Header.Get("X-Requested-With") == "" {
		return false
	}
	// Plain HTTP has no Sec-Fetch-Mode, and programs send neither header.
	mode := r.Header.Get("Sec-Fetch-Mode")
	return mode != "navigate" && (mode != "" || r.Referer() != "")
}

// isEditButton tells a form that asks for the editor from a preview, which brings older text along.
func isEditButton(r *http.Request) bool {
	f, _ := form.Read(r) // A form that cannot be read is not whole.
	asks := false
	for _, field := range slices.Concat(f.Fields, form.Query(r)) {
		name, value := strings.ToLower(field.Name), strings.ToLower(field.Value)
		if len(value) > longestLabel || strings.Contains(value, "\n") || value == "preview" || strings.Contains(name, "preview") || holdsText(name) && value != "" {
			return false
		}
		asks = asks || value == "edit" || name == "edit" || strings.HasSuffix(name, "[edit]")
	}
	return asks && f.IsWhole() && len(f.Fields) > 0
}

func holdsText(name string) bool {
	return strings.Contains(name, "text") || strings.Contains(name, "content") || strings.Contains(name, "body")
}
