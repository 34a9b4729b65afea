package manage

import (
	"context"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// searching lets one search run at a time, since each reads every name.
var searching = make(chan struct{}, 1)

// membersOfMatch is how many of a matching user's leases and places a search shows.
const membersOfMatch = 50

// Search finds up to most users, and as many pools, whose names have the text in
// any letter case. Those whose whole name it is come first.
func (d *Desk) Search(ctx context.Context, text string, most int) (Matches, error) {
	select {
	case searching <- struct{}{}:
		defer func() { <-searching }()
	case <-ctx.Done():
		return Matches{}, ctx.Err()
	}
	most = min(most, MaxListed)
	var names rules.Names
	d.leases.Inspect(d.id, func(v arcs.View) { names = v.Names() })
	users, resources := names.Search(strings.TrimSpace(text), most+1)
	result := d.Find(users[:min(len(users), most)], resources[:min(len(resources), most)])
	result.More = len(users) > most || len(resources) > most
	return result, nil
}

// Find reads those of the users and pools that are in use. Unlike a search, it is cheap enough to repeat often.
func (d *Desk) Find(users, resources []string) Matches {
	result := Matches{Users: []User{}, Pools: []Pool{}}
	for _, name := range users {
		var listed []rules.Member
		var known bool
		d.leases.Inspect(d.id, func(v arcs.View) { listed, known = v.Memberships(name, membersOfMatch+1) })
		if known {
			result.Users = append(result.Users, User{name, d.present(listed[:min(len(listed), membersOfMatch)]), len(listed) > membersOfMatch})
		}
	}
	for _, name := range resources {
		if pool := d.Pool(name, 0); pool.Size() > 0 {
			result.Pools = append(result.Pools, pool)
		}
	}
	return result
}
