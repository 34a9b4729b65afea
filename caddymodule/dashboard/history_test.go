package dashboard

import (
	"reflect"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func TestMergeKeepsPeaksAndSumsRefusals(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC) }
	got := merge([]manage.UsageRow{
		{Time: at(1), Peak: 5, Demand: 6, Capacity: new(5), Refused: 1},
		{Time: at(2), Peak: 4, Demand: 9, Capacity: new(4), Refused: 5},
		{Time: at(3), Peak: 1, Demand: 1, Capacity: new(4)},
		{Time: at(11), Peak: 2, Demand: 2},
	}, 3*time.Hour)
	want := []point{{at(0), 5, 9, new(4), 6}, {at(3), 1, 1, new(4), 0}, {at(9), 2, 2, nil, 0}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEveryRangeEndsWithThePresentAndHasFewPoints(t *testing.T) {
	now := time.Date(2030, 1, 1, 13, 17, 0, 0, time.UTC)
	for name, s := range spans {
		from, to := s.bounds(now)
		if !to.After(now) || to.Sub(now) > s.step || !from.Equal(from.Truncate(s.step)) || to.Sub(from)/s.step > 600 {
			t.Errorf("%s runs from %v to %v in steps of %v", name, from, to, s.step)
		}
	}
}
