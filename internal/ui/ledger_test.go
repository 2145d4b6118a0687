package ui

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// fake is a store whose rows a test writes itself, and a dashboard over it. In
// a synctest bubble its readings and heartbeats age only when the test says so.
type fake struct {
	t       *testing.T
	account *memory.Account
	db      *ledger.Ledger
	meter   storage.Meter
	handler http.Handler
	// recent holds the records that each job has in its row.
	recent map[string][]ledger.Record
}

func newFake(t *testing.T) *fake {
	account := memory.New(memory.Options{})
	store := storage.Reliable(account.Store())
	return &fake{t: t, recent: map[string][]ledger.Record{}, account: account, db: ledger.New(store), handler: routes(newSource(Config{Store: store}), &guard{token: "token"})}
}

func (f *fake) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) put(table, partition, key string, v any) {
	text, err := json.Marshal(v)
	f.must(err)
	row := append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(text))), text...)
	_, err = f.db.Store.Tables.Put(f.t.Context(), storage.Partition{Table: table, Key: partition}, key, row, storage.Condition{})
	f.must(err)
}

var epoch = time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC)

func newJob(id string, state ledger.State) *ledger.Job {
	job := &ledger.Job{Nonce: "n" + id, Shape: ledger.Shape{Step: "assign", Tasks: 8}}
	job.Summary = ledger.Summary{Header: ledger.Header{ID: id, Name: "kmeans", Code: "1"}, State: state, Submitted: epoch, Changed: epoch}
	return job
}

func (f *fake) store(job *ledger.Job) {
	f.put("jobs", job.ID, "job", struct {
		*ledger.Job
		Recent []ledger.Record `json:"recent"`
	}{job, f.recent[job.ID]})
	row, err := rows.Encode(map[string]ledger.Value{"spec": ledger.ValueOf([]byte("{}"))}, []byte("{}"))
	f.must(err)
	_, err = f.db.Store.Tables.Put(f.t.Context(), storage.Partition{Table: "jobs", Key: job.ID}, "spec", row, storage.Condition{})
	f.must(err)
	if job.State.Ended() {
		f.put("index", "jobs", job.ID, job.Summary)
	} else {
		f.put("fleet", "live", "job-"+job.ID, ledger.Live{Header: job.Header, Nonce: job.Nonce})
	}
}

func workerID(i int) string { return fmt.Sprintf("w%04d", i) }

// iterate adds iterations of a second each. In each, every worker loads for 0.1 s and computes for 0.6 s.
func (f *fake) iterate(job *ledger.Job, iterations, workers int) {
	for range iterations {
		job.Iterations++
		r := ledger.Record{
			Stage: job.Stage, Step: job.Step, Iteration: job.Iterations, Start: job.Changed, Wall: time.Second, Tasks: 2 * workers,
			Metrics: map[string]float64{"shift": 1 / float64(job.Iterations)},
		}
		for i := range workers {
			r.Work = append(r.Work, ledger.Work{
				Worker: workerID(i), Slots: 2, Spans: []ledger.Span{{Tasks: span.Of(2*i, 2*i+2), To: 700 * time.Millisecond}},
				Totals: ledger.Totals{Tasks: 2, Hits: 2, Load: 200 * time.Millisecond, Compute: 1200 * time.Millisecond},
			})
		}
		if f.recent[job.ID] = append(f.recent[job.ID], r); len(f.recent[job.ID])*workers >= recordsPerRow {
			f.put("history", job.Nonce, fmt.Sprintf("%010d", r.Stage), f.recent[job.ID])
			delete(f.recent, job.ID)
		}
		job.Stage, job.Changed = job.Stage+1, job.Changed.Add(time.Second)
	}
	f.store(job)
}

func (f *fake) request(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(storage.WithMeter(f.t.Context(), &f.meter), http.MethodGet, path, nil)
	r.Header.Set(tokenHeader, "token")
	f.handler.ServeHTTP(w, r)
	return w
}

// mostBytes bounds every answer in these tests, whatever the store holds.
const mostBytes = 128 << 10

func get[T any](f *fake, path string) (page T) {
	f.t.Helper()
	w := f.request(path)
	if w.Code != http.StatusOK || w.Body.Len() > mostBytes {
		f.t.Fatalf("%s: status %d with %d bytes: %.200s", path, w.Code, w.Body.Len(), w.Body)
	}
	f.must(json.Unmarshal(w.Body.Bytes(), &page))
	return page
}

func column[T, U any](rows []T, cell func(T) U) []U {
	return slices.Clip(pageOf(rows, 0, len(rows)+1, cell).Rows)
}
