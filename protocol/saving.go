package protocol

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

var (
	state        = argument{field: named("State", typeString), store: storeState, verbatim: true, private: true}
	savepoint    = argument{field: optional("Savepoint", typeString), store: storeSavepoint, private: true}
	outcome      = argument{field: named("Outcome", typeString), store: storeOutcome, private: true}
	outputValues = argument{field: optional("Outputs", typeObject), store: storeOutputs, private: true}
	errorText    = argument{field: optional("Error", typeString), store: storeError, verbatim: true, private: true}
	errorCode    = argument{field: optional("Code", typeInt), store: storeCode, private: true}

	lastSavepoint = optional("LastSavepoint", typeString)
	savedState    = state.optional().field
)

var loadMethod = &method{
	Name:      "Load",
	summary:   "Reads the state of a resource that the user alone holds.",
	Arguments: []argument{userID, resourceID, savepoint, fence, token},
	Results:   []field{success, lastSavepoint, savedState},
	op:        arcs.Load,
	fill:      fillState,
}

var finishMethod = &method{
	Name:      "Finish",
	summary:   "Releases a resource with the Outcome suspend, reset, undo, close or fail.",
	Arguments: []argument{userID, resourceID, outcome, savepoint, outputValues, errorText, errorCode, fence, token},
	Results:   []field{success, errorText.field},
	op:        arcs.Finish,
	check:     checkOutcome,
	fill:      fillFinish,
}

func (c *call) work() *work.Args {
	if c.command.Work == nil {
		c.command.Work = new(work.Args)
	}
	return c.command.Work
}

// storeState makes no copy of what may be large, since the rules make their own.
func storeState(c *call, value string) error {
	c.work().State = value
	return checkText(value, work.MaxStateBytes)
}

func storeSavepoint(c *call, value string) error {
	c.work().Savepoint = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeOutcome(c *call, value string) error {
	for _, known := range work.Outcomes {
		if value == string(known) {
			c.work().Outcome = known
			return nil
		}
		if strings.EqualFold(value, string(known)) {
			return fmt.Errorf("is unknown: did you mean %q?", known)
		}
	}
	return fmt.Errorf("is unknown: use one of %q", work.Outcomes)
}

func storeOutputs(c *call, value string) error {
	object, err := readFlatObject(value, func(string) string { return "an output" })
	if err != nil {
		return err
	}
	c.work().Outputs = object
	return checkText(object, maxAttributesBytes)
}

func storeError(c *call, value string) error {
	c.work().Error = strings.Clone(value)
	return checkText(value, maxTextBytes)
}

func storeCode(c *call, value string) error {
	number, err := parseWhole(value, math.MinInt32, math.MaxInt32)
	c.work().Code = int32(number)
	return err
}

// checkOutcome refuses what the outcome would drop unseen. A Code of 0 is none,
// for the clients that must send a number.
func checkOutcome(c *call) error {
	switch r := c.work(); {
	case r.Savepoint != "" && r.Outcome != work.Reset:
		return errors.New("only the Outcome reset takes a Savepoint")
	case r.Outputs != "" && r.Outcome != work.Close && r.Outcome != work.Fail:
		return errors.New("only the Outcomes close and fail take Outputs")
	case (r.Error != "" || r.Code != 0) && r.Outcome != work.Fail:
		return errors.New("only the Outcome fail takes an Error or a Code")
	}
	return nil
}

func fillState(r *reply, answer *arcs.Answer) {
	fillCode(r, answer)
	if answer.Work != nil {
		r.results = append(r.results, answer.Work.LastSavepoint, answer.Work.State)
	}
}

func fillFinish(r *reply, answer *arcs.Answer) {
	fillCode(r, answer)
	if answer.Work != nil {
		r.results = append(r.results, answer.Work.Error)
	}
}
