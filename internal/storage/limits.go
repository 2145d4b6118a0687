package storage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	maxWord = 56 // leaves room for a driver's prefix within Azure's 63
	maxHide = 7 * 24 * time.Hour
	lower   = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

// Limited returns s behind the contract's limits, so that all drivers refuse
// the same calls. What reaches the driver is valid, has a live context, and
// hides messages for whole seconds.
func Limited(s *Store) *Store {
	l := *s
	l.Blobs, l.Tables, l.Queues = limitedBlobs{s.Blobs}, limitedTables{s.Tables}, limitedQueues{s.Queues}
	return &l
}

// limitError is an ErrLimit that says only what is wrong.
type limitError struct{ error }

func (limitError) Is(target error) bool { return target == ErrLimit }

func limit(format string, args ...any) error { return limitError{fmt.Errorf(format, args...)} }

func only(s, alphabet string) bool { return strings.Trim(s, alphabet) == "" }

func hyphenated(s string) bool {
	return s != "" && only(s, lower+digits+"-") && s[0] != '-' && s[len(s)-1] != '-' && !strings.Contains(s, "--")
}

// CheckContainer reports why name cannot be a container's in Azure, which is stricter than S3 is about buckets.
func CheckContainer(name string) error {
	if !hyphenated(name) || len(name) > 63 {
		return limit("%q is no name for a container: use up to 63 lower-case letters, digits and single hyphens", name)
	}
	return nil
}

// CheckName reports why name cannot be a blob's, as an ErrLimit.
func CheckName(name string) error {
	if err := checkPrefix(name); err != nil {
		return err
	}
	_, path, _ := strings.Cut(name, "/")
	if path == "" || strings.HasSuffix(path, "/") {
		return limit("%q names no file: give a container or bucket, and a path that does not end in /", name)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "." || segment == ".." {
			return limit("the name %q has the segment %q, which an address cannot have; leave it out", name, segment)
		}
	}
	return nil
}

func checkPrefix(prefix string) error {
	container, path, ok := strings.Cut(prefix, "/")
	switch {
	case !ok:
		return limit("%q lacks a path: write it after the container or bucket and a /", prefix)
	case len(container) > 63 || !only(container, lower+digits+".-") || strings.IndexAny(container, lower+digits) != 0:
		return limit("%q is no name for a container or bucket: use up to 63 lower-case letters, digits and hyphens", container)
	case utf8.RuneCountInString(path) > MaxBlobName:
		return limit("the name %.40q... is longer than %d characters; choose a shorter one", prefix, MaxBlobName)
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) || strings.Contains(path, `\`):
		return limit("the name %q has a backslash, a control character or invalid UTF-8, which an address cannot have; choose another", prefix)
	}
	return nil
}

func checkTag(tag string) error {
	if len(tag) > MaxTagBytes || strings.ContainsFunc(tag, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return limit("tag %.40q is not up to %d printable ASCII characters without spaces", tag, MaxTagBytes)
	}
	return nil
}

func checkCondition(c Condition) error {
	if c.Absent && c.ETag != "" {
		return limit("a condition asks for both absence and an ETag")
	}
	return nil
}

func checkKeys(p Partition, keys ...string) error {
	if p.Table == "" || len(p.Table) > maxWord || !only(p.Table, lower+digits) {
		return limit("table name %q is not a short lower-case word", p.Table)
	}
	for _, key := range keys {
		if err := checkKey(key); err != nil {
			return err
		}
	}
	return checkKey(p.Key)
}

func checkKey(key string) error {
	bad := func(r rune) bool { return r < ' ' || r > '~' || r == '/' || r == '\\' || r == '#' || r == '?' }
	if len(key) > MaxKeyBytes || strings.ContainsFunc(key, bad) {
		return limit(`key %.40q is not up to %d printable ASCII characters without / \ # ?`, key, MaxKeyBytes)
	}
	return nil
}

func checkQueue(queue string) error {
	if !hyphenated(queue) || len(queue) > maxWord {
		return limit("queue name %q is not a short lower-case word", queue)
	}
	return nil
}

func checkCount(what string, n, least, most int) error {
	if n < least || n > most {
		return limit("%d %s, not %d to %d", n, what, least, most)
	}
	return nil
}

type limitedBlobs struct{ next Blobs }

func (b limitedBlobs) Put(ctx context.Context, name string, opt PutOptions, write func(io.Writer) error) (Blob, error) {
	if err := cmp.Or(CheckName(name), checkTag(opt.Tag), checkCondition(opt.If), ctx.Err()); err != nil {
		return Blob{}, err
	}
	return b.next.Put(ctx, name, opt, write)
}

