// Package model judges whether concurrent calls of the API are linearizable.
package model

import (
	"cmp"
	"slices"
	"strconv"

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
}

// outcome is a call's result code, or Info's rows.
type outcome struct {
	code int
	rows []string
}

func (s leases) apply(call h.Call) (leases, outcome) {
	if call.Method == "Info" {
		return s, outcome{rows: s.info(call.UserID, call.ResourceID).Rows()}
	}
	next := leases{slices.Clone(s.users), slices.Clone(s.bindings)}
	code := next.change(call)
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
	capacity, err := strconv.Atoi(call.Capacity)
	if err != nil {
		panic(err)
	}
	if held := s.find(call.UserID, call.ResourceID); held >= 0 {
		s.bindings[held].capacity = capacity
		s.bindings[held].data = cmp.Or(call.Data, s.bindings[held].data)
		return 1
	}

	holders, limits := 0, []int{max(capacity, -capacity)}
	for _, b := range s.bindings {
		if b.resource == call.ResourceID {
			holders++
			limits = append(limits, -b.capacity)
		}
	}
	if slices.ContainsFunc(limits, func(limit int) bool { return limit > 0 && holders >= limit }) {
		return 0
	}
	s.bindings = append(s.bindings, lease{call.UserID, call.ResourceID, call.Data, capacity})
	return 1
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
