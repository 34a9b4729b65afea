package main

import (
	"fmt"
	"math"
)

// goal is the range in which a measurement should lie.
type goal struct {
	text        string
	least, most float64
}

func atLeast(n float64) goal { return goal{fmt.Sprint("at least ", n), n, math.Inf(1)} }
func atMost(n float64) goal  { return goal{fmt.Sprint("at most ", n), math.Inf(-1), n} }

// noGoal marks a figure that is there for comparison.
var noGoal goal

func (g goal) holds(value float64) bool { return g.least <= value && value <= g.most }

// target is a row of the last table, to be worked out once its suite has run.
type target struct {
	work    string
	goal    goal
	measure func() estimate
}

func (s *session) target(work string, g goal, measure func() estimate) {
	s.targets = append(s.targets, target{work, g, measure})
}

// rateTarget holds the ratio of two cases' rates to a goal.
func (s *session) rateTarget(work string, g goal, c, peer *benchCase) {
	s.target(work, g, func() estimate { return c.of(rate).over(peer.of(rate)) })
}

// verdict is a target with its result.
type verdict struct {
	work     string
	goal     goal
	measured estimate
}

func (v verdict) outcome() string {
	outcome, m := "MISSED", v.measured
	switch {
	case math.IsNaN(m.value):
		return "not measured"
	case v.goal == noGoal:
		return ""
	case v.goal.holds(m.value):
		outcome = "met"
	}
	if v.goal.holds(m.low) != v.goal.holds(m.high) {
		outcome += ", within the spread"
	}
	return outcome
}
