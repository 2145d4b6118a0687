package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// The tables. A job's partition of "jobs" holds its spec, its job row and its marks.
var (
	indexRows = storage.Partition{Table: "index", Key: "jobs"}
	// FleetRows holds the live jobs' rows, whose keys start with LiveKey, beside those of package fleet.
	FleetRows = storage.Partition{Table: "fleet", Key: "live"}
)

const (
	// JobsTable has a partition for each job, whose key is the job's id.
	JobsTable = "jobs"
	// LiveKey comes before a job's id in the keys of its listings.
	LiveKey = "job-"
	jobKey  = "job"
	specKey = "spec"
	markKey = "mark-"
)

func jobRows(id string) storage.Partition { return storage.Partition{Table: JobsTable, Key: id} }

func (j *Job) historyRows() storage.Partition {
	return storage.Partition{Table: "history", Key: j.Nonce}
}

func (j *Job) attemptRows() storage.Partition {
	return storage.Partition{Table: "attempts", Key: j.Nonce}
}

// CommitRows returns the partition of a subtree's commits; group 0 is the whole tree.
func (j *Job) CommitRows(group int) storage.Partition {
	return storage.Partition{Table: "commits", Key: fmt.Sprintf("%s-%d", j.Nonce, group)}
}

// encodeJob keeps the variables' bytes out of the JSON, since every poll that finds a change decodes them.
func encodeJob(j *Job) ([]byte, error) {
	var tail [][]byte
	for _, name := range inlineVars(j) {
		tail = append(tail, j.Vars[name].Data)
	}
	return rows.Encode(j, append(tail, j.RecentJSON)...)
}

func decodeJob(row storage.Row) (*Job, error) {
	j := &Job{ETag: row.ETag}
	stored := struct {
		*Job
		// Recent is where rows of format 1 have their recent records.
		Recent []json.RawMessage `json:"recent"`
	}{Job: j}
	tail, err := rows.Decode(row.Value, &stored)
	if err != nil {
		return nil, err
	}
	for _, name := range inlineVars(j) {
		v := j.Vars[name]
		if v.Size < 0 || v.Size > len(tail) {
			return nil, errors.New("a job row is damaged")
		}
		v.Data, tail = tail[:v.Size:v.Size], tail[v.Size:]
		j.Vars[name] = v
	}
	j.RecentJSON = tail
	for _, record := range stored.Recent {
		j.RecentJSON, j.RecentWeight = slices.Concat(j.RecentJSON, record, []byte{','}), recentWork
	}
	return j, nil
}

func inlineVars(j *Job) []string {
	var names []string
	for name, v := range j.Vars {
		if v.Blob == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