func (b limitedBlobs) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 {
		return nil, limit("offset %d in %s", offset, name)
	}
	if err := cmp.Or(CheckName(name), ctx.Err()); err != nil {
		return nil, err
	}
	return b.next.Get(ctx, name, etag, offset, length)
}

func (b limitedBlobs) Copy(ctx context.Context, name, from string, opt PutOptions) (Blob, error) {
	if err := cmp.Or(CheckName(name), CheckName(from), checkTag(opt.Tag), checkCondition(opt.If), ctx.Err()); err != nil {
		return Blob{}, err
	}
	return b.next.Copy(ctx, name, from, opt)
}

func (b limitedBlobs) Stat(ctx context.Context, name string) (Blob, error) {
	if err := cmp.Or(CheckName(name), ctx.Err()); err != nil {
		return Blob{}, err
	}
	return b.next.Stat(ctx, name)
}

func (b limitedBlobs) List(ctx context.Context, prefix string) ([]Blob, error) {
	if !strings.Contains(prefix, "/") {
		prefix += "/" // a bare container
	}
	if err := cmp.Or(checkPrefix(prefix), ctx.Err()); err != nil {
		return nil, err
	}
	return b.next.List(ctx, prefix)
}

func (b limitedBlobs) Delete(ctx context.Context, name, etag string) error {
	if err := cmp.Or(CheckName(name), ctx.Err()); err != nil {
		return err
	}
	return b.next.Delete(ctx, name, etag)
}

type limitedTables struct{ next Tables }

func (t limitedTables) Get(ctx context.Context, p Partition, key string) (Row, error) {
	if err := cmp.Or(checkKeys(p, key), ctx.Err()); err != nil {
		return Row{}, err
	}
	return t.next.Get(ctx, p, key)
}

func (t limitedTables) Query(ctx context.Context, p Partition, from, to string) ([]Row, error) {
	if err := cmp.Or(checkKeys(p), ctx.Err()); err != nil {
		return nil, err
	}
	// Bounds are compared, not stored, so they may hold what a key may not.
	if strings.ContainsFunc(from+to, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, limit("query bounds %.40q and %.40q are not printable ASCII", from, to)
	}
	return t.next.Query(ctx, p, from, to)
}

func (t limitedTables) Put(ctx context.Context, p Partition, key string, value []byte, cond Condition) (string, error) {
	if err := cmp.Or(checkKeys(p, key), checkCondition(cond), checkCount("bytes in a row", len(value), 0, MaxRowBytes), ctx.Err()); err != nil {
		return "", err
	}
	return t.next.Put(ctx, p, key, value, cond)
}

func (t limitedTables) Delete(ctx context.Context, p Partition, keys ...string) error {
	if err := cmp.Or(checkKeys(p, keys...), checkCount("rows in a batch", len(keys), 0, MaxBatch), ctx.Err()); err != nil || len(keys) == 0 {
		return err
	}
	return t.next.Delete(ctx, p, keys...)
}

type limitedQueues struct{ next Queues }

func (q limitedQueues) Send(ctx context.Context, queue string, body []byte) error {
	if err := cmp.Or(checkQueue(queue), checkCount("bytes in a message", len(body), 0, MaxMessageBytes), ctx.Err()); err != nil {
		return err
	}
	return q.next.Send(ctx, queue, body)
}

func (q limitedQueues) Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]Message, error) {
	if hide > maxHide {
		return nil, limit("hiding messages for %v, more than %v", hide, maxHide)
	}
	if err := cmp.Or(checkQueue(queue), checkCount("messages asked for", n, 1, MaxReceive), ctx.Err()); err != nil {
		return nil, err
	}
	return q.next.Receive(ctx, queue, n, max(time.Second, (hide+time.Second-1).Truncate(time.Second)))
}

func (q limitedQueues) Release(ctx context.Context, queue string, m Message) error {
	if err := cmp.Or(checkQueue(queue), ctx.Err()); err != nil {
		return err
	}
	return q.next.Release(ctx, queue, m)
}

func (q limitedQueues) Delete(ctx context.Context, queue string, m Message) error {
	if err := cmp.Or(checkQueue(queue), ctx.Err()); err != nil {
		return err
	}
	return q.next.Delete(ctx, queue, m)
}

func (q limitedQueues) Length(ctx context.Context, queue string) (int, error) {
	if err := cmp.Or(checkQueue(queue), ctx.Err()); err != nil {
		return 0, err
	}
	return q.next.Length(ctx, queue)
}
