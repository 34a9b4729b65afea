package events

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// ApplySubscribe runs a Subscribe command.
func (f *Feed) ApplySubscribe(args *Args, now clock.Moment) rules.Decision {
	done, full := f.Subscribe(args, time.Duration(clock.Span(args.Validity)), time.Duration(now.Time), int64(now.Wall))
	if full {
		return rules.Decision{Err: limit.Reached("an application", MaxSubscriptions, "subscriptions")}
	}
	return rules.SuccessIf(done)
}

// ApplyUnsubscribe runs an Unsubscribe command.
func (f *Feed) ApplyUnsubscribe(args *Args, _ clock.Moment) rules.Decision {
	return rules.SuccessIf(f.Unsubscribe(args))
}

// ApplyPublish runs a Publish command.
func (f *Feed) ApplyPublish(args *Args, now clock.Moment) rules.Decision {
	f.Publish(args, int64(now.Wall))
	return rules.Decision{Code: rules.Success}
}

// ApplyDeliver records how far deliveries have come. If the command names a node, it
// also asks for that node's right to deliver, and is refused while another has it.
func (f *Feed) ApplyDeliver(args *Args, now clock.Moment) rules.Decision {
	if len(args.Progress) > 0 {
		f.Record(args.Progress)
	}
	return rules.SuccessIf(args.Node == 0 || f.Lead(args.Node, time.Duration(now.Time)))
}
