// Package secrets tests that no key or SAS signature reaches anything that Whorl prints, stores or serves.
package secrets

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	allPermissions = "rwdlacup"
	uiToken        = "TheTokenOfTheDashboard"
)

// watch looks for secrets in all that passes through it.
type watch struct {
	*rig.Site
	server *testenv.AzuriteServer
	// traces holds a piece of each secret that no escaping changes.
	traces []string
}

func newWatch(t *testing.T) *watch {
	t.Parallel()
	server, err := testenv.StartAzurite()
	testenv.Require(t, err)
	t.Cleanup(server.Stop)
	w := &watch{Site: rig.New(t, server.ConnectionString), server: server}
	w.secret(server.Key)
	w.Write("words.txt", "to be or\nnot to be\n")
	return w
}

func (w *watch) secret(text string) string {
	runs := regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(text, -1)
	w.traces = append(w.traces, slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) }))
	return text
}

func (w *watch) scan(where, text string) {
	w.T.Helper()
	for _, trace := range w.traces {
		if i := strings.Index(text, trace); i >= 0 {
			w.T.Errorf("%s holds a secret: %q", where, text[max(i-200, 0):min(i+100, len(text))])
		}
	}
}

// run runs a command, as text and as JSON, and returns all that it said.
func (w *watch) run(status int, args ...string) (said string) {
	w.T.Helper()
	for _, format := range [][]string{{"--log-level=debug"}, {"--log-level=debug", "--json", "--log-format=json"}} {
		r := w.Try(slices.Concat(args, format)...)
		if said += r.Stdout + r.Stderr; r.Code != status {
			w.T.Errorf("%s: exit status %d, want %d\n%s", args[0], r.Code, status, r.Stderr)
		}
	}
	w.scan("the output of "+args[0], said)
	return said
}

// scanStore reads every row of every table, and all of Whorl's blobs. It returns the rows.
func (w *watch) scanStore() string {
	t, ctx, store := w.T, w.T.Context(), w.Ledger().Store
	service, err := aztables.NewServiceClientFromConnectionString(w.server.ConnectionString, nil)
	testenv.Require(t, err)
	tables, err := service.NewListTablesPager(nil).NextPage(ctx)
	testenv.Require(t, err)
	var rows strings.Builder
	for _, table := range tables.Tables {
		for pages := service.NewClient(*table.Name).NewListEntitiesPager(nil); pages.More(); {
			page, err := pages.NextPage(ctx)
			testenv.Require(t, err)
			for _, entity := range page.Entities {
				var properties map[string]any
				testenv.Require(t, json.Unmarshal(entity, &properties))
				for _, value := range properties {
					binary, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value)) // most are not
					fmt.Fprintln(&rows, value, string(binary))
				}
			}
		}
	}
	w.scan("a row", rows.String())
	blobs, err := store.Blobs.List(ctx, storage.Container+"/")
	testenv.Require(t, err)
	for _, b := range blobs {
		data, _ := storage.ReadAll(ctx, store.Blobs, b.Name) // a worker may have deleted it since
		w.scan("blob "+b.Name, b.Name+b.Tag+string(data))
	}
	return rows.String()
}

func (w *watch) get(url string) string {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	testenv.Require(w.T, err)
	request.Header.Set("Authorization", "Bearer "+uiToken)
	response, err := http.DefaultClient.Do(request)
	testenv.Require(w.T, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		w.T.Errorf("%s: %s, %v", url, response.Status, err)
	}
	w.scan(url, fmt.Sprint(response.Header)+string(page))
	return string(page)
}

func (w *watch) stop(p *rig.Process) string {
	testenv.Require(w.T, p.Signal(syscall.SIGTERM))
	r := p.Wait()
	w.scan("a process's log", r.Stdout+r.Stderr)
	return r.Stderr
}

func (w *watch) want(text, part string) {
	w.T.Helper()
	if !strings.Contains(text, part) {
		w.T.Errorf("no %q in %.2000s", part, text)
	}
}

