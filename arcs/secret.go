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

// Secret is the key with which every node signs what it gives to browsers. It is empty until one is needed.
func (v View) Secret() string { return v.a.secret }
