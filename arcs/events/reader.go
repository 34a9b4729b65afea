package events

import "time"

// Reader is the part of a Feed that changes nothing.
type Reader interface {
	After(id uint64) Page
	Subscriptions() []Subscription
	Owed() []Owed
	MayLead(node uint64, at time.Duration) bool
}
