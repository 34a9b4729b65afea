package page

import (
	"bytes"
	"html"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A skeleton is the built-in page or a part of it, rendered once with marks where
// one visitor's differs from the next. Filling it is many times cheaper than the template.
type skeleton []piece

// piece is fixed HTML, and the mark that follows it, if any.
type piece struct{ html, mark string }

// The marks pass through the template's escaping unchanged. parts.html puts
// them only in text and in quoted attributes that hold no code. The two that stand for
// URLs are filled with ones that begin with ? or /, and so stay on the site.
const (
	positionNumber  = 1987654321
	positionMark    = "1987654321"
	refreshNumber   = 1876543219
	refreshMark     = "1876543219"
	opensNumber     = 1765432198
	opensMark       = "1765432198"
	countdownMark   = "MARKcountdown"
	actionMark      = "MARKaction"
	backMark        = "MARKback"
	brandHeaderMark = "MARKbrandheader"
	brandStyleMark  = "MARKbrandstyle"
	resourceMark    = "MARKresource"
	estimateMark    = "MARKestimate"
	holdersMark     = "MARKholders"
	detailMark      = "MARKdetail"
	pauseMark       = "MARKpause"
)

// shape is all that selects a skeleton. Clients choose none of its text, so
// there are only so many.
type shape struct {
	template                            *template.Template
	text                                *messages
	state                               State
	lost                                string
	exclusive, takeover                 bool
	early, farBack                      bool
	form, interrupted                   bool
	position, estimate, holders, detail bool
	paused, pauseMessage, unattended    bool
}

var skeletons sync.Map

// skeletonFor takes a template that shows nothing of a form's fields.
func skeletonFor(t *template.Template, d *data) skeleton {
	key := shape{
		t, d.Text, d.State, d.Lost, d.Exclusive, d.Takeover, d.OpensInSeconds > 0, d.FarBack, d.Form != nil, d.Interrupted,
		d.Position > 0, d.Estimate != "", len(d.Holders) > 0, d.Detail != "",
		d.Paused, d.PauseMessage != "", d.Unattended,
	}
	found, ok := skeletons.Load(key)
	if !ok {
		found, _ = skeletons.LoadOrStore(key, key.render())
	}
	return found.(skeleton)
}

func (key shape) render() (pieces skeleton) {
	s := Status{State: key.state, Lost: key.lost, Exclusive: key.exclusive, Takeover: key.takeover, Interrupted: key.interrupted, Resource: resourceMark}
	s.Unattended = key.unattended
	if key.position {
		s.Position = positionNumber
	}
	if s.RetryAfterSeconds, s.FarBack = refreshNumber, key.farBack; key.early {
		s.OpensInSeconds = opensNumber
	}
	if key.holders {
		s.Holders = []string{holdersMark}
	}
	if key.detail {
		s.Detail = detailMark
	}
	if s.Paused = key.paused; key.pauseMessage {
		s.PauseMessage = pauseMark
	}
	var form *Form
	if key.form {
		form = new(Form)
	}
	d := newData(s, key.text, form)
	d.marked, d.branding = true, branding{header: brandHeaderMark, style: brandStyleMark}
	if key.estimate {
		d.Estimate = estimateMark
	}
	var body bytes.Buffer
	renderBuiltIn(&body, key.template, d)

	page, start := body.String(), 0
	for _, at := range marks.FindAllStringIndex(page, -1) {
		pieces = append(pieces, piece{page[start:at[0]], page[at[0]:at[1]]})
		start = at[1]
	}
	return append(pieces, piece{html: page[start:]})
}

var marks = regexp.MustCompile(strings.Join([]string{
	positionMark, resourceMark, estimateMark, holdersMark, detailMark, pauseMark,
	refreshMark, opensMark, countdownMark, actionMark, backMark, brandHeaderMark, brandStyleMark,
}, "|"))

func (pieces skeleton) fill(body *bytes.Buffer, d *data) {
	for _, p := range pieces {
		body.WriteString(p.html)
		var value string
		switch p.mark {
		case positionMark:
			writeNumber(body, d.Position)
		case refreshMark:
			writeNumber(body, d.Refresh())
		case opensMark:
			writeNumber(body, d.OpensInSeconds)
		case countdownMark:
			value = d.Countdown()
		case actionMark:
			value = d.Action()
		case backMark:
			value = d.Back()
		case brandHeaderMark:
			body.WriteString(string(d.BrandHeader()))
		case brandStyleMark:
			body.WriteString(string(d.BrandStyle()))
		case resourceMark:
			value = d.Resource
		case estimateMark:
			value = d.Estimate
		case holdersMark:
			value = d.HolderNames()
		case pauseMark:
			value = d.PauseMessage
		case detailMark:
			value = d.Detail
		}
		if value != "" {
			body.WriteString(html.EscapeString(value))
		}
	}
}

func writeNumber(body *bytes.Buffer, n int) {
	body.Write(strconv.AppendInt(body.AvailableBuffer(), int64(n), 10))
}
