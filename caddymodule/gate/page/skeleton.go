package page

import (
	"bytes"
	"html"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A skeleton is the built-in page, rendered once with marks where one visitor's
// page differs from the next. Filling it is many times cheaper than the template.
type skeleton []piece

// piece is fixed HTML, and the mark that follows it, if any.
type piece struct{ html, mark string }

// The marks pass through the template's escaping unchanged. page.html puts
// them only in text and in quoted attributes that hold no URL or code.
const (
	positionNumber = 1987654321
	positionMark   = "1987654321"
	resourceMark   = "MARKresource"
	estimateMark   = "MARKestimate"
	holdersMark    = "MARKholders"
	detailMark     = "MARKdetail"
)

// shape is all that selects a skeleton. Clients choose none of its text, so
// there are only so many.
type shape struct {
	text                                *messages
	state                               State
	lost                                string
	exclusive, takeover                 bool
	position, estimate, holders, detail bool
}

var skeletons sync.Map

func skeletonFor(s Status, text *messages) skeleton {
	key := shape{text, s.State, s.Lost, s.Exclusive, s.Takeover, s.Position > 0, s.EstimateSeconds > 0, len(s.Holders) > 0, s.Detail != ""}
	found, ok := skeletons.Load(key)
	if !ok {
		found, _ = skeletons.LoadOrStore(key, key.render())
	}
	return found.(skeleton)
}

func (key shape) render() (pieces skeleton) {
	s := Status{State: key.state, Lost: key.lost, Exclusive: key.exclusive, Takeover: key.takeover, Resource: resourceMark}
	if key.position {
		s.Position = positionNumber
	}
	if key.holders {
		s.Holders = []string{holdersMark}
	}
	if key.detail {
		s.Detail = detailMark
	}
	d := newData(s, key.text, nil)
	if key.estimate {
		d.Estimate = estimateMark
	}
	var body bytes.Buffer
	renderBuiltIn(&body, d)

	page, start := body.String(), 0
	for _, at := range marks.FindAllStringIndex(page, -1) {
		pieces = append(pieces, piece{page[start:at[0]], page[at[0]:at[1]]})
		start = at[1]
	}
	return append(pieces, piece{html: page[start:]})
}

var marks = regexp.MustCompile(strings.Join([]string{positionMark, resourceMark, estimateMark, holdersMark, detailMark}, "|"))

func (pieces skeleton) fill(body *bytes.Buffer, s Status, text *messages) {
	for _, p := range pieces {
		body.WriteString(p.html)
		var value string
		switch p.mark {
		case positionMark:
			value = strconv.Itoa(s.Position)
		case resourceMark:
			value = s.Resource
		case estimateMark:
			value = text.estimate(s.EstimateSeconds)
		case holdersMark:
			value = s.HolderNames()
		case detailMark:
			value = s.Detail
		}
		body.WriteString(html.EscapeString(value))
	}
}
