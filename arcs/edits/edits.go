// Package edits remembers who opened each locked resource and who saved it last, so that
// a gate can refuse a save that would overwrite text which its author never saw.
//
// A resource's version is the number of its latest save. A gate reads [Records.Version] before
// it lets the app show an editor, and records that with [Records.Open]. It calls
// [Records.BeginSave] before the app gets a save, and [Records.EndSave] when the app has
// answered. A save counts from its beginning, so a crash in between loses no text.
package edits

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Replay depends on these values.
const (
	// refreshAfter is how old an opening is before the same one is recorded again.
	refreshAfter = clock.Time(time.Hour)
	life         = clock.Time(7*24*time.Hour) + refreshAfter
	// pendingTime is how long the app may take to store a save that it never answers.
	pendingTime = clock.Time(30 * time.Second)
	// maxUserOpenings keeps one user from pushing everyone else's out.
	maxUserOpenings = 1000
)

// somePage is the Page of a save that a script sent without saying from which page. Real pages have odd numbers.
const somePage = 2

// Outcome says what became of a save. Replay depends on these values.
type Outcome uint8

// The outcomes.
const (
	// Pending means that the app has not answered.
	Pending Outcome = iota
	Saved
	// Unsure means that the app showed the editor again, which some do after they have saved too.
	Unsure
	Rejected
)

// Args are the arguments of the operations. The tags are their stored form.
type Args struct {
	// Version is the one that was opened. In a BeginSave, it counts only with a Page.
	Version uint64 `cbor:"1,keyasint,omitempty"`
	// Page tells a user's editors apart, where they can say which they are.
	Page uint64 `cbor:"2,keyasint,omitempty"`
	// Save is the number of the save that a BeginSave may overwrite, or that an EndSave ends.
	Save    uint64  `cbor:"3,keyasint,omitempty"`
	Outcome Outcome `cbor:"4,keyasint,omitempty"`
	// Source is that of an opening. In a BeginSave, Script says that a page's script sent the save.
	Source Source `cbor:"5,keyasint,omitempty"`
}

// Source says how sure it is that a request gave its user the current text. Replay depends on these values.
type Source uint8

// The sources, from the surest.
const (
	// Editor is a request for the editor itself.
	Editor Source = iota
	// Script is a page's own request. That loads the text in some apps, and is a poll in others.
	Script
	// Other is any other, such as a preview. It only shows that the user has the text from some time.
	Other
)

// Opening is a user's latest of one resource. The tags are its stored form.
type Opening struct {
	User     string     `cbor:"1,keyasint"`
	Resource string     `cbor:"2,keyasint"`
	At       clock.Time `cbor:"3,keyasint,omitempty"`
	Version  uint64     `cbor:"4,keyasint,omitempty"`
	Source   Source     `cbor:"5,keyasint,omitempty"`
}

// Save is the latest of one resource. The tags are its stored form.
type Save struct {
	User     string     `cbor:"1,keyasint"`
	Resource string     `cbor:"2,keyasint"`
	At       clock.Time `cbor:"3,keyasint,omitempty"`
	Number   uint64     `cbor:"4,keyasint"`
	Wall     clock.Wall `cbor:"5,keyasint,omitempty"`
	Page     uint64     `cbor:"6,keyasint,omitempty"`
	Outcome  Outcome    `cbor:"7,keyasint,omitempty"`
}

// History is what is kept of one resource's saves. The tags are its stored form.
type History struct {
	Latest Save `cbor:"1,keyasint"`
	// Before comes back if a pending save is rejected. It has no number if there was none.
	Before Save `cbor:"2,keyasint,omitzero"`
}

// Records are one application's. The zero value is empty and ready.
type Records struct {
	openings  table[Opening]
	histories table[History]
}

// Advance forgets what is too old.
func (r *Records) Advance(now clock.Time) {
	r.openings.dropBefore(now - life)
	r.histories.dropBefore(now - life)
}

