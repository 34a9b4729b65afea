package protocol

import (
	"slices"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

var (
	jobID       = argument{field: named("JobID", typeString), store: storeJob}
	chunkCount  = argument{field: named("ChunkCount", typeInt), store: storeChunkCount}
	experiment  = argument{field: optional("Experiment", typeString), store: storeExperiment}
	chunks      = argument{field: optional("Chunks", arrayOf(objectOf(descriptionFields))), store: storeChunks, private: true}
	requires    = argument{field: optional("Requires", arrayOf(&schema{Type: typeString.json})), store: storeRequires, private: true}
	attempts    = argument{field: optional("Attempts", typeInt), store: storeAttempts}
	jobCallback = argument{field: callback.optional().field, store: storeJobCallback, private: true}
	from        = argument{field: optional("From", typeInt), store: storeFrom}

	descriptionFields = []field{
		optional("Location", typeString), optional("Size", typeLong),
		optional("StartTime", typeString), optional("EndTime", typeString), optional("Source", typeString),
	}
)

var submitMethod = &method{
	Name:      "Submit",
	summary:   "Makes a job of numbered chunks.",
	Arguments: []argument{jobID, chunkCount, experiment, chunks, requires, attempts, jobCallback},
	Results:   []field{success},
	op:        arcs.Submit,
	check:     checkTerms,
	fill:      fillCode,
}

var claimMethod = &method{
	Name:      "Claim",
	summary:   "Binds a job's lowest open chunk, and may wait for one.",
	Arguments: []argument{userID, jobID, listedWait, token},
	Results: slices.Concat([]field{
		success, optional("Remaining", typeInt), chunkCount.optional().field, resourceID.optional().field,
		optional("ChunkID", typeInt), fence.field, optional("Attempt", typeInt), experiment.field,
	}, descriptionFields, []field{lastSavepoint, savedState}),
	op:   arcs.Claim,
	fill: fillClaim,
}

var progressMethod = &method{
	Name:      "Progress",
	summary:   "Counts a job's chunks, and lists a page of those of which an attempt has ended.",
	Arguments: []argument{jobID, from},
	Results: []field{
		success, chunkCount.optional().field, optional("Pending", typeInt), optional("Running", typeInt),
		optional("Closed", typeInt), optional("Failed", typeInt), optional("Next", typeInt),
	},
	Tables: []table{{Name: "Chunks", Row: "Chunk", Optional: true, Columns: []field{
		named("ChunkID", typeInt), named("Status", typeString), named("Attempts", typeInt), outputValues.field, errorText.field, errorCode.field,
	}}},
	fill: fillProgress,
}

func fillClaim(r *reply, answer *arcs.Answer) {
	switch w, code := answer.Work, strconv.Itoa(int(answer.Code)); {
	case w == nil:
		r.results = append(r.results, code)
	case answer.Code != rules.Success:
		r.results = append(r.results, code, strconv.Itoa(w.Remaining), unlessZero(w.ChunkCount))
	default:
		r.results = append(r.results, code, strconv.Itoa(w.Remaining), strconv.Itoa(w.ChunkCount), w.Resource,
			strconv.Itoa(w.Chunk), strconv.FormatUint(answer.Fence, 10), strconv.Itoa(w.Attempt), w.Experiment,
			w.Location, w.Size, w.StartTime, w.EndTime, w.Source, w.LastSavepoint, w.State)
	}
}

func fillProgress(r *reply, answer *arcs.Answer) {
	p := answer.Progress
	if p == nil {
		r.results = append(r.results, strconv.Itoa(int(rules.Refused)))
		return
	}
	for _, number := range []int{int(rules.Success), p.ChunkCount, p.Pending, p.Running, p.Closed, p.Failed} {
		r.results = append(r.results, strconv.Itoa(number))
	}
	r.results = append(r.results, unlessZero(int(p.Next)))
	r.tables = append(r.tables, rowsOf(slices.Values(p.Records), func(row []string, c work.Record) []string {
		return append(row, strconv.Itoa(int(c.Number)), c.Status.String(), strconv.Itoa(int(c.Attempts)), c.Outputs, c.Error, unlessZero(int(c.Code)))
	}))
}

func unlessZero(number int) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(number)
}
