package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
)

type fakeWorker struct {
	self fleet.Worker
	view *fleet.View
}

func (w *fakeWorker) Status() *fleet.Worker { return &w.self }
func (w *fakeWorker) View() *fleet.View     { return w.view }

func TestWorkerIsHealthyWhileItSeesTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := &fakeWorker{self: fleet.Worker{Completed: 7}, view: &fleet.View{}}
		handler := workerHandler(worker)
		check := func(when, path string, status int, text string) {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			if w.Code != status || !strings.Contains(w.Body.String(), text) {
				t.Errorf("%s, %s gives %d %s", when, path, w.Code, w.Body)
			}
		}
		check("before it has joined", "/healthz", http.StatusServiceUnavailable, "does not answer")
		worker.view = &fleet.View{Now: time.Now().Add(-time.Hour)}
		check("with a clock an hour off", "/healthz", http.StatusOK, "ok")
		time.Sleep(time.Minute)
		check("in an outage", "/healthz", http.StatusServiceUnavailable, "does not answer")
		worker.view = &fleet.View{Now: time.Now()}
		check("after it", "/healthz", http.StatusOK, "ok")
		worker.self.Draining = true
		check("leaving", "/healthz", http.StatusServiceUnavailable, "draining")
		check("leaving", "/metrics", http.StatusOK, "# TYPE whorl_worker_tasks_total counter\nwhorl_worker_tasks_total 7\n")
	})
}

func TestWorkerCountsItsShippedChildren(t *testing.T) {
	worker := &fakeWorker{self: fleet.Worker{ID: "a", Slots: 1, Completed: 7}, view: &fleet.View{Workers: []*fleet.Worker{
		{ID: "a-1", Parent: "a", Slots: 3, Busy: 2, Completed: 5}, {ID: "b-1", Parent: "b", Slots: 8, Completed: 100},
	}}}
	handler := workerHandler(worker)
	check := func(lines ...string) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		for _, line := range lines {
			if !strings.Contains(w.Body.String(), "\nwhorl_worker_"+line+"\n") {
				t.Errorf("no %s in %s", line, w.Body)
			}
		}
	}
	check("slots 4", "slots_busy 2", "tasks_total 12")
	worker.view = &fleet.View{}
	check("slots 1", "slots_busy 0", "tasks_total 12")
}
