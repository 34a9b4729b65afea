package record_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// fill gives a random share of a value's fields a random value. It goes by reflection, so that
// it also reaches a field that is added later.
func fill(v reflect.Value, random *rand.Rand, share float64) {
	if v.Kind() != reflect.Struct && random.Float64() > share || !v.CanSet() {
		return
	}
	switch bits := random.Uint64() >> random.IntN(64); {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random, share)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random, share)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), random, share)
	case v.Kind() == reflect.Map:
		// With more than one entry, the bytes would depend on the map's order.
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, random, share)
		fill(value, random, share)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("é", int(bits%200)))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(bits) * int64(1-2*random.IntN(2)))
	case v.CanUint():
		v.SetUint(bits)
	case v.CanFloat():
		v.SetFloat(random.NormFloat64())
	}
}

func TestCommandsAreWrittenAsTheirTagsSay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for count := 1; count < 60; count++ {
		batch := &record.Batch{Index: 1, Commands: make([]arcs.Command, count)}
		for i := range batch.Commands {
			fill(reflect.ValueOf(&batch.Commands[i]).Elem(), random, 1.2*random.Float64())
			if i%3 == 1 {
				batch.Commands[i].Limits = batch.Commands[i-1].Limits
			}
		}
		want, err := cbor.Marshal(batch)
		if err != nil {
			t.Fatal(err)
		}
		if got := encoded(t, batch)[record.HeaderBytes:]; !bytes.Equal(got, want) {
			t.Fatalf("a field of arcs.Command may lack its line in command.go:\ngot  %x\nwant %x", got, want)
		}
	}
}
