package protocol

import "github.com/caddy-arcs/caddy-arcs/arcs"

var (
	userID     = argument{field: named("UserID", typeString), store: storeUser}
	resourceID = argument{field: named("ResourceID", typeString), store: storeResource}
	threshold  = argument{field: named("Threshold", typeDouble), store: storeThreshold}
	capacity   = argument{field: named("Capacity", typeInt), store: storeCapacity}
	data       = argument{field: named("Data", typeString), store: storeData, verbatim: true, rest: true, private: true}

	token = extra(argument{field: named("Token", typeString), store: storeToken, private: true})
	wait  = extra(argument{field: named("Wait", typeDouble), store: storeWait})
	fence = extra(argument{field: named("Fence", typeLong), store: storeFence})

	subscriptionID = argument{field: named("SubscriptionID", typeString), store: storeFeedID}
	eventFilter    = argument{field: named("Filter", typeString), store: storeFilter, private: true}
	callback       = argument{field: named("Callback", typeString), store: storeCallback, private: true}
	validity       = argument{field: named("Validity", typeDouble), store: storeValidity}
	attributes     = argument{field: named("Attributes", typeObject), store: storeAttributes, private: true}
	publicationID  = argument{field: named("PublicationID", typeString), store: storeFeedID}

	success          = named("Success", typeInt)
	systemTimestamp  = named("SystemTimestamp", typeDateTime)
	initialTimestamp = named("InitialTimestamp", typeDateTime)
)

var methods = []*method{
	commandMethod("Begin", arcs.Begin, "Starts a user's session.", userID, threshold.optional(), token),
	{
		Name:         "Bind",
		summary:      "Takes one or more units of a resource.",
		Arguments:    []argument{userID, resourceID, capacity.optional(), data.optional(), wait, token, count},
		Results:      []field{success},
		extraResults: []field{fence.field, optional("Seat", typeInt), optional("Seats", typeNumbers), optional("Capacity", typeInt)},
		op:           arcs.Bind,
		fill:         fillGrant,
	},
	commandMethod("Release", arcs.Release, "Gives a slot back.", userID, resourceID, fence, token),
	{
		Name:      "CheckIn",
		summary:   "Records that a user is active, and can tell whether it still holds a resource.",
		Arguments: []argument{userID, token, extra(resourceID), fence},
		Results:   []field{success},
		op:        arcs.CheckIn,
		check:     checkFenceHasResource,
		fill:      fillCode,
	},
	commandMethod("End", arcs.End, "Ends a session, and releases all that it holds.", userID, token),
	infoMethod,
	commandMethod("Subscribe", arcs.Subscribe, "Has the events that match a filter posted to a URL.",
		subscriptionID, eventFilter.optional(), callback, validity.optional()),
	commandMethod("Unsubscribe", arcs.Unsubscribe, "Ends a subscription.", subscriptionID),
	subscriptionsMethod,
	commandMethod("Publish", arcs.Publish, "Sends an event of the caller's own.", attributes, publicationID.optional()),
	askMethod,
	requestsMethod,
	commandMethod("Reply", arcs.Reply, "Answers a request.", userID, requestID, replyText, token),
	commandMethod("Save", arcs.Save, "Stores the state of a resource that the user alone holds.", userID, resourceID, state, savepoint, fence, token),
	loadMethod,
	finishMethod,
	submitMethod,
	claimMethod,
	progressMethod,
	commandMethod("Discard", arcs.Discard, "Removes a job and the state of its chunks.", jobID),
}

var infoMethod = &method{
	Name:      "Info",
	summary:   "Lists users and bindings.",
	Arguments: []argument{userID.optional(), resourceID.optional(), token},
	Results:   []field{systemTimestamp},
	Tables: []table{
		{Name: "Users", Row: "User", Columns: []field{
			userID.field, initialTimestamp, named("ActivityTimestamp", typeDateTime), threshold.field,
		}},
		{Name: "Resources", Row: "Resource", Columns: []field{
			userID.field, resourceID.field, initialTimestamp, named("UpdateTimestamp", typeDateTime), capacity.field, data.field,
		}, extraColumns: []field{count.field}},
	},
	fill: fillReport,
}

// subscriptionsMethod has no fill, since it is not one of the engine's calls.
var subscriptionsMethod = &method{
	Name:    "Subscriptions",
	summary: "Lists the subscriptions.",
	Results: []field{systemTimestamp},
	Tables: []table{{Name: "Subscriptions", Row: "Subscription", Columns: []field{
		subscriptionID.field, eventFilter.field, callback.field, optional("ExpiryTimestamp", typeDateTime),
		named("Backlog", typeInt), named("LastError", typeString), named("Declared", typeBoolean),
	}}},
}

// commandMethod describes a method that is one command and answers with its code.
func commandMethod(name string, op arcs.Op, summary string, arguments ...argument) *method {
	return &method{Name: name, summary: summary, Arguments: arguments, Results: []field{success}, op: op, fill: fillCode}
}
