package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// latencyTries reads give a service's median latency, which above slowLatency shows in every iteration.
	latencyTries = 5
	slowLatency  = 50 * time.Millisecond
	// skewLimit is the error of a clock past which listings may show live workers as lost.
	skewLimit = 3 * time.Second
)

var errOther = errors.New("the store returned something other than was written")

// service examines blobs, tables or queues, under a name that nothing else has.
type service struct {
	ctx     context.Context
	store   *storage.Store
	access  access
	timeout time.Duration

	kind   string
	checks []Check
	// stopped says that the remaining checks cannot be made.
	stopped bool
	// ahead is this machine's clock less the store's, if timed.
	ahead time.Duration
	timed bool
}

type request func(context.Context) error

func (s *service) call(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	err := r(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %v", s.timeout)
	}
	return err
}

// try makes one check, and reports whether it passed.
func (s *service) try(name string, r request) bool {
	check := Check{Name: s.kind + " " + name, State: Skipped}
	if !s.stopped {
		check.State = OK
		if err := s.call(s.ctx, r); err != nil {
			check.State, check.Detail, check.Fix = Failed, err.Error(), s.access.fix(s.kind, s.store.Name, err)
		}
	}
	s.checks = append(s.checks, check)
	return check.State == OK
}

// need makes a check that the later ones rest on.
func (s *service) need(name string, r request) { s.stopped = !s.try(name, r) }

// reach checks the endpoint, the credentials and the latency, by looking for something that is not there.
func (s *service) reach(kind string, look request) {
	s.kind = kind
	read := func(ctx context.Context) error { return storage.UnlessMissing(look(ctx)) }
	var refusal error
	s.need("endpoint", func(ctx context.Context) error {
		if refusal = read(ctx); errors.Is(refusal, storage.ErrDenied) {
			return nil
		}
		return refusal
	})
	s.need("access", func(context.Context) error { return refusal })
	var times []time.Duration
	for !s.stopped && len(times) < latencyTries {
		began := time.Now()
		err := s.call(s.ctx, read)
		if times = append(times, time.Since(began)); err != nil {
			s.need("latency", func(context.Context) error { return err })
			return
		}
	}
	if s.try("latency", func(context.Context) error { return nil }) {
		slices.Sort(times)
		check, median := &s.checks[len(s.checks)-1], times[latencyTries/2]
		if check.Seconds, check.Detail = median.Seconds(), fmt.Sprintf("%.1fms", 1000*median.Seconds()); median > slowLatency {
			check.State, check.Fix = Warning, "Submit from here, but run workers near the store (in Azure, in the account's region): an iteration takes about four round trips."
		}
	}
}

// cleanUp removes what the checks may have left, also after Ctrl-C.
func (s *service) cleanUp(what string, r request) {
	err := s.call(context.WithoutCancel(s.ctx), r)
	if unwritten := s.stopped && errors.Is(err, storage.ErrDenied); err != nil && !unwritten {
		s.checks = append(s.checks, Check{
			Name: s.kind + " clean-up", State: Warning, Detail: err.Error(), Fix: "Delete the " + what + " by hand, if it is there. Workers do not mind it.",
		})
	}
}

// drop removes a table or queue. Workers need no such permission.
func (s *service) drop(name string, drop func(context.Context, string) error) {
	if drop != nil {
		s.cleanUp(s.kind+" whose name ends in "+name, func(ctx context.Context) error { return drop(ctx, name) })
	}
}

func probeName() string { return "doctor" + rows.Token()[:8] }

func same(holds bool, err error) error {
	if err == nil && !holds {
		return errOther
	}
	return err
}

func examineBlobs(s *service) {
	blobs, name := s.store.Blobs, storage.Container+"/"+probeName()
	s.reach("blob", func(ctx context.Context) error {
		_, err := blobs.Stat(ctx, name)
		return err
	})
	remove := func(ctx context.Context) error {
		return cmp.Or(blobs.Delete(ctx, name, ""), blobs.Delete(ctx, name+"-copy", ""))
	}
	if !s.stopped {
		defer s.cleanUp("blobs "+name+"*", remove)
	}
	var blob storage.Blob
	s.need("create and write", func(ctx context.Context) (err error) {
		blob, err = blobs.Put(ctx, name, storage.PutOptions{If: storage.Condition{Absent: true}}, storage.Bytes([]byte("first")))
		return err
	})
	s.try("read", func(ctx context.Context) error {
		data, err := storage.ReadAll(ctx, blobs, name)
		return same(string(data) == "first", err)
	})
	s.try("list", func(ctx context.Context) error {
		list, err := blobs.List(ctx, name)
		return same(len(list) == 1, err)
	})
	s.try("update", func(ctx context.Context) error {
		_, err := blobs.Put(ctx, name, storage.PutOptions{If: storage.Condition{ETag: blob.ETag}}, storage.Bytes([]byte("second")))
		return err
	})
	s.try("copy", func(ctx context.Context) error {
		_, err := blobs.Copy(ctx, name+"-copy", name, storage.PutOptions{})
		return err
	})
	s.try("delete", remove)
}

