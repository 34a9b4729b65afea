// Package manage is what operators see and do, for the admin API and the
// dashboard alike. None of it counts as a user's activity. The tags of its types
// are their documented JSON form.
package manage

import (
	"cmp"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Application is the overview of one application.
type Application struct {
	ID string `json:"id"`
	// These include overdue holders. Pools may list fewer than PoolCount, which
	// leaves out the running chunks of jobs.
	Users     int    `json:"users"`
	Bindings  int    `json:"bindings"`
	Waiting   int    `json:"waiting"`
	PoolCount int    `json:"pool_count"`
	Pools     []Pool `json:"pools"`
	// Jobs has the unfinished first, and may list fewer than JobCount.
	JobCount int   `json:"job_count,omitempty"`
	Jobs     []Job `json:"jobs,omitempty"`
	// SavedCount counts the resources that have saved state.
	SavedCount int `json:"saved_count,omitempty"`
	// Controls has the overrides, pauses and bans, and may list fewer than ControlCount.
	ControlCount int       `json:"control_count,omitempty"`
	Controls     []Control `json:"controls,omitempty"`
	// Ledger says that use is being kept by user and group.
	Ledger bool `json:"ledger,omitempty"`
	// Evictions are the latest since Caddy started, newest first.
	Evictions []Eviction `json:"evictions"`
}

// Pool is one resource.
type Pool struct {
	Resource string `json:"resource"`
	// Capacity is null if it is unlimited or not known yet.
	Capacity       *int            `json:"capacity"`
	CapacitySource capacity.Source `json:"capacity_source"`
	// Paused says that nobody new is admitted, whatever the capacity.
	Paused bool `json:"paused"`
	// Current and Overdue count units.
	Current int `json:"current"`
	Overdue int `json:"overdue"`
	Waiting int `json:"waiting"`
	// Holders counts the users who have those units. It is left out if each has one.
	Holders *Holders `json:"holders,omitempty"`
	// Members has as many of each state as were asked for.
	Members []Member `json:"members"`
}

// Holders counts a pool's holders, each once.
type Holders struct {
	Current int `json:"current"`
	Overdue int `json:"overdue"`
}

// Length counts the pool's members of one state, listed or not.
func (p Pool) Length(state rules.Membership) int {
	holders := cmp.Or(p.Holders, &Holders{p.Current, p.Overdue})
	return map[rules.Membership]int{rules.Current: holders.Current, rules.Overdue: holders.Overdue, rules.Waiting: p.Waiting}[state]
}

// Size counts all who hold the pool or wait for it, listed or not.
func (p Pool) Size() int { return p.Length(rules.Current) + p.Length(rules.Overdue) + p.Waiting }

// Member is one user who holds or waits for one resource.
type Member struct {
	User     string           `json:"user"`
	Resource string           `json:"resource"`
	State    rules.Membership `json:"state"`
	Since    time.Time        `json:"since"`
	// Count is the units that the user has or waits for, if that is more than one.
	Count int `json:"count,omitempty"`
	*Holder
	*Waiter
}

// Holder is the rest of a Member who is current or overdue.
type Holder struct {
	IdleSeconds float64 `json:"idle_seconds"`
	Seat        int     `json:"seat"`
	Fence       uint64  `json:"fence"`
	// Via is "gate", "api" or "gate+api".
	Via string `json:"via"`
}

// Waiter is the rest of a Member who waits.
type Waiter struct {
	Position int `json:"position"`
	Priority int `json:"priority"`
}

// Eviction is a binding that its holder did not give up.
type Eviction struct {
	Time     time.Time    `json:"time"`
	User     string       `json:"user"`
	Resource string       `json:"resource"`
	Reason   rules.Reason `json:"reason"`
}

// Matches are the result of a search.
type Matches struct {
	Users []User `json:"users"`
	Pools []Pool `json:"pools"`
	// More says that there may be further matches.
	More bool `json:"more"`
}

// User is someone with a session, a binding or a place.
type User struct {
	User    string   `json:"user"`
	Members []Member `json:"members"`
	// Cut says that the user has more than are listed.
	Cut bool `json:"cut"`
}

// Usage is the history of one pool.
type Usage struct {
	Application string `json:"application"`
	Resource    string `json:"resource"`
	// Shared says that this stands for all the pools of a gate, or of the API,
	// that have no history of their own. Its peak is that of the busiest.
	Shared bool `json:"shared"`
	// Seats is what would have covered each share of the demand.
	Seats Seats `json:"seats"`
	// DemandHidden says that people were turned away, so the true demand may be higher.
	DemandHidden bool `json:"demand_hidden"`
	// Advice says all that in plain words.
	Advice string     `json:"advice"`
	Rows   []UsageRow `json:"rows"`
}

// Seats is how many would have covered 95%, 99% and all of the demand.
type Seats struct {
	For95  int `json:"95"`
	For99  int `json:"99"`
	ForAll int `json:"100"`
}

// UsageRow is an hour, or five minutes, in which a pool was held or wanted.
type UsageRow struct {
	Time   time.Time `json:"time"`
	Peak   int       `json:"peak"`
	Demand int       `json:"demand"`
	// Capacity is null if it was unlimited.
	Capacity           *int    `json:"capacity"`
	Refused            int     `json:"refused"`
	FullSeconds        float64 `json:"full_seconds"`
	Waits              int     `json:"waits"`
	MeanWaitSeconds    float64 `json:"mean_wait_seconds"`
	LongestWaitSeconds float64 `json:"longest_wait_seconds"`
}

// limited returns a capacity as JSON shows it.
func limited(seats int) *int {
	if seats < 0 || seats == rules.Unlimited {
		return nil
	}
	return &seats
}
