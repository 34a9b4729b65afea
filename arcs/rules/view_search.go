package rules

import (
	"slices"
	"strings"
)

// Names has an application's names at one instant. Any goroutine may search it later.
type Names struct{ frozen Frozen }

// Names freezes the application's names.
func (v View) Names() Names { return Names{v.ls.Freeze()} }

// Search returns up to most users, and as many resources, whose names have the
// text in any letter case. It reads every name.
func (n Names) Search(text string, most int) (users, resources []string) {
	text = strings.ToLower(text)
	// collect reports whether the list has room for more.
	collect := func(list *[]string, name string) bool {
		if len(*list) < most && strings.Contains(strings.ToLower(name), text) && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
		return len(*list) < most
	}
	for _, u := range n.frozen.users.All() {
		if !collect(&users, u.name) {
			break
		}
	}
	for _, place := range n.frozen.queues.Places() {
		if !collect(&users, place.User) {
			break
		}
	}
	for _, p := range n.frozen.pools.All() {
		if !collect(&resources, p.name) {
			break
		}
	}
	return users, resources
}
