package caddymodule

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func change(kind rules.EventType, reason rules.Reason) arcs.Event {
	return arcs.Event{Event: rules.Event{Type: kind, User: "alice", Resource: "doc", Seat: 2, Fence: 7, Reason: reason}, Application: "app"}
}

func grants(count int) []arcs.Event {
	return slices.Repeat([]arcs.Event{change(rules.Bound, "")}, count)
}

func expectLines(t *testing.T, logs *observer.ObservedLogs, message string, wantWritten, wantLeftOut int64) {
	t.Helper()
	var leftOut int64
	for _, report := range logs.FilterMessage("lines left out").FilterField(zap.String("message", message)).All() {
		leftOut += report.ContextMap()["count"].(int64)
	}
	if written := int64(logs.FilterMessage(message).Len()); written != wantWritten || leftOut != wantLeftOut {
		t.Errorf("%s: %d written and %d left out, want %d and %d", message, written, leftOut, wantWritten, wantLeftOut)
	}
}

func TestEventLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.DebugLevel)
		log := newEventLog(zap.New(core), "file x")
		events := []arcs.Event{
			{Event: rules.Event{Type: rules.Began, User: "bob"}, Application: "app"},
			change(rules.Bound, ""), change(rules.Evicted, rules.ReasonIdle), change(rules.Released, ""),
			{Event: rules.Event{Type: rules.Ended, User: "bob", Reason: rules.ReasonEnd}, Application: "app"},
			{Event: rules.Event{Type: rules.Ended, User: "carol", Reason: rules.ReasonLimit}, Application: "app"},
		}
		log.Changed(events)
		clear(events) // the node reuses the slice
		log.StoreFailed(errors.New("disk full"))
		log.StoreRecovered()
		log.SnapshotFailed(errors.New("no room"))
		log.close()

		var got []string
		for _, entry := range logs.All() {
			got = append(got, fmt.Sprintln(entry.Level, entry.Message, entry.ContextMap()))
		}
		want := []string{
			"info granted map[application:app fence:7 resource:doc seat:2 user:alice]\n",
			"info evicted map[application:app fence:7 reason:idle resource:doc seat:2 user:alice]\n",
			"debug released map[application:app fence:7 resource:doc seat:2 user:alice]\n",
			"info session evicted map[application:app reason:limit user:carol]\n",
			"error store failed map[error:disk full store:file x]\n",
			"info store recovered map[store:file x]\n",
			"error snapshot failed map[error:no room store:file x]\n",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got\n%vwant\n%v", got, want)
		}
	})
}

func TestEventLogCapsEachMessageEachSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		log := newEventLog(zap.New(core), "file x")
		defer log.close()
		for second := int64(1); second <= 2; second++ {
			log.Changed(append(grants(20_000), change(rules.Evicted, rules.ReasonIdle)))
			time.Sleep(time.Second)
			synctest.Wait()
			expectLines(t, logs, "granted", second*1000, second*19_000)
			expectLines(t, logs, "evicted", second, 0)
		}
	})
}

// synctest fails this test as a deadlock if anything waits for the log for good.
func TestBlockedLogHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		unblocked := make(chan struct{})
		log := newEventLog(zap.New(core, zap.Hooks(func(zapcore.Entry) error {
			<-unblocked
			return nil
		})), "file x")
		for range 10 {
			log.Changed(grants(5000))
			time.Sleep(time.Second)
		}
		log.StoreFailed(errors.New("disk full"))
		log.close()

		close(unblocked)
		<-log.flushed
		if logs.FilterMessage("store failed").Len() != 1 {
			t.Error("the flood crowded out the store's failure")
		}
		expectLines(t, logs, "granted", 1000, 49_000)
	})
}
