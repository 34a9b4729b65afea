package filter_test

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
)

var samples = []events.Event{
	{ID: 1, Type: "began", User: "ann"},
	{ID: 2, Type: "bound", User: "ann", Resource: "doc:1", Fence: 7, Count: 3},
	{ID: 3, Type: "evicted", User: "anna", Resource: "doc:2", Seat: 2, Fence: 8, Reason: "idle", Time: 5000},
	{ID: 4, Type: "published", Data: `{"size":5,"ok":true,"tags":["a"]}`},
}

func TestFiltersAndTheirIndexSelectTheSameEvents(t *testing.T) {
	ten := "[0,1,2,3,4,5,6,7,8,9]"
	for text, want := range map[string]string{
		" ":               "1234",
		`type == "bound"`: "2",
		`"ann" == user`:   "12",
		`user != "ann"`:   "3",
		`type == "evicted" && resource.startsWith("doc:")`: "3",
		`user == "anna" || type == "published"`:            "34",
		`user == "anna" || id == 1`:                        "13",
		`type in ["began", "bound"]`:                       "12",
		`user in ["x", user]`:                              "123",
		`!(reason == "end")`:                               "3",
		`resource.matches("^doc:[2-9]{1,3}$")`:             "3",
		`count >= 0`:                                       "2",
		`seat == 0`:                                        "2",
		`fence > 7 && application == "app"`:                "3",
		`time > timestamp("1970-01-01T00:00:01Z")`:         "3",
		`data.size == 5 && "a" in data.tags`:               "4",
		`data.size > 4.5 || id == 1`:                       "14",
		`data.ok`:                                          "4",
		`data.size`:                                        "",
		`data.absent != 1`:                                 "",
		`type(id) == int && id < 2`:                        "1",
		strings.Repeat(ten+".all(x, ", 2) + "true" + strings.Repeat(")", 2): "1234",
		strings.Repeat(ten+".all(x, ", 9) + "true" + strings.Repeat(")", 9): "",
	} {
		f, err := filter.Compile(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		var index filter.Index[bool]
		index.Add(f, true)
		got := ""
		for i := range samples {
			a := &filter.Attributes{Application: "app", Event: &samples[i]}
			if f.Match(a) {
				got += string(rune('1' + i))
				if len(index.Candidates(nil, a)) == 0 {
					t.Errorf("%s: the index skips event %d", text, a.ID)
				}
			}
		}
		if got != want {
			t.Errorf("%s: matches %q, want %q", text, got, want)
		}
	}
}

func TestTheIndexSkipsWhatCannotMatch(t *testing.T) {
	var index filter.Index[string]
	for _, text := range []string{`type == "bound" && user == "bob"`, `resource.startsWith("x")`, `type in ["a", "b-"]`, `data.n > 1`} {
		f, err := filter.Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		index.Add(f, text)
	}
	if found := index.Candidates(nil, &filter.Attributes{Event: &samples[1]}); len(found) != 0 {
		t.Errorf("candidates: %q", found)
	}
}

func TestABadFilterIsRefusedWithItsPosition(t *testing.T) {
	for text, want := range map[string]string{
		"true &&\n  usr == 'a'":        "line 2, column 3: undeclared reference to 'usr'",
		`user.matches("a{900}b{900}")`: "line 1, column 14",
		`matches(user, resource)`:      "in quotes",
		`type == `:                     "line 1, column 9",
		`seat == "1"`:                  "line 1, column 6",
		`user`:                         "not true or false",
		`user.matches("(")`:            "line 1, column 14",
		strings.Repeat("x", 5000):      "the limit is 4096",
	} {
		if _, err := filter.Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestAFilterMayBeLongButNotDeep(t *testing.T) {
	if _, err := filter.Compile(strings.Repeat(`user == "a" || `, 250) + "false"); err != nil {
		t.Error(err)
	}
	for _, text := range []string{
		strings.Repeat("{1:", 40) + "1" + strings.Repeat("}", 40) + " == {}",
		strings.Repeat("data.a + ", 40) + `"" == ""`,
	} {
		if _, err := filter.Compile(text); err == nil || !strings.Contains(err.Error(), "recursion") {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}
