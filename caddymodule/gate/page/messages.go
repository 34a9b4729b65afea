package page

import "fmt"

// messages is all that the page says, in one language.
type messages struct {
	Lang string

	QueueHeading, FullHeading, LockedHeading, TurnHeading, LeftHeading string
	AllTaken, InUse, SeatFree, Left, KeepOpen, Entering                string
	YourPlace, EstimatedWait, HeldBy                                   string
	Updating, Watching, Reconnecting                                   string

	UnavailableHeading, Unavailable, KeepsTrying string
	LimitHeading, Limit                          string
	CookiesHeading, Cookies                      string
	AnonymousHeading, Anonymous                  string
	BadRequestHeading, BadRequest                string
	LogoutHeading, Logout                        string

	BannedHeading, Banned, RemovedHeading, Removed, PausedHeading, Paused string

	LostIdle, LostTakeover, LostMaxHold, LostEnd, LostLimit string

	NotSentHeading, NotSent, SendNow, YourText, LeftOut, Cut string
	InterruptedHeading, MaybeSent                            string

	TakeOver, TakeOverWarning, TakeOverFailed                string
	Leave, Join, Continue, SendAgain, TryAgain, Copy, Copied string

	// Minutes, Hours and OverHours each take a number above 1.
	OneMinute, Minutes, OneHour, Hours, OverHours string

	steps []estimateStep
}

// languages begins with the default.
var languages = []*messages{english, german, french, spanish, japanese}

func (m *messages) lost(reason string) string {
	switch reason {
	case "":
		return ""
	case "idle", "expired":
		return m.LostIdle
	case "takeover":
		return m.LostTakeover
	case "max_hold":
		return m.LostMaxHold
	case "limit":
		return m.LostLimit
	}
	return m.LostEnd
}

// estimateStep words every wait up to a bound. The last step has none.
type estimateStep struct {
	Seconds int    `json:"max,omitempty"`
	Text    string `json:"text"`
}

// withSteps adds the steps to which estimates are rounded up. They are coarse,
// because an estimate is no promise.
func (m *messages) withSteps() *messages {
	const minute, hour = 60, 3600
	m.steps = []estimateStep{{minute, m.OneMinute}}
	for _, n := range []int{2, 3, 5, 10, 15, 20, 30, 45} {
		m.steps = append(m.steps, estimateStep{n * minute, fmt.Sprintf(m.Minutes, n)})
	}
	m.steps = append(m.steps,
		estimateStep{hour, m.OneHour},
		estimateStep{90 * minute, fmt.Sprintf(m.Minutes, 90)},
		estimateStep{2 * hour, fmt.Sprintf(m.Hours, 2)},
		estimateStep{Text: fmt.Sprintf(m.OverHours, 2)})
	return m
}

func (m *messages) estimate(seconds int) string {
	for _, step := range m.steps {
		if seconds > 0 && (seconds <= step.Seconds || step.Seconds == 0) {
			return step.Text
		}
	}
	return ""
}
