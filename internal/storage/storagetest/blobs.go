package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// large is past the size at which any driver still writes a blob in one piece.
const large = 17<<20 + 3

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(data)
	return data
}

func (s *suite) put(name string, data []byte) storage.Blob {
	s.Helper()
	b, err := s.Blobs.Put(s.ctx, name, storage.PutOptions{}, storage.Bytes(data))
	s.ok(err)
	return b
}

func (s *suite) holds(name string, want []byte) {
	s.Helper()
	got, err := storage.ReadAll(s.ctx, s.Blobs, name)
	s.ok(err)
	if !bytes.Equal(got, want) {
		s.Errorf("%s holds %d bytes %.20q, want %d bytes %.20q", name, len(got), got, len(want), want)
	}
}

func (s *suite) names(prefix string) (names []string) {
	s.Helper()
	blobs, err := s.Blobs.List(s.ctx, s.dir+prefix)
	s.ok(err)
	for _, b := range blobs {
		names = append(names, b.Name[len(s.dir):])
	}
	return names
}

func (s *suite) blobSizes() {
	for i, size := range []int{0, 1, 8 << 10, 8<<10 + 1, 300_000, 8 << 20, large} {
		name, data := s.dir+strconv.Itoa(i), noise(size)
		put, err := s.Blobs.Put(s.ctx, name, storage.PutOptions{Tag: "t=1;&<", Durable: i%2 == 0}, func(w io.Writer) error {
			for rest, n := data, 1; len(rest) > 0; rest, n = rest[min(n, len(rest)):], n*3 {
				if _, err := w.Write(rest[:min(n, len(rest))]); err != nil {
					return err
				}
			}
			return nil
		})
		s.ok(err)
		s.holds(name, data)
		stat, err := s.Blobs.Stat(s.ctx, name)
		s.ok(err)
		list, err := s.Blobs.List(s.ctx, name)
		s.ok(err)
		if len(list) != 1 {
			s.Fatalf("listed %v", list)
		}
		for _, b := range []storage.Blob{put, stat, list[0]} {
			if b.Name != name || b.Size != int64(size) || b.Tag != "t=1;&<" || b.ETag == "" || b.ETag != put.ETag || time.Since(b.Modified).Abs() > time.Hour {
				s.Errorf("%d bytes put as %+v are described as %+v", size, put, b)
			}
		}
	}
}

func (s *suite) blobRanges() {
	for _, size := range []int64{0, 10, 100_000} {
		data := noise(int(size))
		b := s.put(s.dir+"r", data)
		for _, r := range [][2]int64{{0, -1}, {0, 0}, {0, 1}, {3, 0}, {3, 4}, {3, -1}, {3, 1 << 62}, {size, 1}, {size, -1}, {size + 5, 2}} {
			body, err := s.Blobs.Get(s.ctx, b.Name, b.ETag, r[0], r[1])
			s.ok(err)
			got, err := io.ReadAll(body)
			s.ok(errors.Join(err, body.Close()))
			want := data[min(r[0], size):]
			if r[1] >= 0 {
				want = want[:min(r[1], int64(len(want)))]
			}
			if !bytes.Equal(got, want) {
				s.Errorf("range %v of %d bytes: got %d bytes, want %d", r, size, len(got), len(want))
			}
		}
	}
}

func (s *suite) blobConditions() {
	for _, size := range []int{10, large} {
		name, data := s.dir+strconv.Itoa(size), noise(size)
		put := func(c storage.Condition) (storage.Blob, error) {
			return s.Blobs.Put(s.ctx, name, storage.PutOptions{If: c}, storage.Bytes(data))
		}
		old, err := s.Blobs.Put(s.ctx, name, storage.PutOptions{If: storage.Condition{Absent: true}}, storage.Bytes([]byte("old")))
		s.ok(err)
		s.is(errorOf(put(storage.Condition{Absent: true})), storage.ErrConflict, "create twice")
		s.holds(name, []byte("old"))
		current, err := put(storage.Condition{ETag: old.ETag})
		s.ok(err)
		s.is(errorOf(put(storage.Condition{ETag: old.ETag})), storage.ErrConflict, "stale put")
		for _, length := range []int64{-1, 0, 2} {
			s.is(errorOf(s.Blobs.Get(s.ctx, name, old.ETag, 0, length)), storage.ErrConflict, "stale get")
		}
		s.is(errorOf(s.Blobs.Get(s.ctx, name, old.ETag, 2*large, 1)), storage.ErrConflict, "stale get past the end")
		s.is(s.Blobs.Delete(s.ctx, name, old.ETag), storage.ErrConflict, "stale delete")
		s.holds(name, data)
		s.ok(s.Blobs.Delete(s.ctx, name, current.ETag))
		s.ok(s.Blobs.Delete(s.ctx, name, current.ETag))
		s.is(errorOf(s.Blobs.Get(s.ctx, name, current.ETag, 0, -1)), storage.ErrNotFound, "pinned get of a deleted blob")
		s.is(errorOf(put(storage.Condition{ETag: current.ETag})), storage.ErrConflict, "put on a deleted blob")
		s.is(errorOf(s.Blobs.Stat(s.ctx, name)), storage.ErrNotFound, "after that put")
	}
}

