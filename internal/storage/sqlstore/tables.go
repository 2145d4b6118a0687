package sqlstore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

type tables struct{ db DB }

const (
	inPartition = " WHERE tbl = $1 AND part = $2"
	selectRows  = "SELECT key, etag, modified, value FROM whorl.entities" + inPartition
)

func scanRow(row Row, r *storage.Row) error {
	var modified int64
	err := row.Scan(&r.Key, &r.ETag, &modified, &r.Value)
	r.Modified = time.Unix(0, modified)
	return err
}

func rowError(p storage.Partition, key string, err error) error {
	return fmt.Errorf("row %s/%s/%s: %w", p.Table, p.Key, key, err)
}

func (t tables) Get(ctx context.Context, p storage.Partition, key string) (storage.Row, error) {
	rows, err := collect(ctx, t.db, scanRow, selectRows+" AND key = $3", p.Table, p.Key, key)
	if len(rows) == 0 {
		return storage.Row{}, rowError(p, key, cmp.Or(err, storage.ErrNotFound))
	}
	return rows[0], nil
}

func (t tables) Query(ctx context.Context, p storage.Partition, from, to string) ([]storage.Row, error) {
	return collect(ctx, t.db, scanRow, selectRows+" AND key >= $3 AND key < $4 ORDER BY key", p.Table, p.Key, from, cmp.Or(to, afterAll))
}

func (t tables) Put(ctx context.Context, p storage.Partition, key string, value []byte, cond storage.Condition) (string, error) {
	const (
		insert = "INSERT INTO whorl.entities VALUES ($1, $2, $3, $4, whorl.now(), $5) ON CONFLICT (tbl, part, key) DO "
		set    = " SET etag = $4, modified = whorl.now(), value = $5"
	)
	etag := token()
	query, args := insert+"UPDATE"+set, []any{p.Table, p.Key, key, etag, value}
	if cond.Absent {
		query = insert + "NOTHING"
	} else if cond.ETag != "" {
		query, args = "UPDATE whorl.entities"+set+inPartition+" AND key = $3 AND etag = $6", append(args, cond.ETag)
	}
	var notice *storage.Partition
	if storage.Notifies(ctx) {
		notice = &p
	}
	written, err := t.db.Change(ctx, notice, query, args...)
	if !written {
		return "", rowError(p, key, cmp.Or(err, storage.ErrConflict))
	}
	return etag, nil
}

func (t tables) Delete(ctx context.Context, p storage.Partition, keys ...string) error {
	const query = "DELETE FROM whorl.entities" + inPartition + " AND key IN (SELECT value FROM json_array_elements_text($3))"
	list, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	_, err = t.db.Change(ctx, nil, query, p.Table, p.Key, string(list))
	return err
}
