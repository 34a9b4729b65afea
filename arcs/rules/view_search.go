package rules

import (
	"slices"
	"strings"
)

// Names has an application's names at one instant. Any goroutine may search it later.
type Names struct{ frozen Frozen }

// Names freezes the application's names.
func (v View) Names() Names { return Names{v.ls.Freeze()} }

// Search returns up to most users, and as many resources, whose names have the text in any
// letter case. Those whose whole name it is come first. It reads every name.
func (n Names) Search(text string, most int) (users, resources []string) {
	ofUsers, ofPools := matches{text: text, folded: strings.ToLower(text), most: most}, matches{text: text, folded: strings.ToLower(text), most: most}
	for _, u := range n.frozen.users.All() {
		ofUsers.consider(u.name)
	}
	for _, place := range n.frozen.queues.Places() {
		ofUsers.consider(place.User)
	}
	for _, p := range n.frozen.pools.All() {
		ofPools.consider(p.name)
	}
	return ofUsers.best(), ofPools.best()
}

// matches collects the names that a search finds.
type matches struct {
	text, folded string
	most         int
	// ranks has the name that is the text, then those that differ only in letter case, and then the rest.
	ranks [3][]string
}

func (m *matches) consider(name string) {
	rank := &m.ranks[2]
	if name == m.text {
		rank = &m.ranks[0]
	} else if strings.EqualFold(name, m.text) {
		rank = &m.ranks[1]
	}
	if len(*rank) < m.most && strings.Contains(strings.ToLower(name), m.folded) && !slices.Contains(*rank, name) {
		*rank = append(*rank, name)
	}
}

func (m *matches) best() (names []string) {
	for _, rank := range m.ranks {
		slices.Sort(rank)
		names = append(names, rank...)
	}
	return names[:min(len(names), m.most)]
}
