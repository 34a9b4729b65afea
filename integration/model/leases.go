// Package model judges whether concurrent calls of the API are linearizable.
package model

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// MaxUsers is the max_users that the application must have.
const MaxUsers = 4

// leases models one application whose users have no threshold. Both lists are
// oldest first, and are copied before any change.
type leases struct {
	users    []string
	bindings []lease
}

type lease struct {
	user, resource, data string
	capacity             int
	// seats has a byte for each unit, which is its number.
	seats string
}

// outcome is a call's result code and Seats, or Info's rows.
type outcome struct {
	code  int
	seats string
	rows  []string
}

func (s leases) apply(call h.Call) (leases, outcome) {
	if call.Method == "Info" {
		return s, outcome{rows: s.info(call.UserID, call.ResourceID).Rows()}
	}
	next := leases{slices.Clone(s.users), slices.Clone(s.bindings)}
	code := next.change(call)
	if call.Method == "Bind" && code == 1 {
		return next, outcome{code: code, seats: next.seatsResult(call)}
	}
	return next, outcome{code: code}
}

func (s *leases) change(call h.Call) int {
	user := call.UserID
	if !slices.Contains(s.users, user) {
		switch {
		case call.Method != "Begin":
			return -1
		case len(s.users) == MaxUsers:
			return 0
		}
		s.users = append(s.users, user)
	}
	switch call.Method {
	case "Bind":
		return s.bind(call)
	case "CheckIn":
		if call.ResourceID != "" && s.find(user, call.ResourceID) < 0 {
			return 0
		}
	case "Release":
		held := s.find(user, call.ResourceID)
		if held < 0 {
			return 0
		}
		s.bindings = slices.Delete(s.bindings, held, held+1)
	case "End":
		s.users = slices.DeleteFunc(s.users, func(u string) bool { return u == user })
		s.bindings = slices.DeleteFunc(s.bindings, func(b lease) bool { return b.user == user })
	}
	return 1
}

// bind needs the call to give its capacity.
func (s *leases) bind(call h.Call) int {
	capacity, count := number(call.Capacity), number(cmp.Or(call.Count, "1"))
	held := s.find(call.UserID, call.ResourceID)
	bound := lease{user: call.UserID, resource: call.ResourceID}
	if held >= 0 {
		bound = s.bindings[held]
	}

	var taken uint64
	limits := []int{max(capacity, -capacity)}
	for _, b := range s.bindings {
		if b.resource == call.ResourceID {
			limits = append(limits, -b.capacity)
			for _, seat := range []byte(b.seats) {
				taken |= 1 << seat
			}
		}
	}
	for len(bound.seats) < count {
		if slices.ContainsFunc(limits, func(limit int) bool { return limit > 0 && bits.OnesCount64(taken) >= limit }) {
			return 0
		}
		seat := bits.TrailingZeros64(^taken)
		bound.seats, taken = bound.seats+string(rune(seat)), taken|1<<seat
	}
	if bound.capacity, bound.data = capacity, cmp.Or(call.Data, bound.data); held >= 0 {
		s.bindings[held] = bound
	} else {
		s.bindings = append(s.bindings, bound)
	}
	return 1
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

// seatsResult is the result Seats of a Bind that has just been granted.
func (s leases) seatsResult(bind h.Call) string {
	var seats []string
	for _, seat := range []byte(s.bindings[s.find(bind.UserID, bind.ResourceID)].seats) {
		seats = append(seats, strconv.Itoa(int(seat)))
	}
	if bind.Count == "" && len(seats) == 1 {
		return ""
	}
	return strings.Join(seats, ",")
}

func (s leases) find(user, resource string) int {
	return slices.IndexFunc(s.bindings, func(b lease) bool { return b.user == user && b.resource == resource })
}

func (s leases) info(user, resource string) (info h.Info) {
	matches := func(filter, name string) bool { return filter == "" || filter == name }
	for _, u := range s.users {
		if matches(user, u) && (resource == "" || s.find(u, resource) >= 0) {
			info.Users = append(info.Users, h.User{UserID: u, Threshold: "0"})
		}
	}
	for _, b := range s.bindings {
		if matches(user, b.user) && matches(resource, b.resource) {
			info.Bindings = append(info.Bindings, h.Binding{UserID: b.user, ResourceID: b.resource, Capacity: strconv.Itoa(b.capacity), Data: b.data})
		}
	}
	return info
}
