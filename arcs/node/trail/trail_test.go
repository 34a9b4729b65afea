package trail

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

var (
	seat = arcs.Key{Application: "app", User: "ann", Resource: "seats"}
	poll = Kind{Method: "GET", Path: "/poll"}
)

func TestATrailKeepsWhatRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := NewLog()
		for n := range 20 {
			log.Note(seat, 1, Kind{Method: "GET", Path: "/" + strconv.Itoa(n)})
			time.Sleep(time.Second)
			log.Note(seat, 1, poll)
		}
		if requests, _ := log.Read(seat, 1); len(requests) != requestsKept || requests[0].Kind != poll || requests[0].Count != 20 {
			t.Errorf("the trail is %+v", requests)
		}
		if requests, _ := log.Read(seat, 2); len(requests) > 0 {
			t.Errorf("the user's next seat has %+v", requests)
		}
	})
}

func TestAnOpenStreamOutlastsACrowd(t *testing.T) {
	log := NewLog()
	stream := log.Open(seat, 1, poll, true)
	for fence := range uint64(10 * buckets * trailsPerBucket) {
		log.Note(arcs.Key{User: "other"}, fence+2, poll)
	}
	if _, streams := log.Read(seat, 1); len(streams) != 1 {
		t.Fatalf("%d streams are open", len(streams))
	}
	stream.Close()
	if _, streams := log.Read(seat, 1); len(streams) != 0 {
		t.Errorf("%d streams are still open", len(streams))
	}
}

func TestARepeatedRequestAllocatesNothing(t *testing.T) {
	log := NewLog()
	if allocations := testing.AllocsPerRun(100, func() { log.Note(seat, 1, poll) }); allocations > 0 {
		t.Errorf("a request takes %v allocations", allocations)
	}
}

func BenchmarkNote(b *testing.B) {
	log := NewLog()
	for b.Loop() {
		log.Note(seat, 1, poll)
	}
}
