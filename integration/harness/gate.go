package harness

import (
	"fmt"
	"strings"
)

// Gate returns an arcs_gate directive that knows users as Visit names them.
func Gate(arguments string, options ...string) string {
	return fmt.Sprintf("arcs_gate %s {\nuser {header.X-User}\n%s\n}\n", arguments, strings.Join(options, "\n"))
}

// RefusingGate returns a gate that knows users by a header and has no queue.
func RefusingGate(arguments string, options ...string) string {
	return Gate(arguments, append([]string{"when_full refuse"}, options...)...)
}
