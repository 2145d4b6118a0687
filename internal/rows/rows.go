// Package rows owns the layout that all of the engine's table rows share.
package rows

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/internal/storage"
)

// formatVersion is the first byte of every row. Adding a JSON field does not change it.
// Version 2 is laid out as version 1. It keeps out builds that would decode a job's variables without checking their layout.
const formatVersion = 2

// ErrNewerFormat is the error for a row that a later release wrote.
var ErrNewerFormat = errors.New("stored by a newer version of Whorl; upgrade to read it")

// Encode lays out a row: the version, the JSON's length in four bytes, the JSON, then raw bytes.
func Encode(v any, tail ...[]byte) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	head := binary.BigEndian.AppendUint32([]byte{formatVersion}, uint32(len(text)))
	return slices.Concat(append([][]byte{head, text}, tail...)...), nil
}

// Decode fills v and returns the raw bytes after it.
func Decode(row []byte, v any) ([]byte, error) {
	const head = 5
	if len(row) > 0 && row[0] > formatVersion {
		return nil, ErrNewerFormat
	}
	if len(row) < head || int64(binary.BigEndian.Uint32(row[1:])) > int64(len(row)-head) {
		return nil, errors.New("a table row is damaged")
	}
	end := head + int(binary.BigEndian.Uint32(row[1:]))
	return row[end:], json.Unmarshal(row[head:end], v)
}

// Put writes v as a row.
func Put(ctx context.Context, tables storage.Tables, p storage.Partition, key string, v any, cond storage.Condition) error {
	row, err := Encode(v)
	if err == nil {
		_, err = tables.Put(ctx, p, key, row, cond)
	}
	return err
}

// Get reads a row into v.
func Get(ctx context.Context, tables storage.Tables, p storage.Partition, key string, v any) error {
	row, err := tables.Get(ctx, p, key)
	if err == nil {
		_, err = Decode(row.Value, v)
	}
	return err
}

// Query reads the rows with from <= key < to.
func Query[T any](ctx context.Context, tables storage.Tables, p storage.Partition, from, to string) ([]T, error) {
	found, err := tables.Query(ctx, p, from, to)
	if err != nil {
		return nil, err
	}
	out := make([]T, len(found))
	for i, row := range found {
		if _, err := Decode(row.Value, &out[i]); err != nil {
			return nil, fmt.Errorf("row %s of table %s: %w", row.Key, p.Table, err)
		}
	}
	return out, nil
}

// Delete removes any number of rows.
func Delete(ctx context.Context, tables storage.Tables, p storage.Partition, keys []string) error {
	for batch := range slices.Chunk(keys, storage.MaxBatch) {
		if err := tables.Delete(ctx, p, batch...); err != nil {
			return err
		}
	}
	return nil
}

// DeleteRange removes the rows with from <= key < to.
func DeleteRange(ctx context.Context, tables storage.Tables, p storage.Partition, from, to string) error {
	found, err := tables.Query(ctx, p, from, to)
	if err != nil {
		return err
	}
	keys := make([]string, len(found))
	for i, row := range found {
		keys[i] = row.Key
	}
	return Delete(ctx, tables, p, keys)
}

// Token returns a string that no other call, in any process, returns.
func Token() string {
	var token [8]byte
	_, _ = rand.Read(token[:]) // never fails
	return hex.EncodeToString(token[:])
}
