package gate

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

const (
	defaultKeepPlace = 15 * time.Minute
	longestKeepPlace = 7 * 24 * time.Hour
	longestAdmitSpan = 24 * time.Hour
)

// Waiting has a gate's options for those who have no seat yet.
type Waiting struct {
	// How long a place lasts while its waiter is away. Default: 15m.
	KeepPlace *caddy.Duration `json:"keep_place,omitempty"`

	// How many seats and places an address may have before its next ones are
	// served after everyone else's. Default: unlimited.
	PerAddress int32 `json:"per_address,omitempty"`

	// How quickly new seats may be given out. Default: as quickly as they are free.
	Admit *Rate `json:"admit,omitempty"`

	// The time, in RFC 3339, before which nobody new is admitted. Those who
	// are waiting then are put in a random order.
	Opens string `json:"opens,omitempty"`

	// The domain whose hosts share the visitor cookie. Default: each host has its own.
	CookieDomain string `json:"cookie_domain,omitempty"`

	cookies visitor.Cookies
}

// Rate is at most so many new seats in any span of a given length.
type Rate struct {
	Seats int32          `json:"seats"`
	Per   caddy.Duration `json:"per"`
}

// compile returns the policy for the gate's commands, or nil if it would decide nothing.
func (o *Waiting) compile(queues bool) (_ *rules.Policy, err error) {
	if o.cookies, err = visitor.NewCookies(o.CookieDomain); err != nil {
		return nil, err
	}
	keep := defaultKeepPlace
	if o.KeepPlace != nil {
		keep = time.Duration(*o.KeepPlace)
	}
	if keep < 0 || keep > longestKeepPlace {
		return nil, fmt.Errorf("keep_place is %v: give a duration from 0 to 7d, such as 15m", keep)
	}
	if o.PerAddress < 0 {
		return nil, errors.New("per_address is negative: give a whole number from 1, or leave it out")
	}
	// To the rules, a place with no time to be kept is one whose waiter is never away.
	policy := rules.Policy{KeepPlace: max(clock.Time(keep), 1), PerAddress: o.PerAddress}
	if rate := o.Admit; rate != nil {
		if span := time.Duration(rate.Per); rate.Seats < 1 || rate.Seats > rules.MaxAdmit || span < time.Second || span > longestAdmitSpan {
			return nil, fmt.Errorf("admit is %d in %v: give 1 to %d seats and a duration from 1s to 24h, as in `admit 200 1m`", rate.Seats, span, rules.MaxAdmit)
		}
		policy.Admit, policy.Span = rate.Seats, clock.Time(rate.Per)
	}
	if o.Opens != "" {
		opens, err := time.Parse(time.RFC3339, strings.ToUpper(o.Opens))
		if err != nil {
			return nil, fmt.Errorf("opens is %q: give a date and a time with its offset from UTC, such as 2030-06-01T10:00:00+02:00", o.Opens)
		}
		policy.Opens = clock.Wall(opens.UnixMilli())
	}
	if !queues && policy.Admit == 0 && policy.Opens == 0 {
		return nil, nil
	}
	return &policy, nil
}

func (o *Waiting) readPerAddress(d *caddyfile.Dispenser) error {
	var text string
	if err := word(&text, "10")(d); err != nil || text == "unlimited" {
		return err
	}
	most, err := strconv.ParseInt(text, 10, 32)
	if err != nil || most < 1 {
		return d.Errf("per_address is %q: give a whole number from 1, or unlimited", text)
	}
	o.PerAddress = int32(most)
	return nil
}

func (o *Waiting) readAdmit(d *caddyfile.Dispenser) error {
	var count, span string
	given := d.AllArgs(&count, &span)
	seats, countErr := strconv.ParseInt(count, 10, 32)
	per, spanErr := caddy.ParseDuration(span)
	if !given || countErr != nil || spanErr != nil {
		return d.Err("admit takes a number of seats and a duration with its unit, as in `admit 200 1m`")
	}
	o.Admit = &Rate{int32(seats), caddy.Duration(per)}
	return nil
}

// getsPage reports whether a refusal would be the waiting page, whose script asks again at once.
func (g *Gate) getsPage(r *http.Request) bool {
	accept := r.Header["Accept"]
	return g.pages != nil && len(accept) > 0 && strings.HasPrefix(accept[0], "text/html")
}

// hangUpAfter closes the connection once the reply is sent. Caddy would keep it open for minutes,
// and a million waiters cannot each have one. A proxy's connection is shared, and so it stays.
// HTTP/3 has no such header.
func hangUpAfter(header http.Header, r *http.Request) {
	if r.ProtoMajor < 3 && !visitor.ThroughProxy(r) {
		header["Connection"] = []string{"close"}
	}
}

func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
