package gate

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
)

const formPrefix = "arcs.form."

// Rename rewrites every match of a regular expression in the resource's name.
type Rename struct {
	// The regular expression, in RE2 syntax.
	Find string `json:"find"`
	// What each match becomes. $1 is the match's first group.
	Replace string `json:"replace"`

	pattern *regexp.Regexp
}

func (g *Gate) readRename(d *caddyfile.Dispenser) error {
	var rename Rename
	if !d.AllArgs(&rename.Find, &rename.Replace) {
		return d.Err("rename takes a regular expression and its replacement, as in `rename [;/] :`; write an empty one as \"\"")
	}
	g.Rename = append(g.Rename, rename)
	return nil
}

// compileNaming prepares the options that say which document a request is about.
func (g *Gate) compileNaming() (err error) {
	for i := range g.Rename {
		rename := &g.Rename[i]
		if rename.pattern, err = regexp.Compile(rename.Find); err != nil {
			return fmt.Errorf("the rename regexp does not compile: %w: write it in RE2 syntax, between backticks", err)
		} else if rename.Find == "" {
			return errors.New("the rename regexp is empty: give what is to be replaced")
		}
	}
	if g.resource.constant() {
		if g.enter.Gate, err = g.renamed(g.enter.Gate); err != nil {
			return fmt.Errorf("after rename, the resource %w", err)
		}
	}
	if g.MayOpen != "" {
		if g.mayOpen, err = parseTemplate(g.MayOpen); err != nil {
			return fmt.Errorf("may_open %w", err)
		} else if !strings.HasPrefix(g.MayOpen, "/") && !strings.HasPrefix(g.MayOpen, "{") {
			return fmt.Errorf("may_open is %q: give a URI of the app that starts with /", g.MayOpen)
		} else if g.resource.constant() || g.capacity.constant() && g.enter.Capacity != 1 {
			return errors.New("may_open is for a lock: give the resource a placeholder and a capacity of 1, or remove it")
		}
	}
	if g.Denied != "" {
		if g.denied, err = regexp.Compile(g.Denied); err != nil {
			return fmt.Errorf("the denied regexp does not compile: %w: write it in RE2 syntax, between backticks", err)
		} else if g.MayOpen == "" {
			return errors.New("denied describes a reply to may_open: add a may_open line, or remove it")
		}
	}
	g.formFields = nil
	for _, p := range slices.Concat(g.resource.placeholders, g.user.placeholders, g.capacity.placeholders, g.priority.placeholders, g.mayOpen.placeholders) {
		if name, isField := strings.CutPrefix(p.key, formPrefix); isField {
			g.formFields = append(g.formFields, name)
		}
	}
	return nil
}

func (g *Gate) renamed(resource string) (string, error) {
	if len(g.Rename) == 0 {
		return resource, nil
	}
	for _, rename := range g.Rename {
		resource = rename.pattern.ReplaceAllString(resource, rename.Replace)
	}
	return identifier(strings.TrimSpace(resource), g.FoldCase)
}

// readForm reads the body if the gate's placeholders need it, and says why a form cannot name anything.
func (g *Gate) readForm(r *http.Request) error {
	if len(g.formFields) == 0 {
		return nil
	}
	f, err := form.Read(r)
	if raised, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
		return badRequest(raised.StatusCode, fmt.Sprintf("The form cannot be read: %v.", raised.Err))
	}
	for _, name := range g.formFields {
		if _, err := f.Value(r, name); err != nil {
			return badRequest(http.StatusBadRequest, fmt.Sprintf("The field %s %v.", name, err))
		}
	}
	return nil
}

// formField is the value of an {arcs.form.*} placeholder.
func (s *stack) formField(name string) (string, bool) {
	value, _ := form.Known(s.request).Value(s.request, name) // An ambiguous field is empty.
	return value, value != ""
}

// url fills the template in to give a URI. Each value is escaped, so that a name cannot add a field or leave the path.
func (t *template) url(s *stack) (*url.URL, error) {
	text := t.literals[0]
	for i := range t.placeholders {
		p := &t.placeholders[i]
		value, _ := s.read(p)
		switch {
		case strings.HasSuffix(p.key, "uri") || strings.HasSuffix(p.key, "uri.query"):
			// These are escaped already.
		case strings.Contains(text, "?"):
			value = url.QueryEscape(value)
		case slices.Contains(strings.Split(value, "/"), ".."):
			return nil, fmt.Errorf("{%s} would leave the path", p.key)
		default:
			value = (&url.URL{Path: value}).EscapedPath()
		}
		text += value + t.literals[i+1]
	}
	target, err := url.ParseRequestURI(text)
	if err != nil || target.Host != "" {
		return nil, errors.New("it does not start with /, or is malformed")
	}
	return target, nil
}
