package page

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

const tryAgain = " Please try again shortly."

// Summary is the status as one line of English.
func (s Status) Summary() string {
	if s.Lost == "" || s.State == Holding {
		return s.standing()
	}
	if s.Subject != Seats {
		// An app may show only the start of an error, so what stands in the way comes first.
		return strings.TrimSuffix(s.standing(), tryAgain) + " " + english.about(s.Subject).lost(s.Lost)
	}
	return english.lost(s.Lost) + " " + s.standing()
}

func (s Status) standing() string {
	if s.shownState() == early {
		return "This is not open yet. It opens in " + (time.Duration(s.OpensInSeconds) * time.Second).String() + "."
	}
	switch s.State {
	case Holding:
		return "You have a seat."
	case Free:
		if s.Subject != Seats {
			return english.about(s.Subject).SeatFree
		}
		return "A seat is free. Reload the page to take it."
	case Waiting:
		return s.obstacle() + " You are number " + strconv.Itoa(s.Position) + " in the queue."
	case Full:
		return s.obstacle() + tryAgain
	case Limit:
		return cmp.Or(s.Detail, "A limit has been reached. Please try again later.")
	case CookiesNeeded:
		return "This site needs cookies to keep your seat. Allow them and try again."
	case Anonymous:
		return "This site needs to know who you are, and your request does not say."
	case Banned:
		return english.Banned
	case Removed:
		return english.Removed
	case BadRequest:
		return cmp.Or(s.Detail, "The request cannot be understood.")
	case Stale:
		return s.Saved.summary()
	case Left:
		return english.LeftHeading + "."
	case NotTakenOver:
		return english.TakeOverFailed
	case Logout:
		return english.LogoutHeading + ". " + english.Logout
	default:
		return strings.TrimSpace("Seats cannot be given out just now. Please try again shortly. " + s.Detail)
	}
}

func (s Status) obstacle() string {
	switch {
	case s.Paused:
		return strings.TrimSpace(english.Paused + " " + s.PauseMessage)
	case s.Subject == Account:
		return english.about(Account).AllTaken
	case len(s.Holders) > 0:
		return "This is in use by " + s.HolderNames() + "."
	case s.Exclusive:
		return "Someone else is using this."
	}
	return "All seats are taken."
}

// HolderNames is Holders as one text.
func (s Status) HolderNames() string { return strings.Join(s.Holders, ", ") }
