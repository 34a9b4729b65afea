package manage

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func csvOf(t *testing.T, reports ...Usage) string {
	t.Helper()
	var out strings.Builder
	if err := WriteCSV(&out, slices.Values(reports)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCSVColumns(t *testing.T) {
	hour := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	got := csvOf(t, Usage{Application: "default", Resource: "seats", Rows: []UsageRow{
		{Time: hour, Peak: 2, Demand: 5, Capacity: new(3), Refused: 4, FullSeconds: 3599.5, Waits: 6, MeanWaitSeconds: 7.25, LongestWaitSeconds: 8},
		{Time: hour.Add(time.Hour), Peak: 1, Demand: 1},
	}})
	want := `time,resource,peak,refused,application,demand,capacity,full_seconds,waits,mean_wait_seconds,longest_wait_seconds,shared
2026-03-02T09:00:00Z,seats,2,4,default,5,3,3599.5,6,7.25,8,false
2026-03-02T10:00:00Z,seats,1,0,default,1,,0,0,0,0,false
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestCSVNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1":           "'=1+1",
		"+1":             "'+1",
		"-1":             "'-1",
		"@SUM(A1)":       "'@SUM(A1)",
		"＝1":             "'＝1",
		"\u00a0\u200b=1": `\u00a0\u200b=1`,
		"\t=1":           `\u0009=1`,
		"a;=1;b;-2":      "a;'=1;b;'-2",
		`a,"b",=1`:       `a,"b",=1`,
		"a\u202eb":       `a\u202eb`,
		"\x1b[2J\r\n":    `\u001b[2J\u000d\u000a`,
		"doc:a-b@é":      "doc:a-b@é",
	} {
		rows, err := csv.NewReader(strings.NewReader(csvOf(t, Usage{Application: name, Resource: name, Rows: []UsageRow{{}}}))).ReadAll()
		if err != nil || rows[1][1] != want || rows[1][4] != want {
			t.Errorf("%q: got %q and %v, want %q", name, rows, err, want)
		}
	}
}

func TestVisibleKeepsTheMeaningOfJSON(t *testing.T) {
	const name = "\\\u202e\u009b\x7f\u2066é"
	data, err := json.Marshal(name)
	if err != nil {
		t.Fatal(err)
	}
	var got string
	visible := Visible(string(data))
	if err := json.Unmarshal([]byte(visible), &got); err != nil || got != name || visible != `"\\\u202e\u009b\u007f\u2066é"` {
		t.Errorf("got %s, which is %q: %v", visible, got, err)
	}
}
