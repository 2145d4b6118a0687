// Package shuffle owns the records that pass between stages: sorting them
// within a memory budget, their stored form, and cutting them into partitions.
//
// A record is a key and a value, both bytes. Each map task leaves one Run,
// sorted by key and stable. A partition is a range of keys in all runs, merged
// so that equal keys come in (run, emission) order. No byte of a partition, and
// no border between two, depends on memory, compression or the store.
package shuffle

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Env is what one attempt at a task lends to this package.
type Env struct {
	Ctx   context.Context
	Store *storage.Store
	// Memory is what the attempt may hold. A Sorter takes half, and a Reader a quarter.
	Memory int64
	// Inline is the size of the largest content that needs no blob.
	Inline  int
	NewBlob func() string
	TempDir func() (string, error)
	// Fetched is the folder in which Fetch leaves bytes for later tasks.
	Fetched string
	// Stored, if set, is told of each run that the attempt stores, and Spilled of each that it writes to local disk.
	Stored  func(records, bytes int64)
	Spilled func(bytes int64)
}

// Records yields records one by one. Each is valid until the next call.
type Records interface {
	Next() (key, value []byte, ok bool)
	// Err tells why Next stopped, if not for having reached the end.
	Err() error
}

// maxRecord bounds a key and its value together.
const maxRecord = 1 << 30

type tooLargeError int

func (e tooLargeError) Error() string {
	return fmt.Sprintf("a record of %d bytes is past the limit of 1 GiB", int(e))
}
func (tooLargeError) Permanent() bool { return true }

// lostError reports a blob that its stage must write again.
type lostError struct {
	blob string
	err  error
}

func (e lostError) Error() string {
	return fmt.Sprintf("intermediate blob %s is lost: %v", e.blob, e.err)
}
func (e lostError) Unwrap() error    { return e.err }
func (e lostError) LostBlob() string { return e.blob }

// maxFraming is the most that appendRecord adds to a key and value.
const maxFraming = 2 * binary.MaxVarintLen32

func appendRecord(buf, key, value []byte) []byte {
	if len(key)|len(value) < 0x80 {
		buf = append(buf, byte(len(key)), byte(len(value)))
	} else {
		buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(len(key))), uint64(len(value)))
	}
	if buf = append(buf, key...); len(value) > 0 {
		buf = append(buf, value...)
	}
	return buf
}

// cutRecord undoes appendRecord. It trusts data, which is our own or has passed its checksum.
func cutRecord(data []byte) (key, value, rest []byte) {
	k, v, n := int(data[0]), int(data[1]), 2
	if k|v >= 0x80 {
		keySize, a := binary.Uvarint(data)
		valueSize, b := binary.Uvarint(data[a:])
		k, v, n = int(keySize), int(valueSize), a+b
	}
	return data[n : n+k], data[n+k : n+k+v], data[n+k+v:]
}

// prefixBytes is how much of a key its prefix holds.
const prefixBytes = 7

// prefixOf packs the start of a key and its length into a number that sorts as the key does.
func prefixOf(key []byte) uint64 {
	if len(key) > prefixBytes {
		return binary.BigEndian.Uint64(key)&^0xFF | (prefixBytes + 1)
	}
	if cap(key) > prefixBytes {
		return binary.BigEndian.Uint64(key[:8])&^(^uint64(0)>>(8*len(key))) | uint64(len(key))
	}
	var word [8]byte
	copy(word[:], key)
	return binary.BigEndian.Uint64(word[:]) | uint64(len(key))
}

// partial reports whether the key goes on past its prefix.
func partial(prefix uint64) bool { return byte(prefix) == prefixBytes+1 }

// shared returns the length of the common prefix of a and b.
func shared(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for i+64 <= n && string(a[i:i+64]) == string(b[i:i+64]) {
		i += 64
	}
	for i+8 <= n && binary.LittleEndian.Uint64(a[i:]) == binary.LittleEndian.Uint64(b[i:]) {
		i += 8
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