func TestJobsThatSucceedAndFail(t *testing.T) {
	for _, credential := range []string{"key", "SAS"} {
		t.Run(credential, func(t *testing.T) {
			w := newWatch(t)
			sas, full := w.server.SAS("rl"), w.server.SAS(allPermissions)
			w.secret(sas.Get("sig"))
			if w.secret(full.Get("sig")); credential == "SAS" {
				w.Storage = w.server.WithSAS(full)
			}
			_, err := w.Ledger().Store.Blobs.Put(t.Context(), "data/words", storage.PutOptions{}, storage.Bytes([]byte("a b a\n")))
			testenv.Require(t, err)
			address := w.server.Blob + "/data/words?" + sas.Encode()

			// A job's code may stumble on a secret, and complain of it.
			settings := w.Write("settings", w.Storage+"\n"+address+"\n")
			w.run(0, "wordcount", address, "--id=good", "--detach")
			w.run(0, "stream", address, "--file", address, "--mapper", "env; env >&2", "--id=env", "--detach")
			w.run(0, "stream", "words.txt", "--mapper", "cat "+settings+" >&2; exit 1", "--id=bad", "--detach")
			w.run(0, "kmeans", address, "-k=2", "--id=unreadable", "--detach")
			w.run(0, "wordcount", address, "--dry-run")
			w.run(0, "status", "good")
			w.want(w.scanStore(), "/data/words")

			worker := w.Start("worker", "--allow-shipped", "--log-level=debug")
			w.want(w.run(0, "wait", "good"), "a\t2")
			w.want(w.run(0, "wait", "env"), "PATH=")
			w.want(w.run(1, "wait", "bad"), "REDACTED")
			w.run(1, "wait", "unreadable")
			w.want(w.run(0, "logs", "bad"), "REDACTED")
			for _, args := range [][]string{{"jobs"}, {"workers"}, {"status", "bad"}, {"logs", "env"}, {"doctor"}, {"gc", "--dry-run"}, {"worker", "--help"}} {
				w.run(0, args...)
			}
			w.want(w.scanStore(), "REDACTED")

			ui := w.Start("ui", "--listen=127.0.0.1:0", "--token="+w.secret(uiToken))
			site := strings.TrimSuffix(ui.FirstLine(), "/")
			for _, page := range []string{"/", "/metrics", "/api/fleet", "/api/jobs", "/api/jobs/good", "/api/jobs/env", "/api/jobs/bad", "/api/jobs/unreadable"} {
				w.get(site + page)
			}
			failed, err := w.Ledger().Job(t.Context(), "bad")
			testenv.Require(t, err)
			w.want(w.get(fmt.Sprintf("%s/api/jobs/bad/tasks/%d/0", site, failed.Stage)), "REDACTED")
			w.stop(ui)
			w.want(w.stop(worker), "REDACTED")
		})
	}
}

func TestStorageThatRefusesOrIsGone(t *testing.T) {
	w := newWatch(t)
	good, sas := w.server.ConnectionString, w.server.SAS(allPermissions)
	w.secret(sas.Get("sig"))
	forged := w.server.SAS("r")
	forged.Set("sp", "rl")
	w.secret(forged.Get("sig"))
	for _, path := range []string{"/data/absent?" + sas.Encode(), "/data/words?" + forged.Encode(), "/?" + sas.Encode()} {
		w.run(1, "wordcount", w.server.Blob+path)
	}
	w.run(1, "wordcount", "words.txt", "-o", w.server.Blob+"/data/out?"+sas.Encode())

	// The secret in the wrong place.
	w.run(2, "jobs", good)
	w.run(2, "jobs", "--storag="+good)
	w.run(1, "status", good)
	w.run(1, "wordcount", good)

	wrongKey := strings.Replace(good, w.server.Key, w.secret(strings.Repeat("Wrong", 17)+"A=="), 1)
	cutKey := strings.Replace(good, w.server.Key, w.server.Key[:len(w.server.Key)-3], 1)
	for _, w.Storage = range []string{wrongKey, cutKey, w.server.WithSAS(forged), strings.Replace(good, "AccountKey", "AcountKey", 1)} {
		for _, command := range []string{"jobs", "doctor", "worker"} {
			w.run(1, command)
		}
	}

	w.Storage = w.server.WithSAS(sas)
	standing := w.Workers(1, "--log-level=debug")[0]
	w.server.Stop()
	for _, w.Storage = range []string{good, w.server.WithSAS(sas)} {
		late := w.Start("worker")
		w.want(w.run(1, "doctor"), "refused")
		w.want(w.run(1, "wordcount", "words.txt"), "refused")
		late.Await("refused")
		w.stop(late)
	}
	standing.Await("refused")
	w.stop(standing)
	w.Storage = t.TempDir()
	w.want(w.run(1, "wordcount", w.server.Blob+"/data/words?"+sas.Encode()), "refused")
}