// Version returns the version that an editor has if it is opened now. While a save is pending,
// the app may or may not show its text, so the editor counts as older than that save.
func (r *Records) Version(resource string, now clock.Time) uint64 {
	h, _ := r.histories.get("", resource)
	if h.Latest.Outcome == Pending && now-h.Latest.At < pendingTime {
		return h.Before.Number
	}
	return h.Latest.Number
}

// Seen returns the latest version that the user has opened or saved, and whether there is any record of the user.
func (r *Records) Seen(user, resource string) (version uint64, opened bool) {
	opening, opened := r.openings.get(user, resource)
	if h, _ := r.histories.get("", resource); h.Latest.User == user {
		return h.Latest.Number, opened
	}
	return opening.Version, opened
}

// IsNews reports whether Open would change anything.
func (r *Records) IsNews(user, resource string, args *Args, now clock.Time) bool {
	was, opened := r.openings.get(user, resource)
	switch {
	case !opened:
		return true
	case args.Source == Other || args.Source > was.Source || args.Version < was.Version:
		return false
	}
	return args.Version > was.Version || args.Source < was.Source || now-was.At >= refreshAfter
}

// Open records an opening, unless one from a surer source stands.
func (r *Records) Open(user, resource string, args *Args, now clock.Time) {
	if r.IsNews(user, resource, args, now) {
		r.openings.put(Opening{User: user, Resource: resource, At: now, Version: args.Version, Source: args.Source})
		r.openings.limit(user, maxUserOpenings)
	}
}

// Conflict returns the save that makes this user's stale, if there is one.
func (r *Records) Conflict(user, resource string, args *Args) (latest Save, stale bool) {
	h, _ := r.histories.get("", resource)
	opening, opened := r.openings.get(user, resource)
	latest, own := h.Latest, h.Latest.User == user
	if args.Page != 0 {
		// An autosave may not say which page sent it. A page that is as new as the user's latest opening takes it for its own.
		samePage := latest.Page == args.Page || latest.Page == somePage && args.Version >= opening.Version
		opening.Version, own = args.Version, own && samePage
	}
	// An editor's own save was not stale either, or was chosen to overwrite, so all earlier ones are settled.
	return latest, opened && !own && latest.Number > opening.Version && latest.Number != args.Save
}

// BeginSave records a save as pending and returns its number, or returns 0 if it is stale.
func (r *Records) BeginSave(user, resource string, args *Args, now clock.Moment) uint64 {
	before, stale := r.Conflict(user, resource, args)
	if stale {
		return 0
	}
	if before.Number != 0 && before.Outcome == Pending {
		before.Outcome = Unsure
	}
	begun := Save{User: user, Resource: resource, At: now.Time, Number: nextNumber(before, now), Wall: now.Wall, Page: args.Page}
	if args.Page == 0 && args.Source == Script {
		begun.Page = somePage
		// If the user has opened no editor since their last save, this is most likely the same page again.
		if opening, _ := r.openings.get(user, resource); before.User == user && opening.Version < before.Number {
			begun.Page = before.Page
		}
	}
	r.histories.put(History{begun, before})
	return begun.Number
}

// nextNumber goes by lease time, so that numbers rise even after a resource's history has been forgotten.
func nextNumber(before Save, now clock.Moment) uint64 { return max(before.Number+1, uint64(now.Time)) }

// EndSave records what became of a save.
func (r *Records) EndSave(user, resource string, args *Args, now clock.Moment) {
	h, known := r.histories.get("", resource)
	isLatest := h.Latest.Outcome == Pending && h.Latest.Number == args.Save
	switch {
	case !known:
	case args.Outcome == Rejected && isLatest && h.Before.Number == 0:
		r.histories.remove("", resource)
	case args.Outcome == Rejected && isLatest:
		r.histories.put(History{Latest: h.Before})
	case args.Outcome != Rejected && (isLatest || h.Latest.Outcome != Pending):
		if isLatest {
			h.Latest.Outcome = args.Outcome
		}
		// The app may have stored the text only just now, so every editor that is open is older.
		h.Latest.Number, h.Latest.At = nextNumber(h.Latest, now), now.Time
		r.histories.put(History{Latest: h.Latest})
		r.Open(user, resource, &Args{Version: h.Latest.Number, Source: Other}, now.Time)
	}
}
