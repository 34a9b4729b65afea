package arcs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// patience is how long a place outlasts its user's last request. Browsers slow
// a hidden tab to one timer a minute.
const patience = Time(90 * time.Second)

// waiting is an application's queues. Those who wait are not users yet.
type waiting struct {
	places      paged.Table[place]
	queues      paged.Table[queue]
	lastArrival uint64
	// placesOf has each user's places, oldest first.
	placesOf map[string][]slot
	// byHeard has the places, and byReview the queues.
	byHeard, byReview ranked.Set
}

// place is one user waiting for one resource. The tags are its stored form.
type place struct {
	User     string `cbor:"1,keyasint"`
	Resource slot   `cbor:"2,keyasint"`
	Gate     string `cbor:"3,keyasint,omitempty"`
	Arrival  uint64 `cbor:"4,keyasint"`
	Priority int32  `cbor:"5,keyasint,omitempty"`
	Capacity int32  `cbor:"6,keyasint,omitempty"`
	Joined   Time   `cbor:"7,keyasint,omitempty"`
	// Heard may lie ahead, so that most repeated requests need no record.
	Heard Time `cbor:"8,keyasint,omitempty"`
	// ComeBy is when a free seat stops being kept for the user, or 0 if none is.
	ComeBy Time `cbor:"9,keyasint,omitempty"`
	// Skipped says that the user did not come, and holds nobody up.
	Skipped bool `cbor:"10,keyasint,omitempty"`
}

func (w *place) entry(ws slot) ranked.Entry {
	return ranked.Entry{Key: -int64(w.Priority), Tie: w.Arrival, Slot: ws}
}

func (w *place) heardEntry(ws slot) ranked.Entry {
	return ranked.Entry{Key: int64(w.Heard), Tie: w.Arrival, Slot: ws}
}

func (a *application) placeOf(userName string, ps slot) slot {
	for _, ws := range a.placesOf[userName] {
		if a.places.At(ws).Resource == ps {
			return ws
		}
	}
	return 0
}

// findPlace returns a user's place in a resource's queue, or 0.
func (a *application) findPlace(userName, resource string) slot {
	return a.placeOf(userName, a.poolByName.find(resource))
}

func (a *application) wait(c *Command) Result {
	if ws := a.findPlace(c.User, c.Resource); ws != 0 {
		a.hear(ws, c)
		return Result{Code: Success}
	}
	if _, bs := a.find(c.User, c.Resource); bs != 0 || !c.Queue {
		return Result{Code: Refused}
	}
	if err := a.mayQueue(c); err != nil {
		return Result{Err: err}
	}

	a.lastArrival++
	ps := a.openPool(c.Resource)
	if a.pools.At(ps).queue == 0 {
		a.insertQueue(storedQueue{Resource: ps, Number: a.lastArrival, ReviewAt: Never})
	}
	ws := a.insertPlace(place{
		User: strings.Clone(c.User), Resource: ps, Gate: c.Gate, Arrival: a.lastArrival,
		Priority: c.Priority, Capacity: c.Capacity, Joined: a.state.now, Heard: a.state.now,
	})
	a.emitPlace(Queued, ws)
	a.disturbQueue(ps)
	return Result{Code: Success}
}

func (a *application) mayQueue(c *Command) error {
	switch limits := c.Limits.withDefaults(); {
	case c.Op == Bind && a.lanesAreFull(c):
		return limit.Reached("a queue", maxLanes, "different capacities")
	case len(a.placesOf[c.User]) >= limits.UserPlaces:
		return limit.Reached("a user", limits.UserPlaces, "places in queues")
	case a.gate(c.Gate).places >= limits.GatePlaces:
		return limit.Reached("a gate", limits.GatePlaces, "places in queues")
	case a.places.Len() >= limits.Places:
		return limit.Reached("an application", limits.Places, "places in queues")
	}
	return nil
}

// maxLanes bounds the capacities that callers can bring to one queue, since an
// admission looks at each.
const maxLanes = 16

func (a *application) lanesAreFull(c *Command) bool {
	ps := a.poolByName.find(c.Resource)
	if ps == 0 || a.pools.At(ps).queue == 0 {
		return false
	}
	_, found := a.queueOf(ps).findLane(int(c.Capacity))
	return !found && len(a.queueOf(ps).lanes) >= maxLanes
}

// waitToBind gives a refused Bind a place, or keeps the one that its user has.
func (a *application) waitToBind(c *Command, capacity int) error {
	wait := *c
	wait.Capacity = int32(capacity)
	if ws := a.findPlace(c.User, c.Resource); ws != 0 {
		w := a.places.At(ws)
		wait.Priority = w.Priority
		// A gate's place keeps its terms, and so does one that would need a lane too many.
		if w.Gate != "" || a.lanesAreFull(&wait) {
			wait.Capacity = w.Capacity
		}
	}
	return a.wait(&wait).Err
}

