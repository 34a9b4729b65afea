package caddymodule

import (
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func (a *App) parseApplication(d *caddyfile.Dispenser, ids declaredIDs) error {
	var id string
	if !d.AllArgs(&id) {
		return d.Err("application takes one ID: write `application <id>` for each")
	}
	if err := ids.add(id); err != nil {
		return d.WrapErr(err)
	}
	var config ApplicationConfig
	// unsigned has the line of an option that needs a secret.
	var unsigned error
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		var err error
		switch d.Val() {
		case "max_users":
			err = config.parseMaxUsers(d)
		case "api_key":
			err = config.parseAPIKeys(d)
		case "callbacks":
			unsigned = d.WrapErr(errNoSecret)
			err = config.parseCallbacks(d)
		case "callback_secret":
			err = config.parseCallbackSecret(d)
		case "webhook":
			unsigned = d.WrapErr(errNoSecret)
			err = config.parseWebhook(d)
		case "pool":
			err = config.parsePool(d)
		case "ledger":
			if config.Ledger = true; d.NextArg() {
				err = d.Err("ledger takes no value: write it alone, or leave it out")
			}
		case "alert":
			err = config.parseAlert(d)
		default:
			err = d.Errf("unknown application option %q: use max_users, api_key, callbacks, callback_secret, webhook, pool, ledger or alert", d.Val())
		}
		if err != nil {
			return err
		}
	}
	if config.checkSigned() != nil {
		return unsigned
	}
	if a.Declared == nil {
		a.Declared = map[string]ApplicationConfig{}
	}
	a.Declared[id] = config
	return nil
}

func (c *ApplicationConfig) parseMaxUsers(d *caddyfile.Dispenser) error {
	if c.MaxUsers != 0 {
		return d.Err("max_users is given twice: keep one")
	}
	text := strings.Join(d.RemainingArgs(), " ")
	users, err := strconv.Atoi(text)
	if err != nil || users < 1 {
		return d.Errf("max_users is %q: give one whole number from 1, as in `max_users 500`", text)
	}
	c.MaxUsers = users
	return nil
}

func (c *ApplicationConfig) parseAPIKeys(d *caddyfile.Dispenser) error {
	keys := d.RemainingArgs()
	if len(keys) == 0 || slices.Contains(keys, "") {
		return d.Err("api_key is empty: give a secret, as in `api_key {env.ARCS_KEY}`")
	}
	c.APIKeys = append(c.APIKeys, keys...)
	return nil
}

func (c *ApplicationConfig) parseCallbacks(d *caddyfile.Dispenser) error {
	prefixes := d.RemainingArgs()
	if len(prefixes) == 0 {
		return d.Err("callbacks is empty: give URL prefixes, as in `callbacks https://example.com/hooks/`")
	}
	for i, prefix := range prefixes {
		if _, err := host.CallbackPrefix(prefix); err != nil && !hasPlaceholder(prefix) {
			return d.Errf("callbacks prefix number %d %v", i+1, err)
		}
	}
	c.Callbacks = append(c.Callbacks, prefixes...)
	return nil
}

func (c *ApplicationConfig) parseCallbackSecret(d *caddyfile.Dispenser) error {
	if c.CallbackSecret != "" {
		return d.Err("callback_secret is given twice: keep one")
	}
	if !d.AllArgs(&c.CallbackSecret) || c.CallbackSecret == "" {
		return d.Err("callback_secret takes one secret: " + howToMakeSecret)
	}
	if !hasPlaceholder(c.CallbackSecret) {
		if _, err := newSigner(c.CallbackSecret); err != nil {
			return d.Errf("callback_secret: %v", err)
		}
	}
	return nil
}

func (c *ApplicationConfig) parseWebhook(d *caddyfile.Dispenser) error {
	var webhook WebhookConfig
	d.Args(&webhook.URL, &webhook.Filter)
	if webhook.URL == "" || d.NextArg() {
		return d.Err("write webhook <url> [<filter>], with the filter in backticks, as in: webhook https://example.com/hook `type == \"evicted\"`")
	}
	if _, err := host.ParseHTTP(webhook.URL); err != nil && !hasPlaceholder(webhook.URL) {
		return d.Errf("the webhook's URL %v", err)
	}
	if _, err := filter.Compile(webhook.Filter); err != nil {
		return d.WrapErr(err)
	}
	if slices.Contains(c.Webhooks, webhook) {
		return d.WrapErr(errWebhookTwice)
	}
	c.Webhooks = append(c.Webhooks, webhook)
	return nil
}
