//go:build ci && !race

package node_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// TestAMonthAcrossSummerTime runs March 2027, in which Berlin's clocks go forward on the 28th.
// A call may wait a millisecond for its batch, so times are compared to the second.
// The script and the expected hours are in UTC, and use no time-zone data.
func TestAMonthAcrossSummerTime(t *testing.T) {
	berlin, err := capacity.ParseZone("Europe/Berlin")
	nodetest.NoError(t, err)
	closed, err := capacity.ParseRule("mon-fri", "19:00-07:00", 0)
	nodetest.NoError(t, err)
	plan := capacity.Plan{Gates: []capacity.PlannedGate{{
		Gate: capacity.Gate{Application: nodetest.App, Name: "seats"}, Capacity: 5, Schedule: &capacity.Schedule{Zone: berlin, Rules: []capacity.Rule{closed}},
	}}}
	first := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)

	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.WallStep.Store(int64(time.Until(first)))
		start := func() {
			nodetest.NoError(r.T, r.Capacities.Follow(plan))
			nodetest.NoError(r.T, r.Configure(map[string]arcs.Settings{nodetest.App: {Ledger: true}}))
		}
		until := func(day int, hour float64) {
			time.Sleep(first.AddDate(0, 0, day-1).Add(time.Duration(hour * float64(time.Hour))).Sub(r.Wall().Time()))
		}
		enter := func(user, group string) bool {
			return outlookOf(r, changed(nodetest.Enter(user), func(c *arcs.Command) {
				c.Gate, c.Threshold, c.Group, c.Anonymous = "seats", 0, group, group == ""
			})).Holding
		}
		start()
		r.Expect(rules.Success, nodetest.Begin("solver", 90), nodetest.Bind("solver", "licence", 1))
		for day := 1; day <= 31; day++ {
			// Ann tries at 05:30 and at 06:30 UTC, and leaves at noon. A visitor comes too, whom the ledger leaves out.
			until(day, 5.5)
			enter("ann", "physics")
			until(day, 6.5)
			enter("ann", "physics")
			enter("visitor", "")
			until(day, 12)
			r.Expect(rules.Success, nodetest.End("ann"), nodetest.End("visitor"))
			// The solver comes back once a day, and abandons its lease again.
			r.Expect(rules.Success, nodetest.CheckIn("solver"))
			if day == 15 {
				until(day, 13)
				r.Crash(time.Minute)
				start()
			}
			// Bob comes at 17:30 UTC, and if he gets in he stays until 01:00.
			until(day, 17.5)
			if enter("bob", "physics") {
				until(day+1, 1)
				r.Expect(rules.Success, nodetest.End("bob"))
			}
		}
		until(32, 2)

		// 05:30 UTC is 06:30 in winter, which is closed after each weekday's evening, and 07:30 in summer.
		// 17:30 UTC is 18:30 in winter, and 19:30 in summer, which is closed on the 29th to the 31st.
		want := map[string]time.Duration{"03-01 solver": 90 * time.Second}
		book := func(day int, user string, held time.Duration) {
			want[fmt.Sprintf("03-%02d %s", day, user)] += held
		}
		for day := 1; day <= 31; day++ {
			if sundayOrMonday := day%7 < 2; sundayOrMonday || day >= 28 {
				book(day, "ann", 390*time.Minute)
			} else {
				book(day, "ann", 330*time.Minute)
			}
			if day <= 28 {
				book(day, "bob", 390*time.Minute)
				book(day+1, "bob", time.Hour)
			}
			book(day, "solver", 90*time.Second)
		}
		var statement ledger.Statement
		r.Inspect(nodetest.App, func(v arcs.View) { statement = v.Ledger() })
		got := map[string]time.Duration{}
		for _, line := range statement.Lines(false, func(a ledger.Account) ledger.Account { return a }) {
			got[line.Start.Format("01-02 ")+line.User] = (time.Duration(line.Held) * time.Millisecond).Round(time.Second)
		}
		if !maps.Equal(got, want) {
			r.Errorf("the days have\n%v, want\n%v", got, want)
		}
		// Ann has 11 long days and 20 short ones, which is 181.5 hours, and Bob has 28 of 7.5.
		wantMonth := []ledger.Line{
			{Start: first, Use: ledger.Use{Held: 32 * 90_000, Sessions: 32}},
			{Start: first, Account: ledger.Account{Group: "physics"}, Use: ledger.Use{Held: 391.5 * 3_600_000, Sessions: 59}},
		}
		month := statement.Lines(true, func(a ledger.Account) ledger.Account { return ledger.Account{Group: a.Group} })
		for i := range month {
			month[i].Held = (month[i].Held + 500) / 1000 * 1000
		}
		if !slices.Equal(month, wantMonth) {
			r.Errorf("the month has %+v, want %+v", month, wantMonth)
		}
	})
}
