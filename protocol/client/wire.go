package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Result codes. Those below refused say that the session is not ours.
const (
	refused = 0
	done    = 1
)

type call struct {
	Method                  string
	UserID, Token, ToUserID string  `json:",omitempty"`
	ResourceID, Data        string  `json:",omitempty"`
	JobID, Savepoint        string  `json:",omitempty"`
	Text, State             string  `json:",omitempty"`
	Threshold, Wait         float64 `json:",omitempty"`
	Capacity                *int    `json:",omitempty"`
	Fence, RequestID        uint64  `json:",omitempty"`
	From, Count             int     `json:",omitempty"`
	*Job
	*Ending

	// anonymous leaves out the session's user and token.
	anonymous bool
}

// encode gives a call the session's user and token, and returns it as JSON.
func (s *Session) encode(c *call) ([]byte, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if !c.anonymous {
		c.UserID, c.Token = s.config.User, s.token
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // Markup would grow sixfold, against the server's limit.
	if err := encoder.Encode(c); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return encoded.Bytes(), nil
}

// check refuses bytes that JSON would replace, which could make two names one.
func (c *call) check() error {
	texts := []string{c.ToUserID, c.ResourceID, c.Data, c.JobID, c.Savepoint, c.Text, c.State}
	if c.Ending != nil {
		texts = append(texts, c.Error, string(c.Outputs))
	}
	if c.Job != nil {
		texts = append(append(texts, c.Experiment, c.Callback), c.Requires...)
		for _, d := range c.Chunks {
			texts = append(texts, d.Location, d.StartTime, d.EndTime, d.Source)
		}
	}
	if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
		return fmt.Errorf("%w: the text given to %s must be UTF-8", ErrConfig, c.Method)
	}
	return nil
}

type result struct {
	Success, Seat int
	Seats         []int
	Fence         uint64
	// Capacity comes with the refusal of a Count that waiting would not help.
	Capacity  *int
	Resources []struct{ UserID, ResourceID string }

	Reply    string
	Requests []Request

	Saved
	// Error is text from Finish, and an object for a call that failed in an array.
	Error json.RawMessage

	ResourceID, Experiment      string
	ChunkID, Attempt, Remaining int
	Description

	Progress
	Next   int
	Chunks []Report
}
