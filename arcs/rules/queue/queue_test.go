package queue_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

const pool = 1

func review(qs *queue.Queues, room queue.Room, now clock.Time) (offered []string) {
	qs.Review(pool, room, now, func(p *queue.Place) { offered = append(offered, p.User) })
	return offered
}

// RoomAfter counts in runs and Review walks the queue, so each checks the other.
func TestThereIsRoomForExactlyThoseWhoAreOffered(t *testing.T) {
	for seed := range uint64(300) {
		random, qs := rand.New(rand.NewPCG(seed, 0)), queue.New()
		for n := range 1 + random.IntN(30) {
			qs.Add(strconv.Itoa(n), pool, "", &queue.Request{Priority: random.Int32N(3), Capacity: random.Int32N(12)}, clock.Moment{})
		}
		room := queue.Room{Taken: random.IntN(6), Limit: random.IntN(14), Until: clock.Never}
		if seed%3 == 0 {
			room.Ration(random.IntN(5), clock.Never)
		}
		q := qs.Of(pool)
		var fit []string
		for position := range q.Len() {
			p := qs.At(q.At(position))
			own := room
			if own.Limit = min(room.Limit, int(p.Capacity)); q.RoomAfter(own, qs.Rank(q.At(position))).Free() {
				fit = append(fit, p.User)
			}
		}
		if offered := review(qs, room, 0); !slices.Equal(offered, fit) {
			t.Fatalf("seed %d: %v were offered a lease, but there is room for %v", seed, offered, fit)
		}
	}
}

func TestAWaiterWhoDoesNotComeIsSkippedUntilItIsHeard(t *testing.T) {
	qs, room := queue.New(), queue.Room{Limit: 1, Until: clock.Never}
	first := qs.Add("first", pool, "", &queue.Request{Capacity: 1}, clock.Moment{})
	qs.Add("second", pool, "", &queue.Request{Capacity: 1}, clock.Moment{})
	expect := func(now time.Duration, want string) {
		t.Helper()
		if due := qs.DueReview(clock.Time(now)); due != pool {
			t.Fatalf("no review is due at %v", now)
		}
		if got := review(qs, room, clock.Time(now)); !slices.Equal(got, []string{want}) {
			t.Fatalf("at %v the offers go to %v, want %s", now, got, want)
		}
	}
	expect(0, "first")
	expect(15*time.Second, "second")
	qs.Hear(first, &queue.Request{Capacity: 1}, clock.Moment{Time: clock.Time(16 * time.Second)})
	expect(16*time.Second, "first")
}

func TestAQueueIsReviewedWhenItsRoomMayChange(t *testing.T) {
	qs := queue.New()
	qs.Add("ann", pool, "", &queue.Request{Capacity: 1}, clock.Moment{})
	review(qs, queue.Room{Until: 100}, 0)
	if qs.DueReview(100) != 0 || qs.DueReview(101) != pool {
		t.Error("the review is not due just after the room's end")
	}
}
