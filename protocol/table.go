package protocol

import (
	"iter"
	"slices"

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
	// fill adds the outcome of a call to an empty reply.
	fill func(*reply, *arcs.Answer)
}

// reply holds a method's results and the rows of its tables, as text and in
// the method's order. A row is valid only until the next one.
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
}

var (
	typeString   = &valueType{XML: "string", json: "string"}
	typeInt      = &valueType{XML: "int", json: "integer", format: "int32"}
	typeLong     = &valueType{XML: "long", json: "integer", format: "int64"}
	typeDouble   = &valueType{XML: "double", json: "number", format: "double"}
	typeBoolean  = &valueType{XML: "boolean", json: "boolean"}
	typeDateTime = &valueType{XML: "dateTime", json: "string", pattern: `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}$`}
	typeObject   = &valueType{XML: "string", json: "object"}
)

func named(name string, t *valueType) field { return field{Name: name, Type: t} }

// table is a list of rows in a reply.
type table struct {
	Name    string
	Row     string
	Columns []field
}

// argument is one input of a method.
type argument struct {
	field
	// verbatim marks free text, which keeps its spaces. In Basic it is the rest
	// of the body, so it has the last position.
	verbatim bool
	// private marks text that no error shows.
	private bool
	// extra marks an argument with no position: it goes by name, or as a header.
	extra bool
	// store checks a value that is not empty and puts it in the call. Its
	// error reads on from the argument's name.
	store func(c *call, value string) error
}

func (a argument) optional() argument {
	a.Optional = true
	return a
}

func extra(a argument) argument {
	a.extra = true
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
