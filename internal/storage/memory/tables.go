package memory

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// pageRows is how many rows a query returns per round trip.
const pageRows = 1000

// wireSize returns about how many bytes a row takes in Azure's JSON: its value in base64, its keys and its time.
func wireSize(value []byte) int64 { return int64(len(value))*4/3 + 200 }

type tables struct{ *client }

func tableCall(op string, p storage.Partition, key string) Call {
	return Call{Kind: Table, Op: op, Name: p.Table + "/" + p.Key, Key: key, Write: op == "Put" || op == "Delete"}
}

// rows returns a partition, which is not in the account while it is empty.
func (t tables) rows(p storage.Partition) *sorted[storage.Row] {
	if rows := t.tables[p]; rows != nil {
		return rows
	}
	return &sorted[storage.Row]{}
}

func (t tables) Get(ctx context.Context, p storage.Partition, key string) (storage.Row, error) {
	return result(ctx, t.client, tableCall("Get", p, key), 0, func(l *load) (storage.Row, error) {
		row, ok := t.rows(p).values[key]
		if !ok {
			return row, storage.ErrNotFound
		}
		row.Value, l.bytes = bytes.Clone(row.Value), wireSize(row.Value)
		return row, nil
	})
}

func (t tables) Query(ctx context.Context, p storage.Partition, from, to string) ([]storage.Row, error) {
	return result(ctx, t.client, tableCall("Query", p, from), 0, func(l *load) ([]storage.Row, error) {
		rows := t.rows(p)
		keys := rows.between(from, to)
		found := make([]storage.Row, len(keys))
		for i, key := range keys {
			found[i] = rows.values[key]
			found[i].Value = bytes.Clone(found[i].Value)
			l.bytes += wireSize(found[i].Value)
		}
		l.rows = len(found)
		return found, nil
	})
}

func (t tables) Put(ctx context.Context, p storage.Partition, key string, value []byte, cond storage.Condition) (string, error) {
	value = bytes.Clone(value)
	return result(ctx, t.client, tableCall("Put", p, key), wireSize(value), func(*load) (string, error) {
		rows := t.rows(p)
		if !cond.Holds(rows.values[key].ETag) {
			return "", storage.ErrConflict
		}
		row := storage.Row{Key: key, Value: value, ETag: t.unique(), Modified: time.Now()}
		rows.set(key, row)
		t.tables[p] = rows
		if storage.Notifies(ctx) {
			t.notify(p)
		}
		return row.ETag, nil
	})
}

func (t tables) Delete(ctx context.Context, p storage.Partition, keys ...string) error {
	keys = slices.Clone(keys)
	return t.call(ctx, tableCall("Delete", p, keys[0]), 0, func(l *load) error {
		rows := t.rows(p)
		for _, key := range keys {
			rows.remove(key)
		}
		if len(rows.keys) == 0 {
			delete(t.tables, p)
		}
		l.rows = len(keys)
		return nil
	})
}
