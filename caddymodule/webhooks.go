package caddymodule

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

const howToMakeSecret = "make one with `echo whsec_$(openssl rand -base64 32)`"

var (
	errNoSecret     = errors.New("callbacks and webhooks are always signed, so they need a callback_secret: " + howToMakeSecret + ", and add `callback_secret {env.NAME}`")
	errWebhookTwice = errors.New("the same webhook is given twice: keep one")
)

// WebhookConfig is a subscription that lasts as long as the config has it.
type WebhookConfig struct {
	// Where events are posted. It takes placeholders such as {env.URL}, and
	// need not be under the application's callbacks.
	URL string `json:"url"`

	// A CEL expression that selects events. The default is all of them.
	Filter string `json:"filter,omitempty"`
}

func (c ApplicationConfig) checkSigned() error {
	if c.CallbackSecret == "" && len(c.Callbacks)+len(c.Webhooks) > 0 {
		return errNoSecret
	}
	return nil
}

// buildDelivery also gives the application its Callbacks.
func (c ApplicationConfig) buildDelivery(application *host.Application) (d delivery.Application, err error) {
	d = delivery.Application{ID: application.ID, Judge: application.Callback}
	if err := c.checkSigned(); err != nil {
		return d, err
	}
	if c.CallbackSecret != "" {
		if d.Signer, err = newSigner(c.CallbackSecret); err != nil {
			return d, fmt.Errorf("callback_secret: %w", err)
		}
	}
	for i, text := range c.Callbacks {
		if text, err = expandRequired(text); err != nil {
			return d, fmt.Errorf("callbacks prefix number %d: %w", i+1, err)
		}
		prefix, err := host.CallbackPrefix(text)
		if err != nil {
			return d, fmt.Errorf("callbacks prefix number %d %w", i+1, err)
		}
		application.Callbacks = append(application.Callbacks, prefix)
	}
	for i, config := range c.Webhooks {
		webhook, err := config.build()
		if slices.Contains(c.Webhooks[:i], config) {
			err = errWebhookTwice
		}
		if err != nil {
			return d, fmt.Errorf("webhook number %d: %w", i+1, err)
		}
		d.Webhooks = append(d.Webhooks, webhook)
	}
	if c.Alert != nil {
		alert, err := c.Alert.build()
		if err != nil {
			return d, fmt.Errorf("alert: %w", err)
		}
		d.Webhooks = append(d.Webhooks, alert)
	}
	return d, nil
}

func newSigner(text string) (*standardwebhooks.Webhook, error) {
	secret, err := expandRequired(text)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(secret, "whsec_") {
		return standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("what follows whsec_ must be base64: " + howToMakeSecret)
	}
	return signer, nil
}

// build names the webhook by its text in the config, so that a new value of a
// placeholder keeps the backlog.
func (c WebhookConfig) build() (webhook delivery.Webhook, err error) {
	address, err := expandRequired(c.URL)
	if err != nil {
		return webhook, fmt.Errorf("the URL: %w", err)
	}
	u, err := host.ParseHTTP(address)
	if err != nil {
		return webhook, fmt.Errorf("the URL %w", err)
	}
	if _, err := filter.Compile(c.Filter); err != nil {
		return webhook, err
	}
	sum := sha256.Sum256([]byte(c.URL + "\n" + c.Filter))
	return delivery.Webhook{ID: fmt.Sprintf("webhook-%x", sum[:8]), Filter: c.Filter, Label: u.Scheme + "://" + u.Host, URL: address}, nil
}
