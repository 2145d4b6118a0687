package storagetest

import (
	"context"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

func (s *suite) watch() {
	if s.Watch == nil {
		s.Skip("the driver has no notifications")
	}
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	heard := make(chan storage.Partition, 1<<12)
	watching.Go(func() {
		s.Watch(ctx, func(table, key string) { heard <- storage.Partition{Table: table, Key: key} })
	})

	// A watcher does not say when it has begun to listen, so the first write is repeated.
	first := storage.Partition{Table: word, Key: s.id + " first"}
	again := time.NewTicker(20 * time.Millisecond)
	defer again.Stop()
	for len(heard) == 0 {
		s.ok(errorOf(s.Tables.Put(storage.Notifying(ctx), first, "k", nil, storage.Condition{})))
		<-again.C
	}
	s.ok(s.Tables.Delete(ctx, first, "k"))

	s.putRow("unmarked", nil)
	s.is(errorOf(s.Tables.Put(storage.Notifying(ctx), s.part, "unmarked", nil, storage.Condition{Absent: true})), storage.ErrConflict, "create twice")
	s.ok(s.Queues.Send(ctx, word, nil))
	s.ok(errorOf(s.Tables.Put(storage.Notifying(ctx), s.part, "marked", nil, storage.Condition{})))
	for want := []storage.Partition{{Key: word}, s.part}; len(want) > 0; {
		select {
		case got := <-heard:
			if got == want[0] {
				want = want[1:]
			} else if got != first {
				s.Fatalf("heard of %v, want %v", got, want[0])
			}
		case <-ctx.Done():
			s.Fatalf("never heard of %v", want[0])
		}
	}
	s.ok(s.Queues.Delete(ctx, word, s.receive(1, time.Hour)[0]))
}
