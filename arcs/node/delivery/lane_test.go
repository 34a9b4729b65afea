package delivery_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
)

func TestCostlyFiltersHoldUpOnlyEachOther(t *testing.T) {
	r := newRig(t)
	const published = 1000
	hundred := "[" + strings.Repeat("1,", 99) + "1]"
	var calls []arcs.Call
	subscribe := func(id, expression string) {
		calls = append(calls, arcs.Call{Command: arcs.Command{Op: arcs.Subscribe, Application: "app", Feed: &events.Args{ID: id, Filter: expression}}})
	}
	// Each runs to the cost limit on every event, which for all of them takes many minutes.
	for n := range 100 {
		subscribe(fmt.Sprint("costly", n), fmt.Sprintf("%s.exists(a, %[1]s.exists(b, a + b + id == -%d))", hundred, n))
	}
	subscribe("plain", fmt.Sprint("id == ", published))
	subscribe("regexp", `id == 1 && type.matches("^pub")`)
	publish := arcs.Call{Command: arcs.Command{Op: arcs.Publish, Application: "app", Feed: &events.Args{Data: "{}"}}}
	if _, err := r.leases.Calls.Run(t.Context(), append(calls, slices.Repeat([]arcs.Call{publish}, published)...)); err != nil {
		t.Fatal(err)
	}
	reached := make(chan string, 2)
	r.service.Configure([]delivery.Application{{
		ID:     "app",
		Judge:  func(string) (string, error) { return "", errors.New("nothing is posted") },
		Failed: func(subscription string, _ error) { reached <- subscription },
	}})
	for range 2 {
		select {
		case <-reached:
		case <-time.After(time.Minute):
			t.Fatal("a subscriber got nothing")
		}
	}
}
