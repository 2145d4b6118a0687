package storagetest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

func (s *suite) keys(from, to string) (keys []string) {
	s.Helper()
	rows, err := s.Tables.Query(s.ctx, s.part, from, to)
	s.ok(err)
	for _, row := range rows {
		keys = append(keys, row.Key)
	}
	return keys
}

func (s *suite) putRow(key string, value []byte) string {
	s.Helper()
	etag, err := s.Tables.Put(s.ctx, s.part, key, value, storage.Condition{})
	s.ok(err)
	return etag
}

func (s *suite) rowValues() {
	// A shorter value follows a longer one, to show that nothing of that is left.
	for _, size := range []int{0, storage.MaxRowBytes, 64<<10 + 1, 64 << 10, 1, 0} {
		value := noise(size)
		etag := s.putRow("k", value)
		clear(value)
		row, err := s.Tables.Get(s.ctx, s.part, "k")
		s.ok(err)
		rows, err := s.Tables.Query(s.ctx, s.part, "", "")
		s.ok(err)
		if len(rows) != 1 {
			s.Fatalf("found %d rows", len(rows))
		}
		for _, r := range []storage.Row{row, rows[0]} {
			if r.Key != "k" || !bytes.Equal(r.Value, noise(size)) || r.ETag != etag || etag == "" || time.Since(r.Modified).Abs() > time.Hour {
				s.Errorf("put %d bytes as %q, got %d as %q, modified %v", size, etag, len(r.Value), r.ETag, r.Modified)
			}
		}
	}
}

func (s *suite) rowConditions() {
	put := func(value string, c storage.Condition) (string, error) {
		return s.Tables.Put(s.ctx, s.part, "k", []byte(value), c)
	}
	old, err := put("a", storage.Condition{Absent: true})
	s.ok(err)
	s.is(errorOf(put("b", storage.Condition{Absent: true})), storage.ErrConflict, "create twice")
	current, err := put("a", storage.Condition{ETag: old})
	s.ok(err)
	s.is(errorOf(put("c", storage.Condition{ETag: old})), storage.ErrConflict, "stale put")
	s.ok(s.Tables.Delete(s.ctx, s.part, "k"))
	s.is(errorOf(put("d", storage.Condition{ETag: current})), storage.ErrConflict, "put on a deleted row")
	s.is(errorOf(s.Tables.Get(s.ctx, s.part, "k")), storage.ErrNotFound, "after that put")
	s.putRow("k", []byte("a"))
	s.is(errorOf(put("e", storage.Condition{ETag: current})), storage.ErrConflict, "ETag from before the deletion")
}

func (s *suite) rowQuery() {
	keys := []string{"", "10", "9", "A", "a", "a b", `a"b`, "a%27b", "a&b=c", "a' or 'a' eq 'a", "a'b", "a(b),c", "a+b", "b", strings.Repeat("z", storage.MaxKeyBytes)}
	s.part.Key += " '+%"
	for _, key := range keys {
		s.putRow(key, []byte(key))
	}
	other := storage.Partition{Table: word, Key: s.part.Key + "2"}
	_, err := s.Tables.Put(s.ctx, other, "a0", nil, storage.Condition{})
	s.ok(err)
	for i, key := range keys {
		row, err := s.Tables.Get(s.ctx, s.part, key)
		s.ok(err)
		if row.Key != key || string(row.Value) != key {
			s.Errorf("row %q is %q holding %q", key, row.Key, row.Value)
		}
		if got := s.keys(key, ""); !slices.Equal(got, keys[i:]) {
			s.Errorf("from %q: got %q", key, got)
		}
		if got := s.keys("", key); i > 0 && !slices.Equal(got, keys[:i]) {
			s.Errorf("up to %q: got %q", key, got)
		}
	}
	if got := s.keys("b", "a"); len(got) != 0 {
		s.Errorf("a backward range holds %q", got)
	}
	s.ok(s.Tables.Delete(s.ctx, other, "a0"))
	s.ok(s.Tables.Delete(s.ctx, s.part, "missing", "10", "10", "9", "gone", "a'b"))
	if got := s.keys("1", "B"); !slices.Equal(got, []string{"A"}) {
		s.Errorf("after deleting: %q", got)
	}
}

func (s *suite) rowEmptyKeys() {
	s.part.Key = ""
	etag, err := s.Tables.Put(s.ctx, s.part, "", []byte("a"), storage.Condition{Absent: true})
	s.ok(err)
	s.ok(errorOf(s.Tables.Put(s.ctx, s.part, "", []byte("b"), storage.Condition{ETag: etag})))
	s.putRow("k", nil)
	row, err := s.Tables.Get(s.ctx, s.part, "")
	s.ok(err)
	if got := s.keys("", ""); string(row.Value) != "b" || !slices.Equal(got, []string{"", "k"}) {
		s.Errorf("found %q among %q", row.Value, got)
	}
}

func (s *suite) rowRaces() {
	cond := storage.Condition{Absent: true}
	for round := range 10 {
		winner := s.race(func(i int) error {
			return errorOf(s.Tables.Put(s.ctx, s.part, "k", []byte{byte(i), byte(round)}, cond))
		})
		row, err := s.Tables.Get(s.ctx, s.part, "k")
		s.ok(err)
		if int(row.Value[0]) != winner {
			s.Fatalf("%d won, but the row holds %v", winner, row.Value)
		}
		cond = storage.Condition{ETag: row.ETag}
	}
}

// rowLongQuery passes Azure's page of 1,000 rows.
func (s *suite) rowLongQuery() {
	if s.page == 0 {
		s.Skip("writes 1,001 rows")
	}
	want := make([]string, 1001)
	s.each(len(want), func(i int) error {
		want[i] = fmt.Sprintf("%04d", i)
		return errorOf(s.Tables.Put(s.ctx, s.part, want[i], nil, storage.Condition{}))
	})
	if got := s.keys("", ""); !slices.Equal(got, want) {
		s.Errorf("found %d of %d rows, or out of order", len(got), len(want))
	}
}
