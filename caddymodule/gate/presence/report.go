package presence

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

// The actions of a report, beside those of a control request.
const (
	// Hello asks for the tickets of a page.
	Hello = "hello"
	// Input says that a person has just used the page.
	Input = "input"
	// Enter says that a person wants the seat back.
	Enter = "enter"
	// Close says that the page has gone.
	Close = "close"
	// Abandon says that the page has gone before it was given its tickets.
	Abandon = "abandon"
)

// Report is a request from the script. It is all in the query, since a beacon can have no headers.
type Report struct {
	// Version is that of the script, which a request with no Action asks for.
	Version, Action string
	Ticket          Sealed
	// URL is the page's path and query, in a Hello or an Abandon.
	URL string
	// Page is a number that the page chose, and Tab one that it hands on to the next page in its tab.
	Page, Tab uint64
	// Failed lists the statuses with which the app's own requests have failed, with commas between.
	Failed string
}

// WasRefused reports whether one of the app's requests has failed with one of these statuses.
func (r *Report) WasRefused(refusals []int) bool {
	return slices.ContainsFunc(refusals, func(code int) bool { return strings.Contains(r.Failed, strconv.Itoa(code)) })
}

// ReadReport takes what cannot be read as missing. The query may be the app's own as well.
func ReadReport(query url.Values) Report {
	number := func(name string) uint64 {
		n, _ := strconv.ParseUint(query.Get(name), 10, 53)
		return n
	}
	return Report{
		Version: query.Get(Marker), Action: query.Get("arcs_action"), Ticket: Sealed(query.Get("arcs_ticket")), URL: query.Get("arcs_url"),
		Page: number("arcs_page"), Tab: number("arcs_tab"), Failed: query.Get("arcs_failed"),
	}
}

// Answer tells the script where its user stands at one gate, and what to show and do.
type Answer struct {
	page.Status
	// Ticket is set in the answer to a Hello.
	Ticket string `json:"ticket,omitempty"`
	// Refusals are the statuses with which the gate refuses the app's requests.
	Refusals []int `json:"refusals"`
	// Urgent says that the next input must be reported at once, since it ends a warning.
	Urgent bool `json:"urgent,omitempty"`
	// Pace is the least seconds between two reports of input.
	Pace float64 `json:"pace"`
	// Check is the seconds after which a holder should ask again, or 0 for never.
	Check float64 `json:"check,omitempty"`
	// Panel is a warning for a holder, and otherwise says that the seat has gone.
	Panel *page.Panel `json:"panel,omitempty"`
}

// Greeting answers a Hello.
type Greeting struct {
	Seats []Answer `json:"seats"`
	// Partial says that some gate gave no ticket, though it may after the app's next request.
	Partial bool `json:"partial,omitempty"`
	// Locks says that other URLs of the site may have other seats.
	Locks bool `json:"locks,omitempty"`
}
