package protocol_test

import (
	"math"
	"strings"
	"testing"
)

func TestThreshold(t *testing.T) {
	var good []goodCall
	for text, want := range map[string]float64{
		"0": 0, "0.0e5": 0, "+600": 600, "600.0": 600, "010": 10, ".5": 0.5, "5.": 5, "1.0E7": 1e7,
		"2147483647": math.MaxInt32, "1e18": 1e18, "1e-9": 1e-9,
		"1e-400": math.SmallestNonzeroFloat64, "0." + strings.Repeat("0", 400) + "1": math.SmallestNonzeroFloat64,
	} {
		good = append(good, goodCall{text[:min(len(text), 12)], plainType, "Begin\nann\n" + text, begin("ann", want)})
	}
	testGoodCalls(t, good)

	bad := []badCall{
		{"negative", plainType, "Begin\nann\n-1", 400, `Threshold "-1" is negative`},
		{"tiny negative", plainType, "Begin\nann\n-1e-400", 400, "is negative"},
		{"endless", plainType, "Begin\nann\n" + strings.Repeat("0", 5000), 400, "is not a finite number"},
	}
	for _, text := range []string{"NaN", "Inf", "+Infinity", "1e999", "0x10", "1_000", "1,5", "10m", "1 2", ".", "e", "--1", "٣"} {
		bad = append(bad, badCall{text, plainType, "Begin\nann\n" + text, 400, `Threshold "` + text + `" is not a finite number`})
	}
	testBadCalls(t, bad)
}

func TestNegativeZeroThresholdIsZero(t *testing.T) {
	service := newService()
	service.post(plainType, "Begin\nann\n-0.0")
	if service.calls != 1 || math.Float64bits(service.last.Threshold) != 0 {
		t.Errorf("%d calls, with Threshold %v", service.calls, service.last.Threshold)
	}
}

func TestCapacity(t *testing.T) {
	var good []goodCall
	for text, want := range map[string]int32{
		"0": 0, "-0": 0, "0.0": 0, "+20": 20, "20.0": 20, "020": 20, "020.0": 20, "2e1": 20, "200e-1": 20, "-1": -1,
		"2147483647": math.MaxInt32, "-2147483648": math.MinInt32,
	} {
		good = append(good, goodCall{text, plainType, "Bind\nann\ndoc\n" + text, bind("", want)})
	}
	testGoodCalls(t, good)

	var bad []badCall
	for _, text := range []string{
		"2.5", "2.00000000000000000001", "1e-400", "1e-999999999", "0x14", "0b1", "2_0", "4/2", "2147483648", "-2147483649", "1e10", "NaN", "many",
	} {
		bad = append(bad, badCall{text, plainType, "Bind\nann\ndoc\n" + text + "\n" + secret, 400, `Capacity "` + text + `" is not a whole number`})
	}
	testBadCalls(t, bad)
}
