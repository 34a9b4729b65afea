package arcs

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// onEdits runs an operation on the records of edits. A BeginSave answers with its save's number as the fence.
func onEdits(op Op) runner {
	return func(a *application, args *arguments) (result Result) {
		if args.edit == nil {
			return result
		}
		user, resource, now := args.lease.User, args.lease.Resource, a.leases.Now()
		switch op {
		case BeginSave:
			result.Fence = a.edits.BeginSave(user, resource, args.edit, now)
		case EndSave:
			a.edits.EndSave(user, resource, args.edit, now)
		default:
			a.edits.Open(user, resource, args.edit, now.Time)
		}
		if op != BeginSave || result.Fence != 0 {
			result.Code = rules.Success
		}
		return result
	}
}

// Edits reads who opened and saved the application's locked resources.
func (v View) Edits() edits.Reader { return &v.a.edits }
