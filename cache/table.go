package cache

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
)

// Holding is a row of the cache table: which splits of some data one worker has.
type Holding struct {
	Memory span.Set `json:"memory,omitempty"`
	Disk   span.Set `json:"disk,omitempty"`
	// Seen holds the splits that the worker has loaded, kept or not. When the
	// data exceeds the caches, claims stay with it all the same.
	Seen span.Set `json:"seen,omitempty"`
}

// Equal reports whether both say the same.
func (h Holding) Equal(o Holding) bool {
	return h.Memory.Equal(o.Memory) && h.Disk.Equal(o.Disk) && h.Seen.Equal(o.Seen)
}

// Table is the cache table. It is only a hint: a wrong or missing row costs a load.
type Table struct{ Tables storage.Tables }

var partition = storage.Partition{Table: "cache", Key: "v1"}

// Publish writes a worker's row.
func (t Table) Publish(ctx context.Context, data, worker string, h Holding) error {
	value, err := json.Marshal(h)
	if err == nil {
		_, err = t.Tables.Put(ctx, partition, data+":"+worker, value, storage.Condition{})
	}
	return err
}

// Withdraw removes a worker's rows.
func (t Table) Withdraw(ctx context.Context, worker string, data []string) error {
	keys := make([]string, len(data))
	for i, d := range data {
		keys[i] = d + ":" + worker
	}
	return rows.Delete(ctx, t.Tables, partition, keys)
}

// Holders returns the rows of some data, by worker.
func (t Table) Holders(ctx context.Context, data string) (map[string]Holding, error) {
	found, err := t.Tables.Query(ctx, partition, data+":", data+";")
	holders := make(map[string]Holding, len(found))
	for _, row := range found {
		var h Holding
		if json.Unmarshal(row.Value, &h) == nil {
			holders[row.Key[len(data)+1:]] = h
		}
	}
	return holders, err
}

// Sweep removes the rows of workers that are gone.
func (t Table) Sweep(ctx context.Context, gone func(worker string) bool) error {
	found, err := t.Tables.Query(ctx, partition, "", "")
	if err != nil {
		return err
	}
	var keys []string
	for _, row := range found {
		if _, worker, _ := strings.Cut(row.Key, ":"); gone(worker) {
			keys = append(keys, row.Key)
		}
	}
	return rows.Delete(ctx, t.Tables, partition, keys)
}
