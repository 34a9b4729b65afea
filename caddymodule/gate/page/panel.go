package page

import (
	_ "embed" // For panel.css.
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Panel is what the script shows over the app. It has the waiting page's words and look.
type Panel struct {
	Lang  string `json:"lang"`
	Label string `json:"label"`
	Style string `json:"style"`
	// Status is announced by screen readers when it changes.
	Status   []Part `json:"status"`
	Controls []Part `json:"controls,omitempty"`
	// Seconds is what a warning counts down from.
	Seconds *float64 `json:"seconds,omitempty"`
}

// Part is one element of a panel. The script builds it, since a page's policy may forbid parsing HTML.
type Part struct {
	Tag   string `json:"tag"`
	Class string `json:"class,omitempty"`
	Text  string `json:"text,omitempty"`
	// Action is what a button does.
	Action string `json:"action,omitempty"`
	Parts  []Part `json:"parts,omitempty"`
}

var (
	//go:embed panel.css
	panelStyleSource string

	// The app's own font size would scale every rem, and :root is the app's too.
	rems       = regexp.MustCompile(`[\d.]+rem\b`)
	panelStyle = rems.ReplaceAllStringFunc(strings.ReplaceAll(style, ":root", "dialog")+padding.ReplaceAllString(panelStyleSource, ""), inPixels)
)

func inPixels(rem string) string {
	const pixelsPerRem = 16
	size, _ := strconv.ParseFloat(strings.TrimSuffix(rem, "rem"), 64) // The pattern has matched a number.
	return strconv.FormatFloat(size*pixelsPerRem, 'f', -1, 64) + "px"
}

func newPanel(text *messages, heading string) *Panel {
	return &Panel{Lang: text.Lang, Label: heading, Style: panelStyle, Status: []Part{{Tag: "h1", Text: heading}}}
}

// Warning tells a holder that the seat will soon go to someone who waits.
func Warning(acceptLanguage string, byMaxHold bool, left time.Duration) *Panel {
	text := negotiateLanguage(acceptLanguage)
	own := panelWords[text.Lang]
	heading, advice := own.IdleHeading, own.Idle
	if byMaxHold {
		heading, advice = own.MaxHoldHeading, own.MaxHold
	}
	p := newPanel(text, heading)
	p.Status, p.Seconds = append(p.Status, Part{Tag: "p", Text: advice}), new(max(left, 0).Seconds())
	return p
}

// Wish is what a person with no seat has asked for.
type Wish int

// The wishes.
const (
	// NoWish is that of someone who has not come back to the page, or has left the queue.
	NoWish Wish = iota
	WishToWait
	// FailedTakeover is that of someone who could not take over, and so waits.
	FailedTakeover
)

// Seatless tells someone that the app cannot be used until they have a seat.
func Seatless(acceptLanguage string, s Status, wish Wish) *Panel {
	d := newData(s, negotiateLanguage(acceptLanguage), nil)
	text, own := d.Text, panelWords[d.Text.Lang]
	if wish == NoWish && (s.State == Full || s.State == Free) {
		d.Heading, d.Message = own.GoneHeading, ""
	}
	p := newPanel(text, d.Heading)
	for _, notice := range []string{d.LostMessage, s.PauseMessage} {
		if notice != "" {
			p.Status = append(p.Status, Part{Tag: "p", Class: "notice", Text: notice})
		}
	}
	p.Status = append(p.Status, Part{Tag: "p", Text: strings.TrimSpace(d.Message + " " + own.Kept)}, d.facts())

	button := func(class, action, label string) {
		p.Controls = append(p.Controls, Part{Tag: "button", Class: class, Action: action, Text: label})
	}
	if wish == NoWish {
		button("", "enter", text.Continue)
	} else if s.Takeover && s.State != Free {
		button("", "takeover", text.TakeOver)
		p.Controls = append(p.Controls, Part{Tag: "p", Class: "small", Text: text.TakeOverWarning})
	}
	if wish == FailedTakeover {
		p.Status = append(p.Status, Part{Tag: "p", Class: "notice", Text: text.TakeOverFailed})
	}
	p.Controls = append(p.Controls, Part{Tag: "div"})
	if s.State == Waiting {
		button("quiet", "release", text.Leave)
	}
	button("quiet", "hide", own.Hide)
	button("show", "show", own.Show)
	return p
}

func (d *data) facts() Part {
	list := Part{Tag: "dl"}
	add := func(name, class, value string) {
		if value != "" {
			list.Parts = append(list.Parts, Part{Tag: "div", Parts: []Part{{Tag: "dt", Text: name}, {Tag: "dd", Class: class, Text: value}}})
		}
	}
	if d.State == Waiting && d.Position > 0 {
		add(d.Text.YourPlace, "place", strconv.Itoa(d.Position))
		add(d.Text.EstimatedWait, "", d.Estimate)
	}
	add(d.Text.HeldBy, "", d.HolderNames())
	return list
}
