package gate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	httpcaddyfile.RegisterDirective("arcs_gate", parseDirective)
	// Inside encode, the gate adds its script to a page before that is compressed.
	httpcaddyfile.RegisterDirectiveOrder("arcs_gate", httpcaddyfile.After, "encode")
}

func parseDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	matcher, err := h.ExtractMatcherSet()
	if err != nil {
		return nil, err
	}
	g, err := parseGate(h)
	if err != nil {
		return nil, err
	}
	// On the route, the matcher would see only what rewrites leave of a request.
	// Caddy would also sort gates by their matchers, instead of keeping them in order.
	if matcher != nil {
		g.MatchRaw = caddyhttp.RawMatcherSets{matcher}
	}
	return h.NewRoute(nil, g), nil
}

// parseGate reads this directive, less its matcher:
//
//	arcs_gate [<matcher>] <resource> <capacity> {
//		application <id>
//		threshold <duration>
//		user <placeholder>
//		whoami <url> json <field> | regexp <re> | header <name>
//		nobody <regexp>
//		anonymous refuse|pass
//		fold_case
//		rename <regexp> <replacement>
//		may_open <uri>
//		denied <regexp>
//		group <placeholder>
//		schedule <zone> {
//			<days> <hours> <capacity>
//		}
//		passive <matcher>
//		logout <matcher>
//		release <matcher>
//		when_full queue|refuse|allow
//		priority <n>
//		keep_place <duration>
//		per_address <n>
//		admit <n> <duration>
//		opens <time>
//		cookie_domain <domain>
//		max_hold <duration>
//		takeover
//		show_holders
//		status <code>
//		page <template-file>|off
//		page_logo <image-file>
//		page_color <hex>
//		page_text <sentence>
//		fail_open
//		presence off
//		activity traffic|input
//	}
func parseGate(h httpcaddyfile.Helper) (*Gate, error) {
	d := h.Dispenser
	d.Next()
	arguments := d.RemainingArgs()
	if len(arguments) != 2 {
		return nil, d.Err("arcs_gate takes a resource and a capacity, as in `arcs_gate seats 20`; a first argument that starts with / or @ is a matcher")
	}
	g := &Gate{Resource: arguments[0], Capacity: caddyhttp.WeakString(arguments[1])}
	// Checking after each line puts its number on the error.
	if err := g.compile(); err != nil {
		return nil, d.WrapErr(err)
	}

	options, seen := g.options(h), map[string]bool{}
	for d.NextBlock(0) {
		name := d.Val()
		read, known := options[name]
		switch {
		case !known:
			return nil, d.Errf("unknown arcs_gate option %q: the options are %s", name, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		case seen[name] && !slices.Contains(repeatable, name):
			return nil, d.Errf("%s is given twice: keep one", name)
		}
		seen[name] = true
		if err := read(d); err != nil {
			return nil, err
		}
		if err := g.compile(); err != nil {
			return nil, d.WrapErr(err)
		}
	}
	return g, host.EndOfDirective(d)
}

// option reads the rest of one line of the block.
type option func(*caddyfile.Dispenser) error

var repeatable = []string{"whoami", "rename", "passive", "logout", "release"}

func (g *Gate) options(h httpcaddyfile.Helper) map[string]option {
	return map[string]option{
		"application":   word(&g.Application, "MyApp"),
		"threshold":     duration(&g.Threshold),
		"user":          word(&g.User, "{header.Remote-User}"),
		"whoami":        g.readWhoami,
		"nobody":        word(&g.Nobody, "`Log In`"),
		"anonymous":     word(&g.Anonymous, pass),
		"fold_case":     flag(&g.FoldCase),
		"rename":        g.readRename,
		"may_open":      word(&g.MayOpen, "/edit/{path.1}"),
		"denied":        word(&g.Denied, "Forbidden"),
		"passive":       matcher(h, &g.PassiveRaw),
		"logout":        matcher(h, &g.LogoutRaw),
		"release":       matcher(h, &g.ReleaseRaw),
		"when_full":     word(&g.WhenFull, refuse),
		"priority":      word((*string)(&g.Priority), "1"),
		"keep_place":    duration(&g.KeepPlace),
		"per_address":   g.readPerAddress,
		"admit":         g.readAdmit,
		"opens":         word(&g.Opens, "2030-06-01T10:00:00+02:00"),
		"cookie_domain": word(&g.CookieDomain, "example.com"),
		"max_hold":      duration(&g.MaxHold),
		"takeover":      flag(&g.Takeover),
		"show_holders":  flag(&g.ShowHolders),
		"status":        status(&g.Status),
		"page":          g.readPage,
		"page_logo":     word(&g.Logo, "logo.svg"),
		"page_color":    word(&g.Color, "8a3b12"),
		"page_text":     word(&g.Text, `"Tickets go on sale at noon."`),
		"fail_open":     flag(&g.FailOpen),
		"presence":      word(&g.Presence, presenceOff),
		"activity":      word(&g.Activity, activityInput),
		"group":         word(&g.Group, "{header.Remote-Group}"),
		"schedule":      g.readSchedule,
	}
}

func (g *Gate) readWhoami(d *caddyfile.Dispenser) error {
	var source whoami.Source
	var how, what string
	given := d.AllArgs(&source.URL, &how, &what)
	switch {
	case given && how == "json":
		source.JSON = what
	case given && how == "regexp":
		source.Regexp = what
	case given && how == "header":
		source.Header = what
	default:
		return d.Err("whoami takes a URL and then json <field>, regexp <expression> or header <name>, as in `whoami http://localhost:3000/api/me json login`")
	}
	g.Whoami = append(g.Whoami, source)
	return nil
}

func (g *Gate) readPage(d *caddyfile.Dispenser) error {
	if err := word(&g.Page, "waiting.html")(d); err != nil || g.Page == pageOff {
		return err
	}
	if _, err := page.New(g.Page); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

// matcher reads paths, a name, or a matcher on the line or in a block.
func matcher(h httpcaddyfile.Helper, into *caddyhttp.RawMatcherSets) option {
	return func(d *caddyfile.Dispenser) error {
		name := d.Val()
		arguments := d.RemainingArgs()
		for range arguments {
			d.Prev()
		}
		var set caddy.ModuleMap
		var err error
		switch notPath := func(s string) bool { return !strings.HasPrefix(s, "/") && !strings.HasPrefix(s, "*") }; {
		case len(arguments) > 0 && !slices.ContainsFunc(arguments, notPath):
			set = caddy.ModuleMap{"path": caddyconfig.JSON(caddyhttp.MatchPath(d.RemainingArgs()), nil)}
		case len(arguments) == 1 && strings.HasPrefix(arguments[0], "@"):
			if set, _, err = h.MatcherToken(); err != nil {
				return d.Errf("%s: %v: define it in this site", name, err)
			}
		default:
			if set, err = caddyhttp.ParseCaddyfileNestedMatcherSet(d); err != nil {
				return d.Errf("%s: %v", name, err)
			}
		}
		if err == nil && len(set) == 0 {
			return d.Errf("%s takes a matcher, as in `%s /path`, `%s @name` or `%s method POST`", name, name, name, name)
		}
		*into = append(*into, set)
		return err
	}
}

func word(into *string, example string) option {
	return func(d *caddyfile.Dispenser) error {
		if name := d.Val(); !d.AllArgs(into) || *into == "" {
			return d.Errf("%s takes one value, as in `%s %s`", name, name, example)
		}
		return nil
	}
}

func flag(into *bool) option {
	return func(d *caddyfile.Dispenser) error {
		if name := d.Val(); d.NextArg() {
			return d.Errf("%s takes no value: write it alone, or leave it out", name)
		}
		*into = true
		return nil
	}
}

func duration(into **caddy.Duration) option {
	return func(d *caddyfile.Dispenser) error {
		name, text := d.Val(), ""
		if err := word(&text, "10m")(d); err != nil {
			return err
		}
		parsed, err := caddy.ParseDuration(text)
		if err != nil {
			return d.Errf("%s is %q: give a duration with its unit, such as 90s or 10m", name, text)
		}
		*into = new(caddy.Duration(parsed))
		return nil
	}
}

func status(into *int) option {
	return func(d *caddyfile.Dispenser) (err error) {
		var text string
		if err := word(&text, "503")(d); err != nil {
			return err
		}
		if *into, err = strconv.Atoi(text); err != nil || *into == 0 {
			return d.Errf("status is %q: give an error status from 400 to 599, such as 429 or 503", text)
		}
		return nil
	}
}
