package work

import (
	"encoding/json"
	"strings"
)

// Notice is the data of a finished event: of a resource, of a chunk, or with
// Closed and Failed, of a whole job.
type Notice struct {
	JobID      string      `json:",omitempty"`
	Experiment string      `json:",omitempty"`
	ChunkCount int32       `json:",omitempty"`
	ChunkID    *int32      `json:",omitempty"`
	Location   string      `json:",omitempty"`
	Size       json.Number `json:",omitempty"`
	StartTime  string      `json:",omitempty"`
	EndTime    string      `json:",omitempty"`
	Source     string      `json:",omitempty"`
	Attempts   int32       `json:",omitempty"`

	Outputs json.RawMessage `json:",omitempty"`
	Error   string          `json:",omitempty"`
	Code    int32           `json:",omitempty"`

	Closed *int `json:",omitempty"`
	Failed *int `json:",omitempty"`
}

// Notice tells of a Close or a Fail of a resource that is no chunk.
func (r *Args) Notice() *Notice {
	return &Notice{Outputs: json.RawMessage(r.Outputs), Error: r.Error, Code: r.Code}
}

// Notice tells of a finished chunk.
func (c Chunk) Notice() *Notice {
	j, d, r := c.Job, c.Description(), c.Record()
	return &Notice{
		JobID: j.ID, Experiment: j.Experiment, ChunkCount: j.ChunkCount, ChunkID: &r.Number,
		Location: d.Location, Size: json.Number(d.Size), StartTime: d.StartTime, EndTime: d.EndTime, Source: d.Source,
		Attempts: r.Attempts, Outputs: json.RawMessage(r.Outputs), Error: r.Error, Code: r.Code,
	}
}

// Notice tells of the job's end.
func (j *Job) Notice() *Notice {
	return &Notice{JobID: j.ID, Experiment: j.Experiment, ChunkCount: j.ChunkCount, Closed: new(j.closed), Failed: new(j.failed)}
}

var escapeLiteral = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Filter describes a job's finished events.
func Filter(jobID string) string {
	literal := `"` + escapeLiteral.Replace(jobID) + `"`
	return `type == "finished" && resource.startsWith(` + literal + `) && data.JobID == ` + literal
}
