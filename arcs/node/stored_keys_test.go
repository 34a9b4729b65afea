package node_test

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestKeptDataCoversEveryOperationAndKey(t *testing.T) {
	if missing := uncovered(t, keptDataSets(t)...); len(missing) > 0 {
		t.Errorf(`No data set in %s has: %s.
Use that in stored_script_test.go, and add a new data set beside the old ones:
	go test ./arcs/node -run TestNewDataSet -keep <new name>
Never rewrite or remove one: it stands for the stores that users have.`, dataSets, strings.Join(missing, ", "))
	}
}

// keySet has texts such as "arcs.Command 3 User".
type keySet map[string]bool

// add notes the keys of the value that are set. With all, it notes every key that
// the value's type can have.
func (s keySet) add(v reflect.Value, all bool) {
	switch kind := v.Kind(); {
	case all && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map):
		s.add(reflect.Zero(v.Type().Elem()), all)
	case kind == reflect.Pointer:
		s.add(v.Elem(), all)
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		for _, element := range v.Seq2() {
			s.add(element, all)
		}
	case kind == reflect.Struct:
		s.addFields(v.Type(), v, all)
	}
}

func (s keySet) addFields(owner reflect.Type, v reflect.Value, all bool) {
	for field, value := range v.Fields() {
		key, _, tagged := strings.Cut(field.Tag.Get("cbor"), ",")
		switch {
		case !field.IsExported() || !all && value.IsZero():
		case field.Anonymous && !tagged:
			// Its keys are stored among its owner's own.
			s.addFields(owner, value, all)
		default:
			if !tagged {
				key = fmt.Sprint(field.Index[0]) // Its position in an array.
			}
			s[fmt.Sprintf("%s %s %s", owner, key, field.Name)] = true
			s.add(value, all)
		}
	}
}

func allKeys() keySet {
	keys := keySet{}
	keys.add(reflect.ValueOf(record.Batch{}), true)
	keys.add(reflect.ValueOf(arcs.Part{}), true)
	return keys
}

// uncovered counts only what opening reads: snapshots, and the batches after them.
func uncovered(t *testing.T, sets ...dataSet) (missing []string) {
	keys, operations := keySet{}, map[arcs.Op]bool{}
	for _, set := range sets {
		for _, archive := range storeArchives {
			s := set.openCopy(t, archive)
			index, err := s.LoadSnapshot(t.Context(), func(data []byte) error {
				var part arcs.Part
				err := cbor.Unmarshal(data[record.HeaderBytes:], &part)
				keys.add(reflect.ValueOf(part), false)
				return err
			})
			nodetest.NoError(t, err)
			nodetest.NoError(t, s.Read(t.Context(), index+1, func(_ uint64, data []byte) error {
				var batch record.Batch
				err := cbor.Unmarshal(data[record.HeaderBytes:], &batch)
				keys.add(reflect.ValueOf(batch), false)
				for _, c := range batch.Commands {
					operations[c.Op] = true
				}
				return err
			}))
			nodetest.NoError(t, s.Close())
		}
	}
	for n := range 256 {
		if op := arcs.Op(n); op.Known() && !operations[op] {
			missing = append(missing, fmt.Sprint("operation ", op))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(allKeys())) {
		if !keys[key] {
			missing = append(missing, key)
		}
	}
	return missing
}

// The page also pins the numbers of keys whose loss no description would show.
func TestFormatsPageHasEveryOperationAndKey(t *testing.T) {
	page, err := os.ReadFile("../../docs/contributing/formats.md")
	nodetest.NoError(t, err)
	source, err := os.ReadFile("../operations.go")
	nodetest.NoError(t, err)
	want, documented := allKeys(), keySet{}
	for _, op := range regexp.MustCompile(`(\w+) +Op = (\d+)`).FindAllSubmatch(source, -1) {
		want[fmt.Sprintf("arcs.Op %s %s", op[2], op[1])] = true
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+\\.\\w+)`(.*)").FindAllSubmatch(page, -1) {
		for _, key := range regexp.MustCompile("(\\d+) `(\\w+)`").FindAllSubmatch(row[2], -1) {
			documented[fmt.Sprintf("%s %s %s", row[1], key[1], key[2])] = true
		}
	}
	if !maps.Equal(want, documented) {
		t.Errorf("docs/contributing/formats.md differs from the code. A number that has been stored keeps its meaning, and a new one goes on that page.\n%s",
			difference(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(documented))))
	}
}
