package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

const (
	// oldestShare is the part of an ordered pool that its oldest job gets out of turn, so that no job starves.
	oldestShare = 0.1
	// leastWeight is what an account gets, relative to the rest, when all is promised to others.
	leastWeight = 1e-3
	// maxPriority bounds the doublings of a job's weight in a fair pool.
	maxPriority = 10
	// leastCredit is the seconds per slot that an account may save up while it has no task ready, or one task's time if more.
	leastCredit = 0.5
)

// Contender is a job on this worker.
type Contender struct {
	ID string
	// Served is all the slot time that the worker has given the job.
	Served time.Duration
	// Ready says that the job wants a slot.
	Ready bool
}

// account is a pool, a user in it, or some of that user's jobs.
type account struct {
	weight float64
	// ahead is the slot-seconds that it has had beyond its share.
	ahead    float64
	children []*account
}

func (a *account) turn() float64 { return a.ahead / a.weight }

// seat is a job's place in the division.
type seat struct {
	// path holds the root, the pool, the user and the job's own account.
	path [4]*account
	pool string
	rank int
}

// Arbiter gives out one worker's slots. Every worker divides its own slot
// time in the proportions that the fleet's should have, so the fleet's shares come
// out right from heartbeats that are a second old, and what one account leaves goes to the others.
type Arbiter struct {
	accounts map[[3]string]*account
	seats    map[string]seat
	served   map[string]time.Duration
	starved  map[string]hunger
	// owed names a starved pool for each of the next slots.
	owed []string
}

// Update takes in a new division. Left estimates the work that a job has left.
func (a *Arbiter) Update(d *Division, left func(*ledger.Header) policy.Job) {
	old, root := a.accounts, &account{}
	a.accounts, a.seats = map[[3]string]*account{}, map[string]seat{}
	open := func(parent *account, key [3]string, weight float64) *account {
		if a.accounts[key] == nil {
			a.accounts[key] = &account{weight: max(weight, leastWeight), ahead: cmp.Or(old[key], root).ahead}
			parent.children = append(parent.children, a.accounts[key])
		}
		return a.accounts[key]
	}
	for i := range d.Pools {
		p := &d.Pools[i]
		jobs := p.ranked(left)
		users := p.userShares(jobs)
		for rank, j := range jobs {
			user, userWeight := "*", 1.0
			if users != nil {
				user, userWeight = "="+j.User, users[j.User]
			}
			own, weight := "*", 1-oldestShare
			if p.Policy == policy.Fair {
				own, weight = j.ID, math.Exp2(float64(min(max(j.Priority, -maxPriority), maxPriority)))
			} else if j == p.admitted[0] && rank > 0 {
				own, weight = j.ID, oldestShare
			}
			s := seat{pool: p.Name, rank: rank, path: [4]*account{root}}
			s.path[1] = open(root, [3]string{p.Name}, p.entitled)
			s.path[2] = open(s.path[1], [3]string{p.Name, user}, userWeight)
			s.path[3] = open(s.path[2], [3]string{p.Name, user, own}, weight)
			a.seats[j.ID] = s
		}
	}
	for id := range a.served {
		if _, live := a.seats[id]; !live {
			delete(a.served, id)
		}
	}
}

// userShares gives each user the cap, in the order of their first jobs, while the pool lasts. It is nil if the pool has no cap.
func (p *PoolState) userShares(jobs []*standing) map[string]float64 {
	if p.UserShare == 0 {
		return nil
	}
	shares := map[string]float64{}
	var users []string
	for _, j := range jobs {
		if _, seen := shares[j.User]; !seen {
			shares[j.User], users = 0, append(users, j.User)
		}
	}
	left := 1.0
	for _, user := range users {
		shares[user] = min(policy.UserCap(len(users), p.UserShare/100), left)
		left -= shares[user]
	}
	return shares
}

// Pick returns the index of the ready contender whose turn it is, or -1 if none is ready.
// The worker has so many slots, and task is the usual time of its longest tasks.
func (a *Arbiter) Pick(contenders []Contender, slots int, task time.Duration) int {
	if a.served == nil {
		a.served = map[string]time.Duration{}
	}
	var ready []int
	for i, c := range contenders {
		s, seated := a.seats[c.ID]
		if !seated && c.Ready { // it has all but ended
			return i
		}
		if before, seen := a.served[c.ID]; seen && seated {
			for _, account := range s.path[1:] {
				account.ahead += (c.Served - before).Seconds()
			}
		}
		if a.served[c.ID] = c.Served; c.Ready {
			ready = append(ready, i)
		}
	}
	if len(ready) == 0 {
		return -1
	}
	seatOf := func(i int) seat { return a.seats[contenders[i].ID] }
	credit := float64(slots) * max(leastCredit, task.Seconds())
	for level := 1; level < len(seat{}.path); level++ {
		path := seatOf(slices.MinFunc(ready, func(i, j int) int {
			x, y := seatOf(i), seatOf(j)
			return cmp.Or(cmp.Compare(x.path[level].turn(), y.path[level].turn()), x.rank-y.rank)
		})).path
		ready = slices.DeleteFunc(ready, func(i int) bool { return seatOf(i).path[level] != path[level] })
		// Nobody who waits is behind this account, so its lead is no debt: measure from there.
		if turn := path[level].turn(); turn > 0 {
			for _, sibling := range path[level-1].children {
				sibling.ahead = max(sibling.ahead-turn*sibling.weight, min(sibling.ahead, -credit))
			}
		}
	}
	return slices.MinFunc(ready, func(i, j int) int { return seatOf(i).rank - seatOf(j).rank })
}

// Reserve leaves only a starved pool's contenders ready, if the next slot is owed to one.
func (a *Arbiter) Reserve(contenders []Contender) {
	for len(a.owed) > 0 {
		pool := a.owed[0]
		a.owed = a.owed[1:]
		its := func(c Contender) bool { return c.Ready && a.seats[c.ID].pool == pool }
		if slices.ContainsFunc(contenders, its) {
			for i, c := range contenders {
				contenders[i].Ready = its(c)
			}
			return
		}
	}
}

// Owes reports whether the next slot is owed to a starved pool.
func (a *Arbiter) Owes() bool { return len(a.owed) > 0 }
