package capacity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const minutesInDay = 24 * 60

// Schedule gives a gate other capacities at certain hours. It goes by the clock on the wall in
// its zone, so 19:00 is 19:00 in summer and in winter. A nil Schedule has no rules.
type Schedule struct {
	Zone  *time.Location
	Rules []Rule
}

// Rule is one line of a schedule.
type Rule struct {
	days [7]bool
	// from and to are minutes of the day. If to is not after from, it is on the next day.
	from, to int
	Capacity int32
}

// At returns the capacity of the first rule that covers a time.
func (s *Schedule) At(t time.Time) (capacity int32, covered bool) {
	if s == nil {
		return 0, false
	}
	local := t.In(s.Zone)
	hour, minute, _ := local.Clock()
	for _, rule := range s.Rules {
		if rule.covers(local.Weekday(), 60*hour+minute) {
			return rule.Capacity, true
		}
	}
	return 0, false
}

func (r *Rule) covers(day time.Weekday, minute int) bool {
	if r.from < r.to {
		return r.days[day] && r.from <= minute && minute < r.to
	}
	yesterday := (day + 6) % 7
	return r.days[day] && minute >= r.from || r.days[yesterday] && minute < r.to
}

// ParseZone finds a time zone by its IANA name.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// Go takes the last two for the machine's zone and for UTC, and a cluster's machines may differ.
	if err != nil || name == "Local" || name == "" {
		return nil, fmt.Errorf("the time zone is %.60q: give its IANA name in the right letter case, such as Europe/Berlin, America/New_York or UTC", name)
	}
	return zone, nil
}

// ParseRule reads days such as "mon-fri" or "sat,sun", and hours such as "19:00-07:00".
func ParseRule(days, hours string, capacity int32) (Rule, error) {
	rule := Rule{Capacity: capacity}
	return rule, errors.Join(rule.readDays(days), rule.readHours(hours))
}

func (r *Rule) readDays(text string) error {
	for span := range strings.SplitSeq(strings.ToLower(text), ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		from, to := weekday(first), weekday(last)
		if from < 0 || to < 0 {
			return fmt.Errorf("the days are %.60q: write a day such as sat, a range such as mon-fri, or a list such as mon,wed-fri", text)
		}
		for n := range (to-from+7)%7 + 1 {
			r.days[(from+n)%7] = true
		}
	}
	return nil
}

// weekday takes a day's name or its first three letters, and returns -1 for anything else.
func weekday(name string) int {
	name = strings.TrimSpace(name)
	return slices.IndexFunc([]string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"},
		func(day string) bool { return name == day || name == day[:3] })
}

var hoursPattern = regexp.MustCompile(`^(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)$`)

func (r *Rule) readHours(text string) error {
	if parts := hoursPattern.FindStringSubmatch(text); parts != nil {
		r.from, r.to = minuteOf(parts[1], parts[2]), minuteOf(parts[3], parts[4])
		if r.from < minutesInDay && r.to <= minutesInDay && r.from != r.to {
			return nil
		}
	}
	return fmt.Errorf("the hours are %.60q: write two different times of the 24-hour clock, such as 09:00-17:30, or 00:00-24:00 for the whole day", text)
}

// minuteOf takes digits.
func minuteOf(hour, minute string) int {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return 60*h + m
}
