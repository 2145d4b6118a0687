package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a store and a destination.
type site struct {
	*testing.T
	store *storage.Store
	dest  string
}

// result is a job's files, and what its destination should hold beside _SUCCESS.
type result struct {
	job   string
	files []File
	want  map[string]string
}

func (s site) result(job string, parts int, small ...string) result {
	r := result{job: job, want: map[string]string{}}
	for i := range parts {
		name, text := fmt.Sprintf("part-%05d", i), strings.Repeat(fmt.Sprintln(job, i), 3000)
		f := File{Name: name, Blob: "whorl/" + job + "/" + name, Size: int64(len(text)), Sum: xxh3.HashString(text)}
		_, err := s.store.Blobs.Put(s.Context(), f.Blob, storage.PutOptions{}, storage.Bytes([]byte(text)))
		ok(s.T, err)
		r.files, r.want[name] = append(r.files, f), text
	}
	for _, name := range small {
		r.files, r.want[name] = append(r.files, File{Name: name, Data: []byte(job)}), job
	}
	return r
}

func (s site) publish(r result, overwrite bool) error {
	return Publish(s.Context(), s.store, s.dest, r.job, r.files, overwrite, nil)
}

// write puts a file at a name relative to the destination, as a user would.
func (s site) write(name, text string) {
	if address, isBlob := blobPrefix(s.dest + "/" + name); isBlob {
		prefix := address.Name
		_, err := s.store.Blobs.Put(s.Context(), prefix, storage.PutOptions{}, storage.Bytes([]byte(text)))
		ok(s.T, err)
		return
	}
	name = filepath.Join(s.dest, name)
	ok(s.T, os.MkdirAll(filepath.Dir(name), 0o777))
	ok(s.T, os.WriteFile(name, []byte(text), 0o666))
}

func (s site) read() map[string]string {
	found := map[string]string{}
	if address, isBlob := blobPrefix(s.dest); isBlob {
		prefix := address.Name
		blobs, err := s.store.Blobs.List(s.Context(), prefix+"/")
		ok(s.T, err)
		for _, b := range blobs {
			data, err := storage.ReadAll(s.Context(), s.store.Blobs, b.Name)
			ok(s.T, err)
			found[b.Name[len(prefix)+1:]] = string(data)
		}
		return found
	}
	ok(s.T, fs.WalkDir(os.DirFS(s.dest), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || (entry.IsDir() && !strings.HasPrefix(entry.Name(), stagePrefix)) {
			return err
		}
		data, _ := os.ReadFile(filepath.Join(s.dest, name)) // a staging folder counts as an empty file
		found[name] = string(data)
		return nil
	}))
	return found
}

// holds checks for exactly r, its _SUCCESS, and the files that others wrote as "keep".
func (s site) holds(r result, others ...string) {
	s.Helper()
	found, want := s.read(), maps.Clone(r.want)
	if names := listed([]byte(found[success])); !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(maps.Keys(want))) || found[success] == "" {
		s.Errorf("_SUCCESS lists %q", names)
	}
	delete(found, success)
	for _, name := range others {
		want[name] = "keep"
	}
	if !maps.Equal(found, want) {
		s.Errorf("want the result of %s, found %.12q", r.job, found)
	}
}

