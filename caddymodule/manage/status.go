package manage

import (
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// maxInStatus bounds the members of all of an application's pools together.
const maxInStatus = 10 * MaxListed

// Selection picks part of an application. An empty name matches all.
type Selection struct {
	User, Resource string
	// Job picks one job, with its running chunks as the pools. It goes with neither of those.
	Job string
	// Up to Pools pools are listed, each with up to Limit members of each state
	// after the first Skip. A User's memberships are bounded by Pools alone.
	Pools, Limit, Skip int
}

// Status is the selected part of an application. Its totals are those of the whole.
type Status struct {
	Application
	// Cut says that more was selected than is listed.
	Cut bool `json:"cut"`
}

// Status reads a selection, and reports whether the application has what it names.
func (d *Desk) Status(s Selection) (status Status, found bool) {
	s.Pools, s.Limit = min(s.Pools, MaxListed), min(s.Limit, MaxListed)
	if s.Job != "" {
		return d.jobStatus(s)
	}
	if s.User == "" && s.Resource == "" {
		status.Application = d.Overview(s.Pools, Skip{})
		status.Cut = len(status.Pools) < status.PoolCount || len(status.Jobs) < status.JobCount || len(status.Controls) < status.ControlCount
		d.listMembers(&status, s)
		return status, true
	}

	status.Application = d.Overview(0, Skip{})
	status.Evictions = slices.DeleteFunc(status.Evictions, func(e Eviction) bool {
		return s.User != "" && e.User != s.User || s.Resource != "" && e.Resource != s.Resource
	})
	status.Controls = d.Controls(s.User, s.Resource)
	if s.User != "" {
		found = d.listUser(&status, s)
		return status, found || s.Resource == "" && len(status.Controls) > 0
	}
	pool := d.Pool(s.Resource, 0)
	status.Pools = []Pool{pool}
	d.listMembers(&status, s)
	return status, slices.Contains(d.declared(), s.Resource) || pool.Size()+len(status.Controls) > 0
}

func (d *Desk) jobStatus(s Selection) (status Status, found bool) {
	var job work.Summary
	var running []string
	d.leases.Inspect(d.id, func(v arcs.View) { job, running, found = v.Work().Describe(s.Job, s.Pools) })
	if !found {
		return status, false
	}
	status.Application, status.Cut = d.Overview(0, Skip{}), len(running) < job.Running
	status.Jobs = []Job{presentJob(job)}
	status.Evictions = slices.DeleteFunc(status.Evictions, func(e Eviction) bool { return !strings.HasPrefix(e.Resource, s.Job+"/") })
	for _, chunk := range running {
		status.Pools = append(status.Pools, d.Pool(chunk, 0))
	}
	d.listMembers(&status, s)
	return status, true
}

func (d *Desk) listMembers(status *Status, s Selection) {
	room := maxInStatus
	for i := range status.Pools {
		pool := &status.Pools[i]
		list := func(state rules.Membership, size int) {
			wanted := max(size-s.Skip, 0)
			most := min(wanted, s.Limit, room)
			if most > 0 {
				pool.Members = append(pool.Members, d.Members(pool.Resource, state, s.Skip, most)...)
			}
			room, status.Cut = room-most, status.Cut || most < wanted
		}
		list(rules.Current, pool.Length(rules.Current))
		list(rules.Overdue, pool.Length(rules.Overdue))
		list(rules.Waiting, pool.Waiting)
	}
}

func (d *Desk) listUser(status *Status, s Selection) (found bool) {
	var listed []rules.Member
	d.leases.Inspect(d.id, func(v arcs.View) {
		if s.Resource == "" {
			listed, found = v.Memberships(s.User, s.Pools+1)
		} else if member, ok := v.Membership(s.User, s.Resource); ok {
			listed, found = []rules.Member{member}, true
		}
	})
	status.Cut = len(listed) > s.Pools
	for _, member := range d.present(listed[:min(len(listed), s.Pools)]) {
		pool := d.Pool(member.Resource, 0)
		pool.Members = []Member{member}
		status.Pools = append(status.Pools, pool)
	}
	return found
}
