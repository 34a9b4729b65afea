package arcs

import "github.com/caddy-arcs/caddy-arcs/arcs/rules"

// keepSecret gives an application its secret, unless it has one. Several nodes may
// offer one at once, and the first in the log is then the secret of them all.
func keepSecret(a *application, args *arguments) Result {
	kept := a.secret == ""
	if kept {
		a.secret = args.lease.Data
	}
	return Result{Decision: rules.SuccessIf(kept)}
}

// WithoutSecret returns the part as an export has it. An export only shows who held what, but with the secret
// its reader could take or end any user's seat in the running store. After an import, pages ask for new tickets.
func (p *Part) WithoutSecret() *Part {
	if p.Application == nil {
		return p
	}
	part, header := *p, *p.Application
	part.Application, header.Secret = &header, ""
	return &part
}

// Secret is the key with which every node signs what it gives to browsers. It is empty until one is needed.
func (v View) Secret() string { return v.a.secret }
