package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// A command has dozens of fields, of which most calls use five. The library looks at each by
// reflection, which took a third of the time of the one goroutine that writes the log. So this
// file writes commands itself. A test requires the same bytes as the library makes of the tags.

// commandsKey is the key of a batch's Commands.
const commandsKey = 4

// appendCommands adds the commands to the record of a batch that has been encoded without any.
func appendCommands(data []byte, commands []arcs.Command, more []*arcs.Command) ([]byte, error) {
	// A batch has so few fields that their number is within its first byte.
	data[HeaderBytes]++
	data = appendHead(appendHead(data, unsignedType, commandsKey), arrayType, uint64(len(commands)+len(more)))
	w := fieldWriter{data: data}
	for i := range commands {
		w.command(&commands[i])
	}
	for _, c := range more {
		w.command(c)
	}
	return w.data, w.err
}

func (w *fieldWriter) command(c *arcs.Command) {
	w.begin()
	w.data = appendHead(w.key(1), unsignedType, uint64(c.Op))
	w.data = appendText(w.key(2), c.Application)
	w.data = appendText(w.key(3), c.User)
	w.text(4, c.Resource)
	w.text(10, c.Gate)
	w.float(6, c.Threshold)
	w.signed(7, int64(c.Capacity))
	w.float(13, c.MaxHold)
	w.flag(41, c.KeepsShown)
	w.text(42, c.Group)
	w.flag(43, c.Anonymous)
	w.unsigned(5, uint64(c.Given))
	w.text(8, c.Data)
	w.limits(9, &c.Limits)
	w.flag(11, c.Queue)
	w.signed(12, int64(c.Priority))
	w.unsigned(14, c.Fence)
	w.signed(15, int64(c.At))
	w.text(16, string(c.Reason))
	w.flag(17, c.Allow)
	w.text(18, c.Token)
	w.signed(22, int64(c.Ceiling))
	w.signed(46, int64(c.Count))
	w.unsigned(23, c.Node)
	optional(w, 24, c.Page)
	optional(w, 32, c.Policy)
	w.signed(33, int64(c.ThereFor))
	w.unsigned(34, c.Address)
	w.unsigned(35, uint64(c.Lot))
	optional(w, 36, c.Roll)
	optional(w, 19, c.Feed)
	optional(w, 20, c.Mail)
	optional(w, 21, c.Work)
	optional(w, 28, c.Edit)
	optional(w, 40, c.Control)
	optional(w, 44, c.Settings)
	w.end()
}

// fieldWriter writes CBOR maps with numbers for keys. Its methods leave out zero values.
type fieldWriter struct {
	data []byte
	// The present map begins at start, and has this many fields so far.
	start, fields int
	err           error
	// Most commands of a batch have the same limits, so the latest are kept with their bytes.
	latestLimits rules.Limits
	limitsData   []byte
}

func (w *fieldWriter) begin() {
	w.start, w.fields = len(w.data), 0
	w.data = append(w.data, 0)
}

func (w *fieldWriter) end() {
	var head [2]byte
	w.data = slices.Replace(w.data, w.start, w.start+1, appendHead(head[:0], mapType, uint64(w.fields))...)
}

func (w *fieldWriter) key(key uint64) []byte {
	w.fields++
	return appendHead(w.data, unsignedType, key)
}

func (w *fieldWriter) unsigned(key, value uint64) {
	if value != 0 {
		w.data = appendHead(w.key(key), unsignedType, value)
	}
}

func (w *fieldWriter) signed(key uint64, value int64) {
	if value > 0 {
		w.data = appendHead(w.key(key), unsignedType, uint64(value))
	} else if value < 0 {
		w.data = appendHead(w.key(key), negativeType, uint64(-1-value))
	}
}

func (w *fieldWriter) float(key uint64, value float64) {
	if value != 0 {
		w.data = binary.BigEndian.AppendUint64(append(w.key(key), float64Head), math.Float64bits(value))
	}
}

func (w *fieldWriter) flag(key uint64, value bool) {
	if value {
		w.data = append(w.key(key), trueValue)
	}
}

func (w *fieldWriter) text(key uint64, value string) {
	if value != "" {
		w.data = appendText(w.key(key), value)
	}
}

// nested leaves a struct to the library.
func (w *fieldWriter) nested(key uint64, value any) {
	buffer := bytes.NewBuffer(w.key(key))
	if err := cbor.MarshalToBuffer(value, buffer); err != nil {
		w.err = err
	}
	w.data = buffer.Bytes()
}

func (w *fieldWriter) limits(key uint64, value *rules.Limits) {
	switch *value {
	case rules.Limits{}:
	case w.latestLimits:
		w.fields++
		w.data = append(w.data, w.limitsData...)
	default:
		start := len(w.data)
		w.nested(key, value)
		w.latestLimits, w.limitsData = *value, slices.Clone(w.data[start:])
	}
}

func optional[T any](w *fieldWriter, key uint64, value *T) {
	if value != nil {
		w.nested(key, value)
	}
}

// These are the first bytes of CBOR's items, from RFC 8949.
const (
	unsignedType = 0 << 5
	negativeType = 1 << 5
	textType     = 3 << 5
	arrayType    = 4 << 5
	mapType      = 5 << 5
	trueValue    = 0xf5
	float64Head  = 0xfb
)

// appendHead writes an item's type with its value or its length.
func appendHead(data []byte, itemType byte, n uint64) []byte {
	switch {
	case n < 24:
		return append(data, itemType|byte(n))
	case n <= math.MaxUint8:
		return append(data, itemType|24, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(data, itemType|25), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(data, itemType|26), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(data, itemType|27), n)
}

func appendText(data []byte, text string) []byte {
	return append(appendHead(data, textType, uint64(len(text))), text...)
}