func embeddedStore(t *testing.T) *storage.Store {
	s, err := connect.Open(t.Context(), t.TempDir())
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func everywhere(t *testing.T, test func(site)) {
	t.Run("blobs", func(t *testing.T) {
		test(site{t, storage.Reliable(memory.New(memory.Options{Seed: 1, Faults: memory.Faults{After: 0.02}}).Store()), "az://c/out"})
	})
	t.Run("embedded blobs", func(t *testing.T) { test(site{t, embeddedStore(t), "az://c/out/"}) })
	t.Run("links", func(t *testing.T) { test(site{t, embeddedStore(t), filepath.Join(t.TempDir(), "a", "out")}) })
	t.Run("download", func(t *testing.T) {
		test(site{t, memory.New(memory.Options{}).Store(), filepath.Join(t.TempDir(), "out")})
	})
}

func overwriting(s site) {
	ok(s.T, Check(s.Context(), s.store, s.dest, false))
	old, next := s.result("old", 4, "model.json", "labels/part-00000"), s.result("next", 2)
	ok(s.T, s.publish(old, false))
	ok(s.T, s.publish(old, false))
	s.holds(old)

	others := []string{"notes.txt", "part-notes", "run2/part-00000"}
	for _, name := range append(others, "../out2/keep") {
		s.write(name, "keep")
	}
	for _, err := range []error{Check(s.Context(), s.store, s.dest, false), s.publish(next, false)} {
		if !errors.Is(err, ErrOccupied) {
			s.Errorf("without overwrite: %v", err)
		}
	}
	s.holds(old, others...)

	s.write("part-00007", "left by hand")
	ok(s.T, Check(s.Context(), s.store, s.dest, true))
	ok(s.T, s.publish(next, true))
	s.holds(next, others...)
	if got := (site{s.T, s.store, strings.TrimSuffix(s.dest, "/") + "2"}).read(); got["keep"] != "keep" {
		s.Errorf("the neighbour holds %q", got)
	}

	s.write("part-00001", strings.Repeat("x", len(next.want["part-00001"])))
	next.job = "again"
	next.files = s.result("next", 2).files
	ok(s.T, s.publish(next, true))
	s.holds(next, others...)
	empty := s.result("empty", 0)
	ok(s.T, s.publish(empty, true))
	s.holds(empty, others...)
}

func TestOverwrite(t *testing.T) { everywhere(t, overwriting) }

func TestOverwriteOnAzurite(t *testing.T) {
	store, err := connect.Open(t.Context(), testenv.Azurite(t))
	ok(t, err)
	overwriting(site{t, store, "az://results/out"})
}

func TestNestedResultSurvives(t *testing.T) {
	everywhere(t, func(s site) {
		inner := site{s.T, s.store, s.dest + "/inner"}
		r := s.result("inner", 1)
		ok(s.T, inner.publish(r, false))
		ok(s.T, s.publish(s.result("outer", 1), true))
		inner.holds(r)
	})
}

func TestLostSource(t *testing.T) {
	everywhere(t, func(s site) {
		old, next := s.result("old", 1), s.result("next", 3)
		ok(s.T, s.publish(old, false))
		blob := next.files[1].Blob
		blames := func(err error) {
			s.Helper()
			if e, is := errors.AsType[*SourceError](err); !is || e.Blob != blob {
				s.Errorf("got %v, want a SourceError for %s", err, blob)
			}
		}
		ok(s.T, s.store.Blobs.Delete(s.Context(), blob, ""))
		blames(s.publish(next, true))
		blames(Copy(s.Context(), s.store, &bytes.Buffer{}, next.files))
		s.holds(old)

		_, err := s.store.Blobs.Put(s.Context(), blob, storage.PutOptions{}, storage.Bytes(make([]byte, next.files[1].Size)))
		ok(s.T, err)
		blames(s.publish(next, true))
		blames(Copy(s.Context(), s.store, &bytes.Buffer{}, next.files))
		s.consistent(old)

		ok(s.T, s.publish(s.result("next", 3), true))
		s.holds(next)
	})
}

func TestCheck(t *testing.T) {
	everywhere(t, func(s site) {
		s.write(".DS_Store", "")
		ok(s.T, Check(s.Context(), s.store, s.dest, false))
		s.write("file", "x")
		for _, dest := range []string{"", "s3://bucket/out", "az://", "az://a_b/out", s.dest + "/file"} {
			if Check(s.Context(), s.store, dest, true) == nil {
				s.Errorf("%q was accepted", dest)
			}
		}
		for i, name := range []string{"part-r-00000", "part-00000-5e1c-c000.csv"} {
			s.write(fmt.Sprint(i, "/", name), "x")
			if err := Check(s.Context(), s.store, fmt.Sprint(s.dest, "/", i), true); !errors.Is(err, ErrOccupied) {
				s.Errorf("beside %s: %v", name, err)
			}
		}
		for _, name := range []string{"", "../x", "/x", success, "a//b", `a\b`} {
			if s.publish(s.result("bad", 0, name), true) == nil {
				s.Errorf("a file named %q was published", name)
			}
		}
	})
}

func TestOnlyDisposablePartsAreLinked(t *testing.T) {
	for _, disposable := range []bool{true, false} {
		s := site{t, embeddedStore(t), t.TempDir()}
		r, link := s.result("job", 1), filepath.Join(t.TempDir(), "link")
		r.files[0].Disposable = disposable
		ok(t, s.publish(r, false))
		ok(t, s.store.Link(t.Context(), r.files[0].Blob, link))
		blob, err := os.Stat(link)
		ok(t, err)
		part, err := os.Stat(filepath.Join(s.dest, "part-00000"))
		ok(t, err)
		if os.SameFile(blob, part) != disposable {
			t.Errorf("disposable: %v, but linked: %v", disposable, !disposable)
		}
		ok(t, s.store.Blobs.Delete(t.Context(), r.files[0].Blob, ""))
		s.holds(r)
	}
}

func TestALentPartIsCopiedToOtherBlobs(t *testing.T) {
	local := site{t, embeddedStore(t), t.TempDir()}
	blobs, r := site{t, local.store, "az://c/out"}, local.result("job", 1)
	r.files[0].Lent, r.files[0].Disposable = true, true
	ok(t, local.publish(r, false))
	ok(t, blobs.publish(r, false))
	local.write("part-00000", "edited in place")
	blobs.holds(r)
}

func TestCopy(t *testing.T) {
	s := site{t, storage.Reliable(memory.New(memory.Options{Faults: memory.Faults{After: 0.3}}).Store()), ""}
	r := s.result("job", 2, "model.json")
	var out bytes.Buffer
	ok(t, Copy(context.Background(), s.store, &out, r.files))
	if out.String() != r.want["part-00000"]+r.want["part-00001"]+"job" {
		t.Errorf("copied %d bytes: %.20q", out.Len(), &out)
	}
}

func TestOverlap(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	ok(t, os.MkdirAll("d/sub", 0o777))
	ok(t, os.WriteFile("d/f", nil, 0o666))
	if err := errors.Join(os.Symlink("d", "link"), os.Symlink("d/sub", "deep"), os.Symlink("d/f", "file")); err != nil {
		t.Skip(err)
	}
	for want, pairs := range map[bool][][2]string{
		true: {
			{"d", "d/"}, {"d", "./d//"}, {"d", dir + "/d"}, {"d", "link"}, {"d", "file"}, {"d", "d/sub/.."}, {"d", "."}, {"d", "link/new/out"},
			{"d/f", "deep/../f"}, {"d", "none/../link"}, {"new/a", "new/a/b"}, {"d", "d/*.txt"}, {"d", "*/f"}, {"d/sub", "**/x"},
			{"az://c/out", "AZ://C/out/"}, {"az://c", "az://c/x"}, {"az://c/out", "az://c//x/../out/part"}, {"az://c/out", "az://c/o*/part"},
			{"az://c/out", "https://acct.blob.core.windows.net/c/out/x?sig=1"}, {"az://c/out", "abfss://c@acct.dfs.core.windows.net/out"},
		},
		false: {
			{"d", "d2"}, {"d/sub", "d/f"}, {"f", "deep/../f"}, {"new/a", "new/b"}, {"out", "*.csv"}, {"d", ""}, {"c/out", "az://c/out"},
			{"az://c/out", "az://c/out2"}, {"az://c/out", "az://c/Out"}, {"az://c", "az://c2"},
		},
	} {
		for _, p := range pairs {
			if Overlap(p[0], p[1]) != want || Overlap(p[1], p[0]) != want {
				t.Errorf("Overlap(%q, %q) is not %v", p[0], p[1], want)
			}
		}
	}
}
