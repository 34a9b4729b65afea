package arcs

import (
	"cmp"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Op says what a Command does. Replay depends on these numbers.
type Op uint8

// The operations. Each is described by the method that the table below gives for it.
// Info is not among them, since it is a reading followed by a CheckIn.
const (
	Begin       Op = 1
	Bind        Op = 2
	Release     Op = 3
	CheckIn     Op = 4
	End         Op = 5
	Enter       Op = 6
	Renew       Op = 7
	Takeover    Op = 8
	Leave       Op = 9
	KeepPlace   Op = 10
	Unqueue     Op = 11
	Seen        Op = 12
	Resize      Op = 13
	Refuse      Op = 14
	Subscribe   Op = 15
	Unsubscribe Op = 16
	Publish     Op = 17
	Deliver     Op = 18
	Ask         Op = 19
	Requests    Op = 20
	Reply       Op = 21
	Save        Op = 22
	Load        Op = 23
	Finish      Op = 24
	Submit      Op = 25
	Claim       Op = 26
	Discard     Op = 27
	Forget      Op = 28
	Depart      Op = 29
	Drained     Op = 30
	NotePage    Op = 31
	ClosePage   Op = 32
	KeepSecret  Op = 33
	Open        Op = 35
	BeginSave   Op = 36
	EndSave     Op = 37
	KeepPlaces  Op = 39

	Set       Op = 43
	Pause     Op = 44
	Reset     Op = 45
	Ban       Op = 46
	Unban     Op = 47
	Configure Op = 48
)

// operation is all that there is to know about an Op.
type operation struct {
	run runner
	// needsToken marks a call that a user makes through the API. It is refused unless it
	// has the token of that user's session. Gates and operators need none.
	needsToken bool
	// givesUp marks an operation that can end its user's session or lease.
	givesUp bool
}

var operations = [...]operation{
	Begin:   {run: onLeases((*rules.Leases).Begin), needsToken: true},
	Bind:    {run: onLeases((*rules.Leases).Bind), needsToken: true},
	Release: {run: orOperator(onLeases((*rules.Leases).Release), rules.Operator.Release), needsToken: true, givesUp: true},
	CheckIn: {run: onLeases((*rules.Leases).Confirm), needsToken: true},
	End:     {run: orOperator(onLeases((*rules.Leases).End), rules.Operator.End), needsToken: true, givesUp: true},

	Enter:      {run: onLeases((*rules.Leases).Enter)},
	Renew:      {run: onLeases((*rules.Leases).Renew)},
	Seen:       {run: onLeases((*rules.Leases).Seen)},
	Takeover:   {run: onLeases((*rules.Leases).Takeover)},
	Leave:      {run: onLeases((*rules.Leases).Leave), givesUp: true},
	Depart:     {run: onLeases((*rules.Leases).Depart), givesUp: true},
	Drained:    {run: onLeases((*rules.Leases).Drained)},
	Unqueue:    {run: onLeases((*rules.Leases).Unqueue)},
	Resize:     {run: onLeases((*rules.Leases).Resize)},
	KeepPlace:  {run: keepPlace},
	Refuse:     {run: refuse},
	KeepPlaces: {run: keepPlaces},

	NotePage:   {run: onLeases((*rules.Leases).NotePage)},
	ClosePage:  {run: onLeases((*rules.Leases).ClosePage)},
	KeepSecret: {run: keepSecret},

	Set:       {run: recordingCapacity(onOperator(rules.Operator.Set))},
	Reset:     {run: recordingCapacity(onOperator(rules.Operator.Reset))},
	Pause:     {run: onOperator(rules.Operator.Pause)},
	Ban:       {run: onOperator(rules.Operator.Ban), givesUp: true},
	Unban:     {run: onOperator(rules.Operator.Unban)},
	Configure: {run: configure},

	Open:      {run: onEdits(Open)},
	BeginSave: {run: onEdits(BeginSave)},
	EndSave:   {run: onEdits(EndSave)},

	Subscribe:   {run: onFeed((*events.Feed).ApplySubscribe)},
	Unsubscribe: {run: onFeed((*events.Feed).ApplyUnsubscribe)},
	Publish:     {run: onFeed((*events.Feed).ApplyPublish)},
	Deliver:     {run: onFeed((*events.Feed).ApplyDeliver)},

	Ask:      {run: onMail((*messages.Service).Ask), needsToken: true},
	Requests: {run: onMail((*messages.Service).Requests), needsToken: true},
	Reply:    {run: onMail((*messages.Service).Reply), needsToken: true},

	Save:    {run: onWork((*work.Service).Save), needsToken: true},
	Load:    {run: onWork((*work.Service).Load), needsToken: true},
	Finish:  {run: onWork((*work.Service).Finish), needsToken: true, givesUp: true},
	Claim:   {run: onWork((*work.Service).Claim), needsToken: true},
	Submit:  {run: onWork((*work.Service).Submit)},
	Discard: {run: onWork((*work.Service).Discard)},
	Forget:  {run: onWork((*work.Service).Forget)},
}

// Known reports whether this version has the operation.
func (o Op) Known() bool { return int(o) < len(operations) && operations[o].run != nil }

// GivesUp reports whether the operation can end its user's session or lease.
func (o Op) GivesUp() bool { return o.Known() && operations[o].givesUp }

// arguments are a command's, divided among the packages that read them.
type arguments struct {
	lease rules.Args
	edit  *edits.Args
	feed  *events.Args
	mail  *messages.Args
	work  *work.Args
	roll  *Roll

	control  *controls.Args
	settings *Settings
}

type runner func(*application, *arguments) Result

func onLeases(method func(*rules.Leases, *rules.Args) rules.Decision) runner {
	return func(a *application, args *arguments) Result { return Result{Decision: method(a.leases, &args.lease)} }
}

func onFeed(method func(*events.Feed, *events.Args, clock.Moment) rules.Decision) runner {
	return func(a *application, args *arguments) (result Result) {
		if args.feed != nil {
			result.Decision = method(&a.feed, args.feed, a.leases.Now())
		}
		return result
	}
}

func onMail(method func(*messages.Service, *rules.Args, *messages.Args) (rules.Decision, *messages.Answer)) runner {
	return func(a *application, args *arguments) (result Result) {
		result.Decision, result.Mail = method(a.mail, &args.lease, args.mail)
		return result
	}
}

// noWorkArgs stands for those of a command that has none, such as a plain Load.
var noWorkArgs work.Args

func onWork(method func(*work.Service, *rules.Args, *work.Args) (rules.Decision, *work.Answer)) runner {
	return func(a *application, args *arguments) (result Result) {
		result.Decision, result.Work = method(a.work, &args.lease, cmp.Or(args.work, &noWorkArgs))
		return result
	}
}

// keepPlace keeps a user's place, and with it the user's demand in the usage history.
func keepPlace(a *application, args *arguments) Result {
	decision := a.leases.KeepPlace(&args.lease)
	if decision.Code == rules.Success {
		// The user has a place now, whether or not this command asked for one.
		args.lease.Queue = true
		a.Refused(rules.GateApplicant(&args.lease))
	}
	return Result{Decision: decision}
}

// refuse tells the usage history of a refusal that a gate decided without the log.
func refuse(a *application, args *arguments) Result {
	if _, holds := a.leases.View(a.leases.Now()).Holder(args.lease.User, args.lease.Resource); !holds {
		a.Refused(rules.GateApplicant(&args.lease))
	}
	return Result{}
}
