package harness

import (
	"fmt"
	"strings"
)

// Gate returns an arcs_gate directive that knows users as Visit names them.
func Gate(arguments string, options ...string) string {
	return fmt.Sprintf("arcs_gate %s {\nuser {header.X-User}\n%s\n}\n", arguments, strings.Join(options, "\n"))
}
