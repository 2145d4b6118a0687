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

// contender is a job on this worker.
type contender struct {
	id string
	// served is all the slot time that the worker has given the job.
	served time.Duration
	// ready says that the job wants a slot.
	ready bool
	// task is the usual time of its tasks.
	task time.Duration
}

// account is a pool, a user in it, or some of that user's jobs.
type account struct {
	weight float64
	// ahead is the slot-seconds that it has had beyond its share.
	ahead    float64
	children []*account
}

func (a *account) turn() float64 { return a.ahead / a.weight }

// placeInPools is the accounts that a job is charged to, and its rank in its pool.
type placeInPools struct {
	// path holds the root, the pool, the user and the job's own account.
	path [4]*account
	pool string
	rank int
}

// arbiter gives out one worker's slots. Every worker divides its own slot
// time in the proportions that the fleet's should have, so the fleet's shares come
// out right from heartbeats that are a second old, and what one account leaves goes to the others.
type arbiter struct {
	accounts map[[3]string]*account
	places   map[string]placeInPools
	served   map[string]time.Duration
	starved  map[string]starvedSince
	// owed names a starved pool for each of the next slots.
	owed []string
}

// update takes in a new division. Left estimates the work that a job has left.
func (a *arbiter) update(d *Division, left func(*ledger.Header) policy.Job) {
	old, root := a.accounts, &account{}
	a.accounts, a.places = map[[3]string]*account{}, map[string]placeInPools{}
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
			s := placeInPools{pool: p.Name, rank: rank, path: [4]*account{root}}
			s.path[1] = open(root, [3]string{p.Name}, p.entitled)
			s.path[2] = open(s.path[1], [3]string{p.Name, user}, userWeight)
			s.path[3] = open(s.path[2], [3]string{p.Name, user, own}, weight)
			a.places[j.ID] = s
		}
	}
	for id := range a.served {
		if _, live := a.places[id]; !live {
			delete(a.served, id)
		}
	}
}

// userShares gives each user the cap, in the order of their first jobs, while the pool lasts. It is nil if the pool has no cap.
func (p *PoolState) userShares(jobs []*jobState) map[string]float64 {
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

// pick returns the id of the ready contender whose turn it is, or "" if none is ready. The worker has so many slots.
func (a *arbiter) pick(contenders []contender, slots int) string {
	if a.served == nil {
		a.served = map[string]time.Duration{}
	}
	var ready []int
	var task time.Duration
	for i, c := range contenders {
		s, listed := a.places[c.id]
		if !listed && c.ready { // the view no longer lists it, so it is about to end
			return c.id
		}
		if before, seen := a.served[c.id]; seen && listed {
			for _, account := range s.path[1:] {
				account.ahead += (c.served - before).Seconds()
			}
		}
		a.served[c.id], task = c.served, max(task, c.task)
		if c.ready {
			ready = append(ready, i)
		}
	}
	if len(ready) == 0 {
		return ""
	}
	placeOf := func(i int) placeInPools { return a.places[contenders[i].id] }
	credit := float64(slots) * max(leastCredit, task.Seconds())
	for level := 1; level < len(placeInPools{}.path); level++ {
		path := placeOf(slices.MinFunc(ready, func(i, j int) int {
			x, y := placeOf(i), placeOf(j)
			return cmp.Or(cmp.Compare(x.path[level].turn(), y.path[level].turn()), x.rank-y.rank)
		})).path
		ready = slices.DeleteFunc(ready, func(i int) bool { return placeOf(i).path[level] != path[level] })
		// No waiting account has had less than this one, so what it is ahead by came from slots that
		// the others did not want. Count from here, lest it be shut out when they come back.
		if turn := path[level].turn(); turn > 0 {
			for _, sibling := range path[level-1].children {
				sibling.ahead = max(sibling.ahead-turn*sibling.weight, min(sibling.ahead, -credit))
			}
		}
	}
	return contenders[slices.MinFunc(ready, func(i, j int) int { return placeOf(i).rank - placeOf(j).rank })].id
}

// favourStarved leaves only a starved pool's contenders ready, if the next slot is owed to one.
func (a *arbiter) favourStarved(contenders []contender) {
	for len(a.owed) > 0 {
		pool := a.owed[0]
		a.owed = a.owed[1:]
		its := func(c contender) bool { return c.ready && a.places[c.id].pool == pool }
		if slices.ContainsFunc(contenders, its) {
			for i, c := range contenders {
				contenders[i].ready = its(c)
			}
			return
		}
	}
}
