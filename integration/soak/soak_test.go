package main

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestShortSoak(t *testing.T) { soak(t, 6*time.Second) }

func TestOnlyLastingGrowthFails(t *testing.T) {
	for name, test := range map[string]struct {
		goroutines func(n int) int
		fails      bool
	}{
		"level":                {func(int) int { return 100 }, false},
		"warming up":           {func(n int) int { return 10 * min(n, 50) }, false},
		"spikes":               {func(n int) int { return 100 + n%5/4*10*n }, false},
		"one more each reload": {func(n int) int { return 100 + n }, true},
	} {
		samples := make([]sample, 150)
		for n := range samples {
			samples[n].values[0] = float64(test.goroutines(n))
		}
		if faults := strings.Join(judgeGrowth(io.Discard, samples), "; "); strings.Contains(faults, "goroutines") != test.fails {
			t.Errorf("%s gives %q", name, faults)
		}
	}
}
