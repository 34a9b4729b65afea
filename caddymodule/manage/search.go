package manage

import (
	"context"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// searching lets one search run at a time, since each reads every name.
var searching = make(chan struct{}, 1)

// membersOfMatch is how many of a matching user's bindings a search shows.
const membersOfMatch = 20

// Search finds up to most users, and as many pools, whose names have the text in
// any letter case. An exact match comes first.
func (d *Desk) Search(ctx context.Context, text string, most int) (Matches, error) {
	select {
	case searching <- struct{}{}:
		defer func() { <-searching }()
	case <-ctx.Done():
		return Matches{}, ctx.Err()
	}
	text, most = strings.TrimSpace(text), min(most, MaxListed)
	var names rules.Names
	d.leases.Inspect(d.id, func(v arcs.View) { names = v.Names() })
	users, resources := names.Search(text, most)

	result := Matches{Users: []User{}, Pools: []Pool{}, More: len(users) == most || len(resources) == most}
	for _, name := range exactFirst(text, users) {
		var listed []rules.Member
		var known bool
		d.leases.Inspect(d.id, func(v arcs.View) { listed, known = v.Memberships(name, membersOfMatch) })
		if known {
			result.Users = append(result.Users, User{name, d.present(listed)})
		}
	}
	for _, name := range exactFirst(text, resources) {
		if pool := d.Pool(name, 0); pool.Size() > 0 {
			result.Pools = append(result.Pools, pool)
		}
	}
	return result, nil
}

func exactFirst(text string, names []string) []string {
	slices.Sort(names)
	return slices.Insert(slices.DeleteFunc(names, func(name string) bool { return name == text }), 0, text)
}
