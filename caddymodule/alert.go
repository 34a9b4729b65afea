package caddymodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/dustin/go-humanize/english"

	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

const defaultAlertAfter = 5 * time.Minute

var errAlertAfter = errors.New("the alert's duration must be at least a second, with its unit, such as 90s or 5m")

// AlertConfig says where to tell people of long waits.
type AlertConfig struct {
	// An incoming webhook of Slack, Mattermost or the like. It takes placeholders such as {env.URL}.
	URL string `json:"url"`

	// How long someone must have waited. The default is 5m.
	After caddy.Duration `json:"after,omitempty"`
}

// after is 0 if there is no alert.
func (c *AlertConfig) after() time.Duration {
	if c == nil {
		return 0
	}
	return cmp.Or(time.Duration(c.After), defaultAlertAfter)
}

func (c *AlertConfig) build() (delivery.Webhook, error) {
	if c.after() < time.Second {
		return delivery.Webhook{}, errAlertAfter
	}
	webhook, err := WebhookConfig{URL: c.URL, Filter: fmt.Sprintf("type in [%q, %q]", alerts.LongWait, alerts.QueueCleared)}.build()
	webhook.ID, webhook.Body = "alert", alertBody
	return webhook, err
}

func (c *ApplicationConfig) parseAlert(d *caddyfile.Dispenser) error {
	if c.Alert != nil {
		return d.Err("alert is given twice: keep one")
	}
	c.Alert = new(AlertConfig)
	after := defaultAlertAfter.String()
	hasAfter := d.Args(&c.Alert.URL, &after)
	if c.Alert.URL == "" || d.NextArg() {
		return d.Err("write alert <url> [<duration>], as in `alert {env.SLACK_URL} 5m`")
	}
	if _, err := host.ParseHTTP(c.Alert.URL); err != nil && !hasPlaceholder(c.Alert.URL) {
		return d.Errf("the alert's URL %v", err)
	}
	if length, err := caddy.ParseDuration(after); err != nil || length < time.Second {
		return d.WrapErr(errAlertAfter)
	} else if hasAfter {
		c.Alert.After = caddy.Duration(length)
	}
	return nil
}

func alertBody(parcel delivery.Parcel) ([]byte, error) {
	text, err := alertText(parcel)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Text string `json:"text"`
	}{text})
}

func alertText(parcel delivery.Parcel) (string, error) {
	if parcel.Missed != nil {
		return "Some alerts of the application " + chatName(parcel.Missed.Application) + " may have been lost while they could not be delivered.", nil
	}
	where := chatName(parcel.Event.Resource)
	if parcel.Event.Application != host.DefaultApplication {
		where += " in " + chatName(parcel.Event.Application)
	}
	if parcel.Event.Type == alerts.QueueCleared {
		return "The queue for " + where + " has cleared.", nil
	}
	var details alerts.Details
	err := json.Unmarshal(parcel.Event.Data, &details)
	waited := english.Plural(details.Seconds, "second", "")
	if details.Seconds%60 == 0 {
		waited = english.Plural(details.Seconds/60, "minute", "")
	}
	return fmt.Sprintf("Someone has waited %s for %s, with %d in the queue.", waited, where, details.Waiting), err
}

var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// chatName keeps a name, which a client may have chosen, from becoming a link or calling a whole
// channel. Slack needs the entities for that, and Mattermost the code span.
func chatName(name string) string { return "`" + chatMarkup.Replace(manage.Visible(name)) + "`" }
