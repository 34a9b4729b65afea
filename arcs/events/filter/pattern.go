package filter

import (
	"fmt"
	"regexp/syntax"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// maxInstructions bounds a filter's compiled regular expressions, whose cost CEL
// reckons only by their text. Its own RegexProgramSizeLimit panics on a{2}.
const maxInstructions = 1000

func checkPatterns(tree *ast.AST) error {
	instructions := 0
	for _, call := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		pattern := args[len(args)-1]
		size, err := patternSize(pattern)
		instructions += size
		if err == nil && instructions > maxInstructions {
			err = fmt.Errorf("its regular expressions compile to over %d instructions: use shorter patterns or smaller repeat counts", maxInstructions)
		}
		if err != nil {
			at := tree.SourceInfo().GetStartLocation(pattern.ID())
			return mistake(at.Line(), at.Column(), err.Error())
		}
	}
	return nil
}

func patternSize(pattern ast.Expr) (int, error) {
	text, ok := pattern.AsLiteral().(types.String)
	if !ok {
		return 0, fmt.Errorf("%s takes a pattern in quotes", overloads.Matches)
	}
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, err
	}
	return len(program.Inst), nil
}
