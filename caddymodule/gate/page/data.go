package page

import "strconv"

// data is what a template is given. docs/reference/waiting-page.md lists the fields that
// custom templates may rely on.
type data struct {
	Status
	wording
	Lang, Estimate, LostMessage string
	// Form is nil after a GET or HEAD.
	Form *Form
	Text *messages

	// target is the path and query of the request.
	target   string
	branding branding
	// marked says that this is the data of a skeleton.
	marked bool
}

// wording is what the page says in one state.
type wording struct {
	Heading string `json:"heading"`
	Message string `json:"message"`
	// Hint says what happens next.
	Hint string `json:"hint"`
}

func newData(s Status, text *messages, form *Form) *data {
	d := new(data)
	d.describe(&s, text, form)
	return d
}

func (d *data) describe(s *Status, text *messages, form *Form) {
	text = text.about(s.Subject)
	*d = data{Status: *s, Lang: text.Lang, Estimate: text.estimate(s.EstimateSeconds), LostMessage: text.lost(s.Lost), Form: form, Text: text}
	d.wording = d.wordingFor(s.shownState())
}

// Title leads with the position, which a narrow tab still shows.
func (d *data) Title() string {
	if d.Position > 0 {
		return "(" + strconv.Itoa(d.Position) + ") " + d.Heading
	}
	return d.Heading
}

// Live reports whether waiting can help.
func (d *data) Live() bool {
	switch d.State {
	case Waiting, Full, Free, Holding, Unavailable:
		return true
	}
	return false
}

// Automatic reports whether the page may load itself again. That would drop a
// form, take back a seat that someone took over on purpose, or take one for a forgotten tab.
func (d *data) Automatic() bool {
	return d.Live() && d.Form == nil && d.Lost != "takeover" && !d.Unattended
}

func (d *data) wordingFor(state State) wording {
	text := d.Text
	taken, full := text.AllTaken, text.FullHeading
	if d.Exclusive {
		taken, full = text.InUse, text.LockedHeading
	}
	if d.Paused {
		taken, full = text.Paused, text.PausedHeading
	}
	var w wording
	switch state {
	case Free, Holding:
		w = wording{text.TurnHeading, text.SeatFree, ""}
		switch {
		case d.Form != nil && d.Interrupted:
			w.Hint = text.MaybeSent
		case d.Form != nil:
			w.Hint = text.SendNow
		case d.Automatic():
			w.Hint = text.Entering
		}
		return w
	case Waiting:
		w = wording{text.QueueHeading, taken, text.KeepOpen}
	case Full:
		w = wording{full, taken, text.KeepOpen}
	case Unavailable:
		w = wording{text.UnavailableHeading, text.Unavailable, text.KeepsTrying}
	case early:
		if w = (wording{d.Room().EarlyHeading, "", text.KeepOpen}); d.State == Waiting {
			w.Message = d.Room().RandomOrder
		}
	case drawn:
		w = wording{d.Room().DrawnHeading, d.Room().Drawn, text.KeepOpen}
	case entered:
		return wording{d.Room().EnteredHeading, d.Room().Entered, ""}
	case NotTakenOver:
		w = wording{full, text.TakeOverFailed, ""}
	case Left:
		w = wording{text.LeftHeading, text.Left, ""}
	case Limit:
		w = wording{text.LimitHeading, text.Limit, ""}
	case CookiesNeeded:
		w = wording{text.CookiesHeading, text.Cookies, ""}
	case Banned:
		w = wording{text.BannedHeading, text.Banned, ""}
	case Removed:
		w = wording{text.RemovedHeading, text.Removed, ""}
	case Logout:
		w = wording{text.LogoutHeading, text.Logout, ""}
	case Anonymous:
		w = wording{text.AnonymousHeading, text.Anonymous, ""}
	default:
		w = wording{text.BadRequestHeading, text.BadRequest, ""}
	}
	switch {
	case d.Form != nil && d.Interrupted:
		w.Heading, w.Hint = text.InterruptedHeading, text.MaybeSent
	case d.Form != nil:
		w.Heading, w.Hint = text.NotSentHeading, text.NotSent
	case !d.Automatic():
		w.Hint = ""
	}
	return w
}

// scriptData spares the script any choice of words.
type scriptData struct {
	State      State             `json:"state"`
	Live       bool              `json:"live"`
	Automatic  bool              `json:"automatic"`
	Unattended bool              `json:"unattended,omitempty"`
	Form       bool              `json:"form"`
	Wordings   map[State]wording `json:"wordings"`
	Estimates  []estimateStep    `json:"estimates"`
}

// ScriptData is for page.js.
func (d *data) ScriptData() scriptData {
	wordings := map[State]wording{}
	states := []State{Waiting, Full, Free, Unavailable, Left, entered}
	if d.OpensInSeconds > 0 {
		states = append(states, early, drawn)
	}
	for _, state := range states {
		wordings[state] = d.wordingFor(state)
	}
	return scriptData{d.State, d.Live(), d.Automatic(), d.Unattended, d.Form != nil, wordings, d.Text.steps}
}
