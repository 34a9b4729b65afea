package client

import "encoding/json"

// Result codes. Those below refused say that the session is not ours.
const (
	refused = 0
	done    = 1
)

// call has the arguments of every method. A new one also needs a line in encode.
type call struct {
	Method           string
	ToUserID         string
	ResourceID, Data string
	JobID, Savepoint string
	Text, State      string
	Threshold, Wait  float64
	Capacity         *int
	Fence, RequestID uint64
	From, Count      int
	*Job
	*Ending

	// anonymous leaves out the session's user and token.
	anonymous bool
}

// result has what a Bind or a Release gives. It is small, since an array makes one for each call.
type result struct {
	Success, Seat int
	Seats         []int
	Fence         uint64
	// Capacity comes with the refusal of a Count that waiting would not help.
	Capacity *int
	// Error is text from Finish, and an object for a call that failed in an array.
	Error json.RawMessage
	// More is noDetails if the reply has none.
	More *details `json:",embed"`
}

// details are the results of the other methods.
type details struct {
	Resources []struct{ UserID, ResourceID string }

	Reply    string
	Requests []Request

	Saved

	ResourceID, Experiment      string
	ChunkID, Attempt, Remaining int
	Description

	Progress
	Next   int
	Chunks []Report
}

var noDetails details
