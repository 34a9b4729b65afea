package protocol

import (
	"errors"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const maxCallbackBytes = 2 << 10

// Callbacks judges the URLs that callers subscribe with.
type Callbacks interface {
	// Callback returns the URL to store. The text of its error is shown to the caller.
	Callback(url string) (clean string, err error)
}

func (c *call) feed() *events.Args {
	if c.command.Feed == nil {
		c.command.Feed = new(events.Args)
	}
	return c.command.Feed
}

func storeFeedID(c *call, value string) error {
	c.feed().ID = strings.Clone(value)
	return rules.CheckIdentifier(value)
}

func storeFilter(c *call, value string) error {
	if err := checkSize(value, filter.MaxBytes); err != nil {
		return err
	}
	c.feed().Filter = strings.Clone(value)
	if _, err := filter.Compile(c.feed().Filter); err != nil {
		return refusedFor(err)
	}
	return nil
}

func storeCallback(c *call, value string) (err error) {
	c.feed().Callback, err = c.readCallback(value)
	return err
}

func (c *call) readCallback(value string) (string, error) {
	if err := checkSize(value, maxCallbackBytes); err != nil {
		return "", err
	}
	clean, err := c.callbacks.Callback(value)
	if err != nil {
		return "", refusedFor(err)
	}
	return strings.Clone(clean), nil
}

func storeValidity(c *call, value string) error {
	seconds, ok := parseDecimal(value)
	if !ok || seconds < 0 {
		return errors.New("is not a finite number of seconds from 0 up")
	}
	c.feed().Validity = seconds
	return nil
}
