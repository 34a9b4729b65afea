package protocol

import (
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// method is all that a codec or a description knows about one kind of call. Its
// fields are exported where the WSDL template reads them.
type method struct {
	Name    string
	summary string
	// Arguments are in positional order, and then come the extra ones.
	Arguments []argument
	Results   []field
	// extraResults are members in JSON, and headers in the other protocols.
	extraResults []field
	Tables       []table
	// op is 0 for a method that only reads.
	op arcs.Op
	// check, if set, judges the arguments together.
	check func(*call) error
	// fill adds the outcome of a call to an empty reply.
	fill func(*reply, *arcs.Answer)
}

// reply holds a method's results and the rows of its tables, as text and in
// the method's order. Optional results and tables at the end may be missing. A
// row is valid only until the next one.
type reply struct {
	results []string
	// extras is empty if the outcome has none.
	extras []string
	tables []iter.Seq[[]string]
}

// field is a named value: an argument, a result or a column.
type field struct {
	Name string
	Type *valueType
	// Optional in a reply means that an empty value is left out.
	Optional bool
}

// valueType is a field's type, as XML Schema and OpenAPI name it.
type valueType struct {
	XML                   string
	json, format, pattern string
	// kind is the JSON that an argument may be sent as, beside a string.
	kind jsontext.Kind
	// items describes the elements of an array.
	items *schema
}

var (
	typeString   = &valueType{XML: "string", json: "string"}
	typeInt      = &valueType{XML: "int", json: "integer", format: "int32", kind: '0'}
	typeLong     = &valueType{XML: "long", json: "integer", format: "int64", kind: '0'}
	typeDouble   = &valueType{XML: "double", json: "number", format: "double", kind: '0'}
	typeBoolean  = &valueType{XML: "boolean", json: "boolean"}
	typeDateTime = &valueType{XML: "dateTime", json: "string", pattern: `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}$`}
	typeObject   = &valueType{XML: "string", json: "object", kind: '{'}
)

func named(name string, t *valueType) field { return field{Name: name, Type: t} }

func optional(name string, t *valueType) field { return field{Name: name, Type: t, Optional: true} }

// arrayOf is JSON text in the other protocols.
func arrayOf(items *schema) *valueType {
	return &valueType{XML: "string", json: "array", kind: '[', items: items}
}

// table is a list of rows in a reply.
type table struct {
	Name    string
	Row     string
	Columns []field
	// extraColumns follow those in JSON alone, since programs read the other protocols' rows by position or by a fixed schema.
	extraColumns []field
	// Optional marks a table that comes only with Success 1.
	Optional bool
}

// withoutExtras cuts a row down to the table's Columns.
func (t *table) withoutExtras(row []string) []string { return row[:min(len(row), len(t.Columns))] }

// argument is one input of a method.
type argument struct {
	field
	// verbatim marks free text, which keeps its spaces.
	verbatim bool
	// rest marks text that in Basic is the rest of the body, so it has the last position.
	rest bool
	// private marks text that no error shows.
	private bool
	// extra marks an argument with no position.
	extra bool
	// header marks an argument that may be sent as one.
	header bool
	// store checks a value that is not empty and puts it in the call. Its
	// error reads on from the argument's name.
	store func(c *call, value string) error
}

func (a argument) optional() argument {
	a.Optional = true
	return a
}

func extra(a argument) argument {
	a.extra, a.header = true, true
	return a.optional()
}

// positional lists the arguments that have a position.
func (m *method) positional() []argument {
	if first := slices.IndexFunc(m.Arguments, func(a argument) bool { return a.extra }); first >= 0 {
		return m.Arguments[:first]
	}
	return m.Arguments
}

func namesOf(arguments []argument) []string {
	names := make([]string, len(arguments))
	for i, a := range arguments {
		names[i] = a.Name
	}
	return names
}
