package protocol

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// method is all that a codec or the WSDL knows about one kind of call. Its
// fields are exported where the WSDL template reads them.
type method struct {
	Name string
	// Arguments are in positional order.
	Arguments []argument
	Results   []field
	Tables    []table
	run       runner
}

// runner makes a checked call.
type runner func(context.Context, Service, *call) (reply, error)

// reply holds a method's Results and the rows of its Tables, as text and in
// the method's order. A row is valid only until the next one.
type reply struct {
	results []string
	tables  []iter.Seq[[]string]
}

// field is a named value: an argument, a result or a column.
type field struct {
	Name string
	Type valueType
}

// valueType is the XML Schema name of a field's type.
type valueType string

const (
	typeString   valueType = "string"
	typeInt      valueType = "int"
	typeDouble   valueType = "double"
	typeDateTime valueType = "dateTime"
)

// table is a list of rows in a reply.
type table struct {
	Name    string
	Row     string
	Columns []field
}

// argument is one input of a method.
type argument struct {
	field
	Optional bool
	// verbatim marks free text: it keeps its spaces and is never shown in an
	// error. In Basic it is the rest of the body, so it comes last.
	verbatim bool
	// store checks a value that is not empty and puts it in the call. Its
	// error reads on from the argument's name.
	store func(c *call, value string) error
}

func (a argument) optional() argument {
	a.Optional = true
	return a
}

var (
	userID     = argument{field: field{"UserID", typeString}, store: storeUser}
	resourceID = argument{field: field{"ResourceID", typeString}, store: storeResource}
	threshold  = argument{field: field{"Threshold", typeDouble}, store: storeThreshold}
	capacity   = argument{field: field{"Capacity", typeInt}, store: storeCapacity}
	data       = argument{field: field{"Data", typeString}, store: storeData, verbatim: true}

	initialTimestamp = field{"InitialTimestamp", typeDateTime}
)

var methods = []*method{
	commandMethod("Begin", arcs.Begin, userID, threshold.optional()),
	commandMethod("Bind", arcs.Bind, userID, resourceID, capacity.optional(), data.optional()),
	commandMethod("Release", arcs.Release, userID, resourceID),
	commandMethod("CheckIn", arcs.CheckIn, userID),
	commandMethod("End", arcs.End, userID),
	{
		Name:      "Info",
		Arguments: []argument{userID.optional(), resourceID.optional()},
		Results:   []field{{"SystemTimestamp", typeDateTime}},
		Tables: []table{
			{Name: "Users", Row: "User", Columns: []field{
				userID.field, initialTimestamp, {"ActivityTimestamp", typeDateTime}, threshold.field,
			}},
			{Name: "Resources", Row: "Resource", Columns: []field{
				userID.field, resourceID.field, initialTimestamp, {"UpdateTimestamp", typeDateTime}, capacity.field, data.field,
			}},
		},
		run: runInfo,
	},
}

// commandMethod describes a method that is one command and answers with its code.
func commandMethod(name string, op arcs.Op, arguments ...argument) *method {
	run := func(ctx context.Context, service Service, c *call) (reply, error) {
		c.command.Op = op
		result, err := service.Do(ctx, c.command)
		if err != nil {
			return reply{}, unavailable(err)
		}
		if result.Err != nil {
			return reply{}, &failure{status: http.StatusInsufficientStorage, cause: result.Err.Error()}
		}
		return reply{results: []string{strconv.Itoa(int(result.Code))}}, nil
	}
	return &method{Name: name, Arguments: arguments, Results: []field{{"Success", typeInt}}, run: run}
}

func runInfo(ctx context.Context, service Service, c *call) (reply, error) {
	report, err := service.Info(ctx, c.command.Application, c.command.User, c.command.Resource)
	if err != nil {
		return reply{}, unavailable(err)
	}
	users := rowsOf(report.Users, func(row []string, u arcs.UserRow) []string {
		return append(row, u.User, timestamp(u.Initial), timestamp(u.Activity), strconv.FormatFloat(u.Threshold, 'f', -1, 64))
	})
	bindings := rowsOf(report.Bindings, func(row []string, b arcs.BindingRow) []string {
		return append(row, b.User, b.Resource, timestamp(b.Initial), timestamp(b.Update), strconv.Itoa(int(b.Capacity)), b.Data)
	})
	return reply{results: []string{timestamp(report.Time)}, tables: []iter.Seq[[]string]{users, bindings}}, nil
}

// rowsOf formats records as they are asked for, reusing one row.
func rowsOf[Record any](records iter.Seq[Record], appendCells func([]string, Record) []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var row []string
		for record := range records {
			if row = appendCells(row[:0], record); !yield(row) {
				return
			}
		}
	}
}

func timestamp(t time.Time) string {
	return t.UTC().Format("2006-01-02T15:04:05.000")
}

func unavailable(err error) error {
	return &failure{status: http.StatusServiceUnavailable, cause: fmt.Sprint("service unavailable: ", err)}
}
