package sched

import "time"

const (
	shortestPoll = 500 * time.Microsecond
	// longPoll is the longest backoff. Polls this far apart count as a long wait.
	longPoll = 250 * time.Millisecond
	// longestSleep bounds the time for which the usual wait is trusted without a poll.
	longestSleep = 2 * time.Second
)

// poller paces the polls for an event, such as the end of a stage.
// It sleeps through most of the usual wait and then backs off, so that a wait
// costs a few requests however long it is. A nil poller waits for nothing.
type poller struct {
	usual, backoff time.Duration
	// age is how old the stage was when the wait began. A delay that is small beside it is worth some polls.
	age                   time.Duration
	began, missedAt, next time.Time
}

// newPoller begins a wait whose polls are at least so far apart. Usual is 0 if there is no telling how long it will be.
func newPoller(now time.Time, least, usual time.Duration) *poller {
	least = max(least, shortestPoll)
	return &poller{
		usual: usual, backoff: min(max(usual/8, least), longPoll),
		began: now, missedAt: now, next: now.Add(min(max(usual*4/5, least), longestSleep)),
	}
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
		p.next = now.Add(p.backoff)
	}
	// Around the usual time the polls stay close together, since the whole fleet waits for its last worker to notice.
	if now.Sub(p.began) > p.usual*3/2 {
		p.backoff = min(p.backoff*17/10, longPoll, max(p.backoff, p.age/12, now.Sub(p.began)/2))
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
