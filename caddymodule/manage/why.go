package manage

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// Why says what keeps each of a user's leases.
type Why struct {
	Application string `json:"application"`
	User        string `json:"user"`
	Leases      []Kept `json:"leases"`
	// Cut says that the user has more leases than are listed.
	Cut bool `json:"cut"`
	// OneNode says that the requests and streams are only those of the node that answered.
	OneNode bool `json:"one_node"`
}

// Kept is one lease or place, with what keeps it.
type Kept struct {
	Member
	// Requests has the latest first.
	Requests []Request `json:"requests"`
	Streams  []Stream  `json:"streams"`
	// Pages counts the app's pages that are open, and Input is when one last saw a person.
	Pages int       `json:"pages"`
	Input time.Time `json:"input,omitzero"`
	// Summary and Advice are plain sentences. There may be no advice.
	Summary string `json:"summary"`
	Advice  string `json:"advice,omitempty"`
}

// Request sums up the requests with one method and path.
type Request struct {
	Method  string    `json:"method"`
	Path    string    `json:"path"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
	Passive bool      `json:"passive"`
	// Page says that a browser opened it as a page, which a person usually does.
	Page bool `json:"page"`
}

// Stream is a request that is still open.
type Stream struct {
	Path   string    `json:"path"`
	Socket bool      `json:"socket"`
	Opened time.Time `json:"opened"`
	// Heard is when its data last kept the seat, if it ever did.
	Heard time.Time `json:"heard,omitzero"`
}

// Why explains a user's leases and places.
func (d *Desk) Why(user string) (Why, error) {
	user, err := checkName("user", user)
	if err != nil {
		return Why{}, err
	}
	found := d.Find([]string{user}, nil).Users
	if len(found) == 0 {
		return Why{}, fmt.Errorf("%w: the application %s has no user %q: letter case matters, and `caddy arcs status` lists the names", ErrNotFound, d.id, user)
	}
	why := Why{Application: d.id, User: user, Leases: []Kept{}, Cut: found[0].Cut, OneNode: d.leases.Clustered()}
	for _, member := range found[0].Members {
		why.Leases = append(why.Leases, d.kept(member))
	}
	return why, nil
}

func (d *Desk) kept(m Member) Kept {
	k := Kept{Member: m, Requests: []Request{}, Streams: []Stream{}}
	if m.Holder == nil {
		k.Summary = fmt.Sprintf("The user holds nothing here, and is number %d in the queue.", m.Position)
		return k
	}
	var pages rules.Pages
	var gate string
	d.leases.Inspect(d.id, func(v arcs.View) { pages, gate = v.Pages(m.User, m.Resource), v.GateOf(m.Resource) })
	if k.Pages = len(pages.IDs); pages.Input != 0 {
		k.Input = pages.Input.Time()
	}
	requests, streams := d.leases.Trails.Read(arcs.Key{Application: d.id, User: m.User, Resource: m.Resource}, m.Fence)
	for _, r := range requests {
		k.Requests = append(k.Requests, Request{r.Method, r.Path, r.Count, r.Last.UTC(), r.Passive, r.Page})
	}
	for _, s := range streams {
		k.Streams = append(k.Streams, Stream{s.Path, s.Socket, s.Opened.UTC(), s.LastHeard().UTC()})
	}
	byInput := slices.ContainsFunc(d.app.Gates(), func(g host.Gate) bool {
		return g.ByInput && g.Application == d.id && (g.Resource == gate || g.Resource == m.Resource)
	})
	k.Summary, k.Advice = k.summarize(time.Now()), k.advise(byInput)
	return k
}

func (k *Kept) summarize(now time.Time) string {
	ago := func(length time.Duration) string { return max(length, 0).Round(time.Second).String() + " ago" }
	idle := ago(time.Duration(k.IdleSeconds * float64(time.Second)))
	var text strings.Builder
	switch {
	case k.State == rules.Overdue:
		text.WriteString("Nothing keeps it. The user was last active " + idle + ", and loses it as soon as someone needs it.")
	case k.Via == "api":
		text.WriteString("A program's session keeps it, whose last call was " + idle + ".")
	case k.Via == "gate":
		text.WriteString("Activity at the gate keeps it, the last of which was " + idle + ".")
	default:
		text.WriteString("Both a program's session and activity at the gate keep it, the last of which was " + idle + ".")
	}
	if k.Pages > 0 {
		text.WriteString(" " + count(k.Pages, "page is", "pages are") + " known to be open.")
	} else if k.Via != "api" {
		text.WriteString(" No page is known to be open.")
	}
	if !k.Input.IsZero() {
		text.WriteString(" A person's input was last reported " + ago(now.Sub(k.Input)) + ".")
	} else if k.Pages > 0 {
		text.WriteString(" No input from a person has been reported.")
	}
	return text.String()
}

const (
	// fewestRepeats is how often a request must have come to look like a poll.
	fewestRepeats = 3
	// inputLag allows for pages reporting input only now and then.
	inputLag = time.Minute
)

// plainPath is one that can stand in a Caddyfile as it is, and matches only itself there.
var plainPath = regexp.MustCompile(`^/[\w./~-]+$`)

// advise looks for traffic that went on after the person's last sign of life.
func (k *Kept) advise(byInput bool) string {
	unattended := func(at time.Time) bool { return !at.IsZero() && at.After(k.Input.Add(inputLag)) }
	var paths []string
	for _, r := range k.Requests {
		if !r.Passive && !r.Page && r.Count >= fewestRepeats && unattended(r.Last) {
			paths = append(paths, r.Path)
		}
	}
	for _, s := range k.Streams {
		if unattended(s.Heard) {
			paths = append(paths, s.Path)
		}
	}
	if len(paths) > 0 && k.Pages > 0 && !byInput && k.State == rules.Current {
		return "An open page keeps sending with no input from a person. To count only people, add `activity input` to the gate."
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !plainPath.MatchString(path) })
	if slices.Sort(paths); len(paths) > 0 && k.State == rules.Current {
		advice := "If a client sends this by itself, stop it from keeping the seat by adding `passive " + strings.Join(slices.Compact(paths), " ") + "` to the gate."
		if byInput && k.Pages == 0 {
			return "No page of this user's is running the gate's script, so `activity input` has no effect. " + advice
		}
		return advice
	}
	return ""
}