// blobEqualContent checks that an ETag does not come back with the content that it once had.
func (s *suite) blobEqualContent() {
	for _, data := range [][]byte{nil, []byte("same")} {
		name := s.dir + strconv.Itoa(len(data))
		old, current := s.put(name, data), s.put(name, data)
		guarded := func(b storage.Blob) error {
			return errorOf(s.Blobs.Put(s.ctx, name, storage.PutOptions{If: storage.Condition{ETag: b.ETag}}, storage.Bytes(data)))
		}
		s.is(guarded(old), storage.ErrConflict, "stale put")
		s.is(s.Blobs.Delete(s.ctx, name, old.ETag), storage.ErrConflict, "stale delete")
		s.ok(guarded(current))
		s.holds(name, data)
	}
}

func (s *suite) blobFailedWrite() {
	failure := errors.New("the writer failed")
	s.put(s.dir+"old", []byte("old"))
	for _, size := range []int{10, large} {
		data := noise(size)
		_, err := s.Blobs.Put(s.ctx, s.dir+"new", storage.PutOptions{}, func(w io.Writer) error {
			return errors.Join(errorOf(w.Write(data)), failure)
		})
		s.is(err, failure, "failed write")
		ctx, cancel := context.WithCancel(s.ctx)
		_, err = s.Blobs.Put(ctx, s.dir+"old", storage.PutOptions{}, func(w io.Writer) error {
			defer cancel()
			return errorOf(w.Write(data))
		})
		s.is(err, context.Canceled, "cancelled write")
	}
	s.holds(s.dir+"old", []byte("old"))
	if names := s.names(""); !slices.Equal(names, []string{"old"}) {
		s.Errorf("listed %q", names)
	}
}

func (s *suite) blobCopy() {
	from, to := s.dir+"from é+", s.dir+"to"
	s.is(errorOf(s.Blobs.Copy(s.ctx, to, from, storage.PutOptions{})), storage.ErrNotFound, "missing source")
	for _, size := range []int{0, 10, 100_000} {
		_, err := s.Blobs.Put(s.ctx, from, storage.PutOptions{Tag: "source"}, storage.Bytes(noise(size)))
		s.ok(err)
		stale, target := s.put(to, nil), s.put(to, []byte("x"))
		for _, c := range []storage.Condition{{Absent: true}, {ETag: stale.ETag}} {
			s.is(errorOf(s.Blobs.Copy(s.ctx, to, from, storage.PutOptions{If: c})), storage.ErrConflict, "guarded copy")
		}
		s.holds(to, []byte("x"))
		b, err := s.Blobs.Copy(s.ctx, to, from, storage.PutOptions{If: storage.Condition{ETag: target.ETag}, Tag: "copy"})
		s.ok(err)
		s.put(from, []byte("changed"))
		s.holds(to, noise(size))
		stat, err := s.Blobs.Stat(s.ctx, to)
		s.ok(err)
		if b.ETag != stat.ETag || b.Size != int64(size) || stat.Tag != "copy" {
			s.Errorf("copied as %+v, found %+v", b, stat)
		}
	}
}

func (s *suite) blobNames() {
	names := []string{"A", "a", "a b", "a%2Fb", "a&<'\">", "a+b", "a/b", "a/b/c", "a?b#c", "con", "é/日本"}
	if s.onlyBlobs { // SeaweedFS does not list a name that is a folder's too
		names = slices.DeleteFunc(names, func(name string) bool { return name == "a" || name == "a/b" })
	}
	for _, name := range names {
		s.put(s.dir+name, []byte(name))
	}
	for _, name := range names {
		s.holds(s.dir+name, []byte(name))
	}
	for _, prefix := range []string{"", "a/", "a ", "a+", "a%", "é", "z"} {
		want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		if got := s.names(prefix); !slices.Equal(got, want) {
			s.Errorf("under %q: got %q, want %q", prefix, got, want)
		}
	}
}

func (s *suite) blobRaces() {
	name, cond := s.dir+"race", storage.Condition{Absent: true}
	for range 4 {
		winner := s.race(func(i int) error {
			return errorOf(s.Blobs.Put(s.ctx, name, storage.PutOptions{If: cond}, storage.Bytes(noise(i*3000))))
		})
		s.holds(name, noise(winner*3000))
		b, err := s.Blobs.Stat(s.ctx, name)
		s.ok(err)
		cond = storage.Condition{ETag: b.ETag}
	}
}

func (s *suite) blobLongListing() {
	if s.page == 0 {
		s.Skip("writes thousands of blobs")
	}
	want := make([]string, s.page+1)
	s.each(len(want), func(i int) error {
		want[i] = fmt.Sprintf("%04d", i)
		return errorOf(s.Blobs.Put(s.ctx, s.dir+want[i], storage.PutOptions{}, storage.Bytes(nil)))
	})
	if got := s.names(""); !slices.Equal(got, want) {
		s.Errorf("listed %d of %d blobs, or out of order", len(got), len(want))
	}
}
