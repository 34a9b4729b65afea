package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// series is one figure of a case, with a value for each round.
type series []float64

// of gives an empty series for a case that did not run, or is nil.
func (c *benchCase) of(figure func(sample) float64) (values series) {
	if c != nil {
		for _, s := range c.samples {
			values = append(values, figure(s))
		}
	}
	return values
}

func rate(s sample) float64     { return s.calls / s.elapsed }
func timeEach(s sample) float64 { return s.elapsed / s.calls }
func resident(s sample) float64 { return s.resident }

func sum[T float64 | time.Duration](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}

// mean is used and not the median, which would leave out garbage collections.
func (a series) mean() float64 { return sum(a) / float64(len(a)) }

// less subtracts a multiple of b, round by round.
func (a series) less(b series, times float64) (difference series) {
	for round := range min(len(a), len(b)) {
		difference = append(difference, a[round]-times*b[round])
	}
	return difference
}

// margin is two standard errors of the mean.
func (a series) margin() float64 {
	mean, n, squares := a.mean(), float64(len(a)), 0.0
	for _, v := range a {
		squares += (v - mean) * (v - mean)
	}
	return 2 * math.Sqrt(squares/(n-1)/n)
}

// estimate is a value and its spread. What is not known is NaN.
type estimate struct{ value, low, high float64 }

func around(value, margin float64) estimate { return estimate{value, value - margin, value + margin} }

func (a series) scaled(by float64) estimate { return around(a.mean()*by, a.margin()*by) }

// over is the ratio of the means. Its spread comes from pairs of the same round,
// so that a change in the machine's speed cancels out.
func (a series) over(b series) estimate {
	both := min(len(a), len(b))
	a, b = a[:both], b[:both]
	ratio := a.mean() / b.mean()
	return around(ratio, a.less(b, ratio).margin()/math.Abs(b.mean()))
}

// worst is the highest value, and its spread the range of all.
func (a series) worst() estimate {
	if len(a) == 0 {
		return around(math.NaN(), 0)
	}
	return estimate{slices.Max(a), slices.Min(a), slices.Max(a)}
}

func (e estimate) String() string {
	if math.IsNaN(e.low) {
		return figure(e.value)
	}
	return fmt.Sprintf("%s (%s to %s)", figure(e.value), figure(e.low), figure(e.high))
}

// figure shows about three digits.
func figure(v float64) string {
	decimals := 3
	switch size := math.Abs(v); {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return "-"
	case size >= 100:
		decimals = 0
	case size >= 10:
		decimals = 1
	case size >= 1:
		decimals = 2
	}
	return fmt.Sprintf("%.*f", decimals, v)
}
