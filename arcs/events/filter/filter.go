// Package filter selects events with CEL expressions over their attributes.
package filter

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"github.com/dgraph-io/ristretto/v2"
)

const (
	// MaxBytes bounds a filter's text.
	MaxBytes = 4096
	// costLimit bounds one evaluation, in CEL's units of about one operation.
	costLimit = 10_000
	// maxDepth bounds nesting, since the time to check types grows with its cube.
	maxDepth = 32
	// plainBytes is the longest filter that is not Costly.
	plainBytes = 512

	cacheBytes = 32 << 20
	// A compiled filter takes about programBytes, and bytesPerByte for each of its text.
	programBytes, bytesPerByte = 4096, 64
)

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	text string
	// program is nil if every event matches.
	program cel.Program
	// clues, if there are any, include one that each matching event has.
	clues  []clue
	costly bool
}

// Costly reports whether the filter is long, or has a loop or a regular
// expression. Any other takes only microseconds.
func (f *Filter) Costly() bool { return f.costly }

var everything = new(Filter)

type compiler struct {
	env   *cel.Env
	cache *ristretto.Cache[string, *Filter]
}

var sharedCompiler = sync.OnceValues(func() (c compiler, err error) {
	options := []cel.EnvOption{
		cel.ParserRecursionLimit(maxDepth),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
	}
	for name, kind := range attributeTypes {
		options = append(options, cel.Variable(variable(name), kind))
	}
	if c.env, err = cel.NewEnv(append(options, cel.Container(namespace))...); err != nil {
		return c, err
	}
	c.cache, err = ristretto.NewCache(&ristretto.Config[string, *Filter]{NumCounters: 1 << 16, MaxCost: cacheBytes, BufferItems: 64})
	return c, err
})

// Compile checks a filter. An empty one matches every event. An error in the
// expression is reported with its line and column.
func Compile(text string) (*Filter, error) {
	if strings.TrimSpace(text) == "" {
		return everything, nil
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the filter has %d bytes, and the limit is %d", len(text), MaxBytes)
	}
	c, err := sharedCompiler()
	if err != nil {
		return nil, err
	}
	// The cache compares only hashes.
	if f, found := c.cache.Get(text); found && f.text == text {
		return f, nil
	}
	f, err := c.compile(strings.Clone(text))
	if err == nil {
		c.cache.Set(text, f, int64(programBytes+bytesPerByte*len(text)))
	}
	return f, err
}

func (c compiler) compile(text string) (*Filter, error) {
	parsed, issues := c.env.Parse(text)
	if err := firstMistake(issues); err != nil {
		return nil, err
	}
	if err := checkLoops(parsed.NativeRep()); err != nil {
		return nil, err
	}
	checked, issues := c.env.Check(parsed)
	if err := firstMistake(issues); err != nil {
		return nil, err
	}
	tree := checked.NativeRep()
	// What data holds is known only when an event comes.
	if kind := checked.OutputType(); kind.Kind() != types.BoolKind && kind.Kind() != types.DynKind {
		at := tree.SourceInfo().GetStartLocation(tree.Expr().ID())
		return nil, mistake(at.Line(), at.Column(), fmt.Sprintf(`it gives a %s, not true or false: compare it, as in type == "bound"`, kind))
	}
	if err := checkPatterns(tree); err != nil {
		return nil, err
	}
	program, err := c.env.Program(checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, mistake(1, 0, err.Error())
	}
	repeating := ast.MatchDescendants(ast.NavigateAST(tree), func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.ComprehensionKind || ast.FunctionMatcher(overloads.Matches)(e)
	})
	return &Filter{text: text, program: program, clues: cluesOf(tree.Expr()), costly: len(repeating) > 0 || len(text) > plainBytes}, nil
}

func firstMistake(issues *cel.Issues) error {
	faults := issues.Errors()
	if len(faults) == 0 {
		return nil
	}
	at := faults[0].Location
	return mistake(at.Line(), at.Column(), strings.TrimSuffix(faults[0].Message, " (in container '"+namespace+"')"))
}

// mistake takes CEL's columns, which count from 0.
func mistake(line, column int, message string) error {
	return fmt.Errorf("the filter is wrong at line %d, column %d: %s", max(line, 1), max(column, 0)+1, message)
}

// Match reports whether the expression is true. It is not if it needs an
// attribute that the event lacks, or passes the cost limit.
func (f *Filter) Match(a *Attributes) bool {
	if f.program == nil {
		return true
	}
	if !mayMatch(f.clues, a) {
		return false
	}
	result, _, err := f.program.Eval(activation{a})
	return err == nil && result == types.True
}
