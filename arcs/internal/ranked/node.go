package ranked

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

const (
	// width is the most entries of a node. A node of that many just fits one of the allocator's sizes.
	width = 134
	// When a node fills up at its end, it moves only spare entries to a new node, so that it stays
	// nearly full. If it moved none, adding and removing one entry would make and drop a node each
	// time.
	spare = 4
)

// packed is an Entry without its padding, which would be a sixth of a leaf.
type packed struct {
	key, tie [2]uint32
	ref      paged.Ref
}

func pack(e Entry) packed {
	return packed{[2]uint32{uint32(e.Key), uint32(e.Key >> 32)}, [2]uint32{uint32(e.Tie), uint32(e.Tie >> 32)}, e.Ref}
}

func (p *packed) entry() Entry {
	return Entry{int64(p.key[0]) | int64(p.key[1])<<32, uint64(p.tie[0]) | uint64(p.tie[1])<<32, p.ref}
}

// node is a leaf, or a branch that has the last entry of each of its children.
type node struct {
	entries  []packed
	children []child
}

type child struct {
	*node
	// count is the number of entries in the leaves below.
	count int
}

func (n *node) full() bool  { return len(n.entries) == width }
func (n *node) last() Entry { return n.entries[len(n.entries)-1].entry() }

// search returns the position of the first entry that is not ahead of e.
func (n *node) search(e Entry) int {
	from, to := 0, len(n.entries)
	if to == 0 || less(n.last(), e) {
		return to
	}
	for from < to {
		if middle := (from + to) / 2; less(n.entries[middle].entry(), e) {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from
}

func (n *node) add(e Entry) {
	i := n.search(e)
	if n.children == nil {
		n.entries = slices.Insert(n.entries, i, pack(e))
		return
	}
	if i == len(n.entries) {
		i--
		n.entries[i] = pack(e)
	}
	c := &n.children[i]
	c.count++
	if c.add(e); c.full() {
		n.split(i, e)
	}
}

// split divides a full child, to which e has just been added.
func (n *node) split(i int, e Entry) {
	left, keep := &n.children[i], width/2
	if left.last() == e {
		keep = width - spare
	}
	right := child{&node{entries: append(make([]packed, 0, width), left.entries[keep:]...)}, width - keep}
	if left.entries = left.entries[:keep]; left.children != nil {
		right.children, left.children = slices.Clone(left.children[keep:]), slices.Delete(left.children, keep, width)
		right.count = total(right.children)
	}
	left.count -= right.count
	n.entries, n.children = slices.Insert(n.entries, i, pack(left.last())), slices.Insert(n.children, i+1, right)
}

func total(children []child) (count int) {
	for _, c := range children {
		count += c.count
	}
	return count
}

func (n *node) remove(e Entry) (found bool) {
	i := n.search(e)
	switch {
	case i == len(n.entries):
		return false
	case n.children == nil && less(e, n.entries[i].entry()):
		return false
	case n.children == nil:
		n.entries = slices.Delete(n.entries, i, i+1)
		return true
	}
	c := &n.children[i]
	if !c.remove(e) {
		return false
	}
	if c.count--; c.count == 0 {
		n.entries, n.children = slices.Delete(n.entries, i, i+1), slices.Delete(n.children, i, i+1)
	} else if n.entries[i] = pack(c.last()); len(c.entries) < width/2 && !n.merge(i) {
		n.merge(i - 1)
	}
	return true
}

// merge joins a child and the next, if they leave room to grow.
func (n *node) merge(i int) bool {
	if i < 0 || i+1 == len(n.children) || len(n.children[i].entries)+len(n.children[i+1].entries) > width*3/4 {
		return false
	}
	left, right := &n.children[i], n.children[i+1]
	left.entries, left.children, left.count = append(left.entries, right.entries...), append(left.children, right.children...), left.count+right.count
	n.entries, n.children = slices.Delete(n.entries, i, i+1), slices.Delete(n.children, i+1, i+2)
	return true
}

func (n *node) at(position int) Entry {
	for _, c := range n.children {
		if position < c.count {
			return c.at(position)
		}
		position -= c.count
	}
	return n.entries[position].entry()
}

// after returns the first entry past e. The node must have one.
func (n *node) after(e Entry) Entry {
	i := n.search(e)
	if !less(e, n.entries[i].entry()) {
		i++
	}
	if n.children == nil {
		return n.entries[i].entry()
	}
	return n.children[i].after(e)
}

// countBefore counts the entries ahead of e. The node must have at least one that is not.
func (n *node) countBefore(e Entry) int {
	i := n.search(e)
	if n.children == nil {
		return i
	}
	return total(n.children[:i]) + n.children[i].countBefore(e)
}
