package gate

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
)

const scheduleExample = "`mon-fri 19:00-07:00 5`"

// Schedule gives a gate other capacities at certain hours.
type Schedule struct {
	// The IANA name of the time zone, such as Europe/Berlin.
	Zone string `json:"zone"`

	// The first rule that covers the time gives the capacity. With none, the gate's own applies.
	Rules []ScheduleRule `json:"rules"`
}

// ScheduleRule is one line of a Schedule.
type ScheduleRule struct {
	// A day, a range or a list, such as mon-fri or sat,sun.
	Days string `json:"days"`

	// Such as 09:00-17:00. Hours that pass midnight end on the following day.
	Hours string `json:"hours"`

	// The number of seats, or "unlimited".
	Capacity caddyhttp.WeakString `json:"capacity"`
}

func (r ScheduleRule) compile() (capacity.Rule, error) {
	seats, seatsErr := parseCapacity(string(r.Capacity))
	rule, err := capacity.ParseRule(r.Days, r.Hours, seats)
	return rule, cmp.Or(err, seatsErr)
}

// compile returns nil for a gate that has no schedule.
func (s *Schedule) compile() (compiled *capacity.Schedule, err error) {
	if s == nil {
		return compiled, nil
	}
	compiled = new(capacity.Schedule)
	if compiled.Zone, err = capacity.ParseZone(s.Zone); err != nil {
		return nil, err
	}
	if len(s.Rules) == 0 {
		return nil, errors.New("the schedule has no rules: add a line such as " + scheduleExample + " to its block")
	}
	for i, written := range s.Rules {
		rule, err := written.compile()
		if err != nil {
			return nil, fmt.Errorf("rule %d of the schedule: %w", i+1, err)
		}
		compiled.Rules = append(compiled.Rules, rule)
	}
	return compiled, nil
}

func (g *Gate) readSchedule(d *caddyfile.Dispenser) error {
	g.Schedule = new(Schedule)
	if !d.AllArgs(&g.Schedule.Zone) {
		return d.Err("schedule takes a time zone and a block, as in `schedule Europe/Berlin { ... }`")
	}
	if _, err := capacity.ParseZone(g.Schedule.Zone); err != nil {
		return d.WrapErr(err)
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		rule := ScheduleRule{Days: d.Val()}
		if !d.AllArgs(&rule.Hours, (*string)(&rule.Capacity)) {
			return d.Err("a line of a schedule has days, hours and a capacity, with no space inside any of them, as in " + scheduleExample)
		}
		if _, err := rule.compile(); err != nil {
			return d.WrapErr(err)
		}
		g.Schedule.Rules = append(g.Schedule.Rules, rule)
	}
	return nil
}
