package sched

import "time"

const (
	shortestPoll = 500 * time.Microsecond
	// longPoll is the longest backoff. Polls this far apart count as a long wait.
	longPoll = 250 * time.Millisecond
	// longestSleep bounds the time for which the usual wait is trusted without a poll.
	longestSleep = 2 * time.Second
)

// poller paces the polls for an event that recurs, such as the end of a stage.
// It sleeps through most of the usual wait and then backs off, so that a wait
// costs a few requests however long it is. A nil poller waits for nothing.
type poller struct {
	usual, backoff        time.Duration
	began, missedAt, next time.Time
}

// start begins a wait whose polls are at least so far apart.
func (p *poller) start(now time.Time, least time.Duration) *poller {
	least = max(least, shortestPoll)
	p.began, p.missedAt, p.next = now, now, now.Add(min(max(p.usual*4/5, least), longestSleep))
	p.backoff = min(max(p.usual/5, least), longPoll)
	return p
}

func (p *poller) due() time.Time {
	if p == nil {
		return time.Time{}
	}
	return p.next
}

// missed records a poll that found nothing, or was not made.
func (p *poller) missed(now time.Time) {
	if p == nil {
		return
	}
	p.missedAt = now
	if early := p.began.Add(p.usual * 4 / 5).Sub(now); early > longPoll {
		p.next = now.Add(min(early, longestSleep))
	} else {
		p.next, p.backoff = now.Add(p.backoff), min(p.backoff*17/10, longPoll)
	}
}

// found ends the wait. The event lay between the last two polls. One wait far
// longer than usual, for a dead worker say, must not slow the following ones.
func (p *poller) found(now time.Time) {
	if p != nil {
		waited := p.missedAt.Sub(p.began) + now.Sub(p.missedAt)/2
		p.usual = (p.usual + min(waited, 3*p.usual+4*time.Millisecond)) / 2
	}
}

// hurry makes the next poll due at once, since the event is known to have happened.
func (p *poller) hurry(now time.Time) {
	if p != nil {
		p.missedAt, p.next = now, now
	}
}

// mayPoll reports whether a poll is due. In a long wait it spends the worker's allowance, or else puts the poll off.
func (s *Scheduler) mayPoll(p *poller) bool {
	if !s.reached(p.due()) {
		return false
	}
	allowed := p.next.Sub(p.missedAt) < longPoll || s.polls.AllowN(s.now, 1)
	if !allowed {
		p.missed(s.now)
	}
	return allowed
}
