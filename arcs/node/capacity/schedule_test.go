package capacity_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestAScheduleGoesByTheClockOnTheWall(t *testing.T) {
	zone, err := capacity.ParseZone("Europe/Berlin")
	nodetest.NoError(t, err)
	schedule := capacity.Schedule{Zone: zone}
	for i, line := range [][2]string{{"Sunday", "2:00-03:00"}, {"MON-fri", "19:00-07:00"}, {"fri-sat,tue", "00:00-24:00"}} {
		rule, err := capacity.ParseRule(line[0], line[1], int32(i+1))
		nodetest.NoError(t, err)
		schedule.Rules = append(schedule.Rules, rule)
	}
	for utc, want := range map[string]int32{
		"2027-03-01 05:59": 0, "2027-03-01 17:59": 0, "2027-03-01 18:00": 2, "2027-03-02 05:59": 2, "2027-03-02 06:00": 3,
		"2027-03-06 05:59": 2, "2027-03-06 22:59": 3, "2027-03-06 23:00": 0, "2027-03-29 17:00": 2,
		// The hour from 02:00 is left out in spring, and comes twice in autumn.
		"2027-03-28 00:59": 0, "2027-03-28 01:00": 0, "2027-10-31 00:00": 1, "2027-10-31 01:59": 1, "2027-10-31 02:00": 0,
	} {
		at, err := time.Parse("2006-01-02 15:04", utc)
		nodetest.NoError(t, err)
		if got, _ := schedule.At(at); got != want {
			t.Errorf("rule %d applies at %s UTC, want %d", got, utc, want)
		}
	}
}

func TestBadSchedulesSayHowToWriteThem(t *testing.T) {
	for _, line := range [][2]string{{"weekdays", "09:00-17:00"}, {"mon-", "09:00-17:00"}, {"mon", "9-17"}, {"mon", "09:00-25:00"}, {"mon", "24:00-01:00"}, {"mon", "09:60-10:00"}, {"mon", "09:00-09:00"}} {
		if _, err := capacity.ParseRule(line[0], line[1], 1); err == nil || !strings.Contains(err.Error(), "such as") {
			t.Errorf("%q gave %v", line, err)
		}
	}
	for _, zone := range []string{"", "Local", "Berlin", "+01:00"} {
		if _, err := capacity.ParseZone(zone); err == nil || !strings.Contains(err.Error(), "Europe/Berlin") {
			t.Errorf("%q gave %v", zone, err)
		}
	}
}
