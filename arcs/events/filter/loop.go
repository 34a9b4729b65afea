package filter

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// checkLoops keeps one loop from feeding another. Each step of such a chain can
// double a value or its type, which neither the cost limit nor CEL's checker bounds.
func checkLoops(tree *ast.AST) error {
	for _, loop := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		if !isFlat(loop.AsComprehension().IterRange()) {
			at := tree.SourceInfo().GetStartLocation(loop.ID())
			return mistake(at.Line(), at.Column(), `a loop goes over data, or over a list of plain values such as ["a", "b"]`)
		}
	}
	return nil
}

// isFlat reports whether e gives a loop only scalars. A loop's variable that is
// named data is a scalar itself, so nothing can loop over it.
func isFlat(e ast.Expr) bool {
	if e.Kind() != ast.ListKind {
		return e.AsIdent() == "data"
	}
	return !slices.ContainsFunc(e.AsList().Elements(), func(element ast.Expr) bool { return element.Kind() != ast.LiteralKind })
}