// hear records a request from someone who has a place.
func (a *application) hear(ws slot, c *Command) {
	w := a.places.At(ws)
	// The longer the queue, the more seldom each place is renewed.
	ahead := min(Time(time.Second)*Time(1+a.queueOf(w.Resource).everyone.Len()/100), Time(30*time.Second))
	a.byHeard.Remove(w.heardEntry(ws))
	w.Heard = max(w.Heard, a.state.now+ahead)
	a.byHeard.Add(w.heardEntry(ws))
	if w.Skipped || w.Priority != c.Priority || w.Capacity != c.Capacity {
		a.changePlace(ws, func() { w.Skipped, w.Priority, w.Capacity = false, c.Priority, c.Capacity })
		a.disturbQueue(w.Resource)
	}
}

func (a *application) resize(c *Command) Result {
	for _, ws := range a.missized(c) {
		w := a.places.At(ws)
		a.changePlace(ws, func() { w.Capacity = c.Capacity })
		a.disturbQueue(w.Resource)
	}
	return Result{Code: Success}
}

// missized returns the gate's places that have another capacity than the command's.
func (a *application) missized(c *Command) (places []slot) {
	for ws, w := range a.places.All() {
		if w.Gate == c.Gate && w.Capacity != c.Capacity {
			places = append(places, ws)
		}
	}
	return places
}

func (a *application) unqueue(c *Command) Result {
	a.usage.GaveUp(c.User, c.Resource)
	code := Refused
	for _, ws := range slices.Clone(a.placesOf[c.User]) {
		w := a.places.At(ws)
		// Undoing a Bind's wait leaves a gate's place alone.
		if (c.Resource == "" || a.pools.At(w.Resource).name == c.Resource) && (c.Reason != ReasonUndone || w.Gate == "") {
			a.removePlace(ws)
			code = Success
		}
	}
	return Result{Code: code}
}

// leaveQueueServed ends the place, if any, of a user who has been granted a slot.
func (a *application) leaveQueueServed(userName string, ps slot) (waited time.Duration, queued bool) {
	ws := a.placeOf(userName, ps)
	if ws == 0 {
		return 0, false
	}
	waited = time.Duration(a.state.now - a.places.At(ws).Joined)
	a.queueOf(ps).noteServed(a.state.now)
	a.removePlace(ws)
	return waited, true
}

func (a *application) insertPlace(stored place) slot {
	g := a.gate(stored.Gate)
	g.places++
	stored.Gate = g.name
	ws := a.places.Add(stored)
	w := a.places.At(ws)
	a.placesOf[w.User] = append(a.placesOf[w.User], ws)
	slices.SortFunc(a.placesOf[w.User], func(x, y slot) int { return cmp.Compare(a.places.At(x).Arrival, a.places.At(y).Arrival) })
	a.byHeard.Add(w.heardEntry(ws))
	a.queueOf(w.Resource).file(w, ws)
	return ws
}

// changePlace keeps the queue in order around a change.
func (a *application) changePlace(ws slot, change func()) {
	w := a.places.At(ws)
	q := a.queueOf(w.Resource)
	q.unfile(w, ws)
	change()
	q.file(w, ws)
}

func (a *application) removePlace(ws slot) {
	w := a.places.At(ws)
	ps, q := w.Resource, a.queueOf(w.Resource)
	q.unfile(w, ws)
	a.byHeard.Remove(w.heardEntry(ws))
	a.gate(w.Gate).places--
	if others := slices.DeleteFunc(a.placesOf[w.User], func(other slot) bool { return other == ws }); len(others) > 0 {
		a.placesOf[w.User] = others
	} else {
		delete(a.placesOf, w.User)
	}
	a.places.Remove(ws)

	if q.everyone.Len() > 0 {
		a.disturbQueue(ps)
		return
	}
	a.removeQueue(ps)
	a.settlePool(ps)
}

// lapsedPlace returns the place whose user has been silent for too long, or 0.
func (a *application) lapsedPlace(now Time) slot {
	if first, ok := a.byHeard.At(0); ok && Time(first.Key) < now-patience {
		return first.Slot
	}
	return 0
}

func (a *application) dropLapsedPlaces() {
	a.eachDue(a.lapsedPlace, a.removePlace)
}

func (a *application) emitPlace(what EventType, ws slot) {
	w := a.places.At(ws)
	a.emit(Event{
		Type: what, Application: a.name, User: w.User, Resource: a.pools.At(w.Resource).name, Group: w.Gate,
	})
}
