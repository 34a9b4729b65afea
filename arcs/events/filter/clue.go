package filter

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

// clue says that an attribute starts with a prefix, which is far cheaper to
// check than an expression.
type clue struct{ attribute, prefix string }

func mayMatch(clues []clue, a *Attributes) bool {
	return len(clues) == 0 || slices.ContainsFunc(clues, func(c clue) bool { return strings.HasPrefix(a.text(c.attribute), c.prefix) })
}

// cluesOf returns clues of which one holds whenever e is true, or none.
func cluesOf(e ast.Expr) []clue {
	if e.Kind() != ast.CallKind {
		return nil
	}
	call := e.AsCall()
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	if len(operands) != 2 {
		return nil
	}
	left, right := operands[0], operands[1]
	switch function := call.FunctionName(); {
	case function == operators.LogicalAnd:
		first, second := cluesOf(left), cluesOf(right)
		if first == nil || second != nil && !slices.ContainsFunc(second, isBroad) {
			return second
		}
		return first
	case function == operators.LogicalOr:
		if first, second := cluesOf(left), cluesOf(right); first != nil && second != nil {
			return append(first, second...)
		}
	case readsData(left) || readsData(right):
		return []clue{{"type", events.Published}, {"type", events.Asked}, {"type", events.Finished}}
	case function == operators.Equals:
		return append(prefixes(left, right), prefixes(right, left)...)
	case function == overloads.StartsWith:
		return prefixes(left, right)
	case function == operators.In && right.Kind() == ast.ListKind:
		return prefixes(left, right.AsList().Elements()...)
	}
	return nil
}

// isBroad reports whether many events share the clue's attribute.
func isBroad(c clue) bool { return c.attribute != "user" && c.attribute != "resource" }

func readsData(e ast.Expr) bool {
	for e.Kind() == ast.SelectKind {
		e = e.AsSelect().Operand()
	}
	return e.AsIdent() == variable("data")
}

// prefixes returns none unless subject is a string attribute and all values are literals.
func prefixes(subject ast.Expr, values ...ast.Expr) (clues []clue) {
	attribute, ours := strings.CutPrefix(subject.AsIdent(), namespace+".")
	if !ours || attributeTypes[attribute] != types.StringType {
		return nil
	}
	for _, value := range values {
		text, ok := value.AsLiteral().(types.String)
		if !ok {
			return nil
		}
		clues = append(clues, clue{attribute, string(text)})
	}
	return clues
}

// Index finds, among many filters, the few that an event may match. The zero
// Index is empty.
type Index[T any] struct {
	always []T
	byClue map[clue][]T
	shapes []shape
}

// shape is what some clues have in common.
type shape struct {
	attribute string
	length    int
}

// Add files a value under its filter.
func (x *Index[T]) Add(f *Filter, value T) {
	if len(f.clues) == 0 {
		x.always = append(x.always, value)
	}
	for _, c := range f.clues {
		if x.byClue == nil {
			x.byClue = map[clue][]T{}
		}
		x.byClue[c] = append(x.byClue[c], value)
		if s := (shape{c.attribute, len(c.prefix)}); !slices.Contains(x.shapes, s) {
			x.shapes = append(x.shapes, s)
		}
	}
}

// Empty reports whether no value is filed.
func (x *Index[T]) Empty() bool { return len(x.always)+len(x.shapes) == 0 }

// Candidates appends the values whose filters may match, some perhaps twice.
func (x *Index[T]) Candidates(found []T, a *Attributes) []T {
	found = append(found, x.always...)
	for _, s := range x.shapes {
		if text := a.text(s.attribute); len(text) >= s.length {
			found = append(found, x.byClue[clue{s.attribute, text[:s.length]}]...)
		}
	}
	return found
}