// settings reports what the driver finds wrong with the way that the service is set up.
func (s *service) settings() []Check {
	if s.stopped || s.store.Inspect == nil {
		return []Check{{Name: "settings", State: Skipped}}
	}
	const requests = 5 // about what a driver makes
	ctx, cancel := context.WithTimeout(s.ctx, requests*s.timeout)
	defer cancel()
	var checks []Check
	for _, finding := range s.store.Inspect(ctx) {
		check := Check{Name: finding.Name, State: Warning, Detail: finding.Detail, Fix: finding.Fix}
		if finding.Fatal {
			check.State = Failed
		}
		checks = append(checks, check)
	}
	if checks == nil {
		return []Check{{Name: "settings", State: OK}}
	}
	return checks
}

func examineTables(s *service) {
	const key = "row"
	tables, p := s.store.Tables, storage.Partition{Table: probeName(), Key: "doctor"}
	s.reach("table", func(ctx context.Context) error {
		_, err := tables.Get(ctx, p, key)
		return err
	})
	if !s.stopped {
		defer s.drop(p.Table, s.store.DropTable)
	}
	var etag string
	s.need("create and write", func(ctx context.Context) (err error) {
		etag, err = tables.Put(ctx, p, key, []byte("first"), storage.Condition{Absent: true})
		return err
	})
	var written time.Time
	updated := s.try("update", func(ctx context.Context) error {
		began := time.Now()
		_, err := tables.Put(ctx, p, key, []byte("second"), storage.Condition{ETag: etag})
		written = began.Add(time.Since(began) / 2)
		return err
	})
	s.try("read", func(ctx context.Context) error {
		rows, err := tables.Query(ctx, p, "", "")
		if s.timed = updated && len(rows) == 1; s.timed {
			s.ahead = written.Sub(rows[0].Modified)
		}
		return same(len(rows) == 1, err)
	})
	s.try("delete", func(ctx context.Context) error { return tables.Delete(ctx, p, key) })
}

// clock compares this machine's clock with the stamp on the row that was written.
func (s *service) clock() Check {
	if !s.timed {
		return Check{Name: "clock", State: Skipped}
	}
	check := Check{Name: "clock", State: OK, Seconds: s.ahead.Seconds(), Detail: fmt.Sprintf("%.1fs from the store's", s.ahead.Abs().Seconds())}
	if s.ahead.Abs() > skewLimit {
		check.State, check.Fix = Warning, "Set this machine's clock by NTP. Jobs do not depend on it, but listings do, and Azure refuses keys past 15 minutes."
	}
	return check
}

func examineQueues(s *service) {
	queues, name := s.store.Queues, probeName()
	s.reach("queue", func(ctx context.Context) error {
		_, err := queues.Length(ctx, name)
		return err
	})
	if !s.stopped {
		defer s.drop(name, s.store.DropQueue)
	}
	s.need("create and write", func(ctx context.Context) error {
		return cmp.Or(queues.Send(ctx, name, nil), queues.Send(ctx, name, nil))
	})
	var messages []storage.Message
	receive := func(ctx context.Context, n int) (err error) {
		messages, err = queues.Receive(ctx, name, n, time.Minute)
		return same(len(messages) > 0, err)
	}
	s.need("read", func(ctx context.Context) error { return receive(ctx, 1) })
	s.try("update", func(ctx context.Context) error { return queues.Release(ctx, name, messages[0]) })
	s.try("delete", func(ctx context.Context) error {
		err := receive(ctx, storage.MaxReceive)
		for _, m := range messages {
			err = cmp.Or(err, queues.Delete(ctx, name, m))
		}
		return err
	})
}
