package input

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func memoryStore(t *testing.T, names ...string) *storage.Store {
	t.Helper()
	store := storage.Reliable(memory.New(memory.Options{}).Store())
	for _, name := range names {
		_, err := store.Blobs.Put(t.Context(), name, storage.PutOptions{}, storage.Bytes([]byte(name)))
		must(t, err)
	}
	return store
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	var blobs []string
	for _, name := range strings.Fields("_in/part-0 _in/_SUCCESS _in/.part-0.crc _in/_tmp/x in/b.csv in/a.csv in/sub/c.csv in/_d.csv in2/e.csv odd[1].csv marks/_SUCCESS") {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(name), 0o600))
		blobs = append(blobs, "box/"+name)
	}
	store := memoryStore(t, blobs...)
	for _, marker := range []string{"box/in", "box/in/sub"} {
		_, err := store.Blobs.Put(t.Context(), marker, storage.PutOptions{}, storage.Bytes(nil))
		must(t, err)
	}
	for _, prefix := range []string{"", "az://box/"} {
		for arg, want := range map[string]string{
			"_in": "_in/part-0", "_in/_SUCCESS": "_in/_SUCCESS", "_in/*": "_in/part-0", "_in/_S*": "_in/_SUCCESS",
			"in": "in/a.csv in/b.csv in/sub/c.csv", "in/": "in/a.csv in/b.csv in/sub/c.csv", "in/**": "in/a.csv in/b.csv in/sub/c.csv",
			"in/*.csv": "in/a.csv in/b.csv", "in*": "in/a.csv in/b.csv in/sub/c.csv in2/e.csv", "**/c.csv": "in/sub/c.csv", "odd[1].csv": "odd[1].csv",
		} {
			files, err := Find(t.Context(), store, []string{prefix + arg})
			var got []string
			for _, f := range files {
				got = append(got, strings.TrimPrefix(filepath.ToSlash(f.Name), prefix))
			}
			if err != nil || strings.Join(got, " ") != want {
				t.Errorf("%s: got %q, %v", prefix+arg, got, err)
			}
		}
		for _, arg := range []string{"i", "marks", "in/*.txt"} {
			_, err := Find(t.Context(), store, []string{prefix + arg})
			wantBad(t, err, prefix+arg)
		}
	}
}

// A store's own account serves as the other one: a SAS is all that the address carries.
func TestAnotherAccountBySAS(t *testing.T) {
	connection := testenv.Azurite(t)
	store, err := connect.Open(t.Context(), connection)
	must(t, err)
	defer store.Close()
	for _, name := range []string{"box/in/a b.txt", "box/in/_SUCCESS", "box/in2/c.txt"} {
		_, err := store.Blobs.Put(t.Context(), name, storage.PutOptions{}, storage.Bytes([]byte("one\ntwo\n")))
		must(t, err)
	}
	client, err := container.NewClientFromConnectionString(connection, "box", nil)
	must(t, err)
	signed, err := client.GetSASURL(sas.ContainerPermissions{Read: true, List: true}, time.Now().Add(time.Hour), nil)
	must(t, err)
	address, token, _ := strings.Cut(signed, "?")

	files, err := Find(t.Context(), nil, []string{address + "/in?" + token})
	must(t, err)
	stored, err := json.Marshal(files)
	if err != nil || len(files) != 1 || !files[0].Private(store) || strings.Contains(string(stored), "sig=") {
		t.Fatalf("got %s, %v", stored, err)
	}
	if got, err := readLines(t, Input{Files: files, SplitSize: 3}); err != nil || strings.Join(got, " ") != "one two" {
		t.Errorf("got %q, %v", got, err)
	}
	files[0].signed = nil // as a worker sees it
	_, err = readLines(t, Input{Files: files})
	wantBad(t, err, "a b.txt", "denied")
}

func TestBadAddressHidesItsToken(t *testing.T) {
	_, err := Find(t.Context(), nil, []string{"ftp://127.0.0.1/box/file?sig=SECRET"})
	if wantBad(t, err, "address"); strings.Contains(err.Error(), "SECRET") {
		t.Error(err)
	}
}

func TestChangedFilesAreRefused(t *testing.T) {
	f := inputOf(t, "0123456789").Files[0]
	r, err := f.Open(t.Context(), nil, 2, 6)
	must(t, err)
	defer r.Close()
	head := make([]byte, 3)
	if _, err := io.ReadFull(r, head); err != nil || string(head) != "234" {
		t.Fatalf("got %q, %v", head, err)
	}
	must(t, os.WriteFile(f.Path, []byte("another content"), 0o600))
	_, err = io.ReadAll(r)
	wantBad(t, err, "f0 changed")
	_, err = f.Open(t.Context(), nil, 0, -1)
	wantBad(t, err, "f0 changed")
	must(t, r.Close())
	must(t, os.Remove(f.Path))
	_, err = f.Open(t.Context(), nil, 0, -1)
	wantBad(t, err, "f0 was removed")

	store := memoryStore(t, "box/a")
	files, err := Find(t.Context(), store, []string{"az://box/a"})
	must(t, err)
	if got, err := readLines(t, Input{Store: store, Files: files, SplitSize: 2}); err != nil || len(got) != 1 || got[0] != "box/a" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = store.Blobs.Put(t.Context(), "box/a", storage.PutOptions{}, storage.Bytes([]byte("other")))
	must(t, err)
	_, err = readLines(t, Input{Store: store, Files: files})
	wantBad(t, err, "az://box/a changed")
}

func TestCancellationIsNotBadInput(t *testing.T) {
	in := inputOf(t, gzipped("a\n"))
	p, err := PlanText(t.Context(), in)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err = (&Reader{Input: in, Plan: p}).Lines(ctx, func(*string) error { return nil })
	if !errors.Is(err, context.Canceled) || errors.As(err, new(badInput)) {
		t.Errorf("got %v", err)
	}
}

func TestFetchCopiesOnce(t *testing.T) {
	f, path := inputOf(t, "script").Files[0], filepath.Join(t.TempDir(), "files", "f0")
	must(t, f.Fetch(t.Context(), nil, path))
	must(t, os.Remove(f.Path))
	must(t, f.Fetch(t.Context(), nil, path))
	if data, err := os.ReadFile(path); err != nil || string(data) != "script" {
		t.Errorf("got %q, %v", data, err)
	}
}
