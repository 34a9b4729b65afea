package caddymodule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// ApplicationConfig holds the settings of one application.
type ApplicationConfig struct {
	// The most users that the application keeps at once. The default is
	// 1,000,000.
	MaxUsers int `json:"max_users,omitempty"`

	// If there are any, every API caller must send one of these as a Bearer
	// token or a Basic password. They take placeholders such as {env.KEY}.
	APIKeys []string `json:"api_keys,omitempty"`

	// The URL prefixes under which callers may ask for callbacks. With none,
	// they may not.
	Callbacks []string `json:"callbacks,omitempty"`

	// Signs callbacks and webhooks, which need it. It is whsec_ and a key in
	// base64, or else the key itself, and takes placeholders.
	CallbackSecret string `json:"callback_secret,omitempty"`

	// Subscriptions that last as long as the config has them.
	Webhooks []WebhookConfig `json:"webhooks,omitempty"`

	// The most holders of each of these resources, whatever capacity an API
	// caller gives.
	Pools map[string]int32 `json:"pools,omitempty"`

	// Whether to keep the use by user and group, which stores their names.
	Ledger bool `json:"ledger,omitempty"`

	// Where to tell people when someone has waited too long.
	Alert *AlertConfig `json:"alert,omitempty"`
}

// Application implements host.App.
func (a *App) Application(id string) (*host.Application, error) {
	if application, found := a.applications[strings.ToLower(id)]; found {
		return application, nil
	}
	return nil, fmt.Errorf("unknown application %.100q: declare it with an `application <id>` line in the global arcs block", id)
}

// Applications implements host.App.
func (a *App) Applications() []*host.Application {
	return slices.SortedFunc(maps.Values(a.applications), func(x, y *host.Application) int {
		return strings.Compare(x.ID, y.ID)
	})
}

func (a *App) provisionApplications() error {
	a.applications, a.deliveries = map[string]*host.Application{}, map[string]delivery.Application{}
	if err := a.addApplication(host.DefaultApplication, ApplicationConfig{}); err != nil {
		return err
	}
	ids := declaredIDs{}
	for _, id := range slices.Sorted(maps.Keys(a.Declared)) {
		if err := ids.add(id); err != nil {
			return err
		}
		if err := a.addApplication(id, a.Declared[id]); err != nil {
			return fmt.Errorf("application %s: %w", id, err)
		}
	}
	return nil
}

func (a *App) addApplication(id string, config ApplicationConfig) error {
	application, err := config.build(id)
	if err != nil {
		return err
	}
	a.applications[application.ID] = application
	a.deliveries[application.ID], err = config.buildDelivery(application)
	return err
}

// maxPlaces is an application's limit on places in queues. The rules' default is lower, and
// cannot be raised, since the commands that are already stored go by it.
const maxPlaces = 1_500_000

func (c ApplicationConfig) build(id string) (*host.Application, error) {
	if c.MaxUsers < 0 {
		return nil, fmt.Errorf("max_users is %d: give a whole number from 1, or leave it out", c.MaxUsers)
	}
	application := &host.Application{ID: strings.ToLower(id), Limits: rules.Limits{Users: c.MaxUsers, Places: maxPlaces}}
	application.Pools, application.Settings = c.Pools, arcs.Settings{Ledger: c.Ledger, AlertAfter: c.Alert.after()}
	for resource, capacity := range c.Pools {
		if err := checkPool(resource, capacity); err != nil {
			return nil, err
		}
	}
	for i, key := range c.APIKeys {
		secret, err := expandRequired(key)
		if err != nil {
			return nil, fmt.Errorf("api_key number %d: %w", i+1, err)
		}
		application.Keys = append(application.Keys, host.NewKey(secret))
	}
	return application, nil
}

// declaredIDs maps the lower-case form of each application ID to its spelling.
type declaredIDs map[string]string

// add refuses an ID that is taken, or that cannot be one segment of a URL's path.
func (ids declaredIDs) add(id string) error {
	if err := rules.CheckIdentifier(id); err != nil {
		return fmt.Errorf("the application ID %w", err)
	}
	if id == "." || id == ".." || strings.ContainsAny(id, `/\?#%{}`) || strings.ContainsFunc(id, unicode.IsSpace) {
		return fmt.Errorf("the application ID %q cannot be one segment of a URL: use letters, digits, - and _", id)
	}
	folded := strings.ToLower(id)
	if earlier, taken := ids[folded]; taken {
		return fmt.Errorf("application %q is already declared as %q, and letter case does not tell IDs apart: keep one declaration", id, earlier)
	}
	ids[folded] = id
	return nil
}
