package engine

import (
	"os"
	"time"
)

// skewedWall is added to the engine by an overlay, in the tests' binary only.
func skewedWall() func() time.Time {
	offset, _ := time.ParseDuration(os.Getenv("WALL_OFFSET"))
	return func() time.Time { return time.Now().Add(offset) }
}
