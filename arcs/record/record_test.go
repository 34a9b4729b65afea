package record_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

func encoded(t *testing.T, b *record.Batch) []byte {
	t.Helper()
	data, err := new(record.Encoder).Batch(b)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSpareCommandsLeaveNothingBehind(t *testing.T) {
	spare := []arcs.Command{{Op: arcs.Enter, User: "earlier", Resource: "seats", Terms: rules.Terms{Gate: "seats", Capacity: 3}, Queue: true}}
	want := &record.Batch{Index: 7, Writer: 1, Moment: clock.Moment{Time: 5}, Commands: []arcs.Command{{Op: arcs.CheckIn, User: "later"}}}
	if got, err := record.DecodeBatch(7, encoded(t, want), spare); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestEveryChangedOrMissingByteIsDamage(t *testing.T) {
	data := encoded(t, &record.Batch{Index: 1, Commands: []arcs.Command{{Op: arcs.Begin, User: "ann"}}})
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, data[:i]} {
			if _, err := record.DecodeBatch(1, damaged, nil); !errors.Is(err, store.ErrDamaged) {
				t.Errorf("at byte %d: got %v", i, err)
			}
		}
	}
}

func TestBatchesThatCannotBeApplied(t *testing.T) {
	for name, test := range map[string]struct {
		batch record.Batch
		want  error
	}{
		"at another index": {record.Batch{Index: 2}, store.ErrDamaged},
		// The usage history would never finish closing its rows up to such a date.
		"from an impossible date":   {record.Batch{Index: 1, Moment: clock.Moment{Wall: 1 << 62}}, store.ErrDamaged},
		"with an unknown operation": {record.Batch{Index: 1, Commands: []arcs.Command{{Op: 255}}}, store.ErrNewer},
	} {
		if _, err := record.DecodeBatch(1, encoded(t, &test.batch), nil); !errors.Is(err, test.want) {
			t.Errorf("a batch %s gave %v, want %v", name, err, test.want)
		}
	}
}
