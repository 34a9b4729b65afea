package arcs

import (
	"iter"
	"time"
)

// Report is the answer to Info. Its rows come oldest first, and are those of
// one instant however late they are read. Any goroutine may read them.
type Report struct {
	Time     time.Time
	Users    iter.Seq[UserRow]
	Bindings iter.Seq[BindingRow]
}

// UserRow describes one user.
type UserRow struct {
	User      string
	Initial   time.Time
	Activity  time.Time
	Threshold float64
}

// BindingRow describes one binding.
type BindingRow struct {
	User     string
	Resource string
	Initial  time.Time
	Update   time.Time
	Capacity int32
	Data     string
}
