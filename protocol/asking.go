package protocol

import (
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// maxTextBytes bounds a Text and an Error.
const maxTextBytes = 16 << 10

// An argument next to free text is private too, since in Basic a line too many
// or too few puts that text in its place.
var (
	toUserID   = argument{field: named("ToUserID", typeString), store: storeAddressee}
	requestID  = argument{field: named("RequestID", typeLong), store: storeRequestID, private: true}
	askText    = argument{field: named("Text", typeString), store: storeText, verbatim: true, private: true}
	replyText  = argument{field: askText.field, store: storeText, verbatim: true, rest: true, private: true}
	listedWait = argument{field: wait.field, store: storeWait, header: true, private: true}
)

var askMethod = &method{
	Name:      "Ask",
	summary:   "Sends another user a request, and may wait for the reply.",
	Arguments: []argument{userID, toUserID, askText, listedWait, token},
	Results:   []field{success, optional("Reply", typeString)},
	op:        arcs.Ask,
	fill:      fillReply,
}

var requestsMethod = &method{
	Name:      "Requests",
	summary:   "Lists the unanswered requests to a user, and may wait for one.",
	Arguments: []argument{userID, listedWait, token},
	Results:   []field{success},
	Tables: []table{{Name: "Requests", Row: "Request", Optional: true, Columns: []field{
		requestID.field, named("FromUserID", typeString), askText.field,
	}}},
	op:   arcs.Requests,
	fill: fillRequests,
}

func (c *call) mail() *messages.Args {
	if c.command.Mail == nil {
		c.command.Mail = new(messages.Args)
	}
	return c.command.Mail
}

func storeAddressee(c *call, value string) error {
	c.mail().To = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeRequestID(c *call, value string) error {
	number, err := parseWhole(value, 1, maxExact)
	c.mail().ID = uint64(number)
	return err
}

func storeText(c *call, value string) error {
	c.mail().Text = strings.Clone(value)
	return checkText(value, maxTextBytes)
}

func fillReply(r *reply, answer *arcs.Answer) {
	fillCode(r, answer)
	if answer.Mail != nil {
		r.results = append(r.results, answer.Mail.Reply)
	}
}

func fillRequests(r *reply, answer *arcs.Answer) {
	fillCode(r, answer)
	if answer.Mail == nil {
		return
	}
	r.tables = append(r.tables, rowsOf(slices.Values(answer.Mail.Requests), func(row []string, request messages.Request) []string {
		return append(row, strconv.FormatUint(request.ID, 10), request.From, request.Text)
	}))
}
