package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
)

type poolsCommand struct {
	List     poolsList     `cmd:"" default:"1" help:"List the pools, their shares and the users' limits."`
	Set      poolsSet      `cmd:"" help:"Create a pool, or change the settings that are given."`
	Remove   poolsRemove   `cmd:"" help:"Forget a pool's settings. Its jobs go on, with the defaults."`
	User     poolsUser     `cmd:"" help:"Limit the jobs that a user runs at once."`
	Locality poolsLocality `cmd:"" help:"Set how much a task waits for the worker that has its split."`
}

func (*poolsCommand) Help() string {
	return "A job joins a pool with --pool. Workers obey a change within a second or two.\n\n" + examples(
		"whorl pools", "whorl pools set nightly --weight 3 --policy refine", "whorl pools set urgent --capacity 25", "whorl pools user ada --max-jobs 2")
}

// configure changes the fleet's pools and rates, unless the result makes no sense. A nil change only reads them.
func (a *app) configure(change func(*policy.Config) error) (*ledger.Ledger, *policy.Config, error) {
	db, err := a.open()
	if err != nil {
		return nil, nil, err
	}
	for {
		row, err := fleet.Setting(a.ctx, db, sched.ConfigSetting)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, nil, err
		}
		config, err := policy.ParseConfig(row.Value)
		if err != nil || change == nil {
			return db, config, err
		}
		if err := cmp.Or(change(config), config.Check()); err != nil {
			return nil, nil, submit.Usagef("%w; nothing was changed", err)
		}
		data, err := json.Marshal(config)
		if err == nil {
			err = fleet.PutSetting(a.ctx, db, sched.ConfigSetting, data, storage.Condition{Absent: row.ETag == "", ETag: row.ETag})
		}
		if !errors.Is(err, storage.ErrConflict) {
			return db, config, err
		}
	}
}

// showPools makes a change, which may be nil, and lists the pools.
func (a *app) showPools(change func(*policy.Config) error) error {
	db, config, err := a.configure(change)
	if err != nil {
		return err
	}
	view, err := fleet.Read(a.ctx, db)
	if err != nil {
		return err
	}
	pools := sched.NewDivision(view, config).Pools
	t := newTable("POOL", "POLICY", "WEIGHT", "MIN SHARE", "CAPACITY", "MAX JOBS", "USER SHARE", "PREEMPTS", "JOBS", "WAITING", "SLOTS", "FAIR SHARE")
	for _, p := range pools {
		patience, _ := p.Patience()
		t.row(p.Name, string(p.Policy), numberText(p.Weight), ifSet(p.MinShare, "%d"), ifSet(p.Capacity, "%g%%"), ifSet(p.MaxJobs, "%d"),
			ifSet(p.UserShare, "%g%%"), ifSet(patience, "after %s"),
			strconv.Itoa(p.Jobs), strconv.Itoa(p.Waiting), numberText(p.Running), fmt.Sprintf("%.1f", p.Fair))
	}
	users := newTable("USER", "MAX JOBS")
	for _, user := range slices.Sorted(maps.Keys(config.Users)) {
		users.row(user, ifSet(config.Users[user], "%d"))
	}
	return a.show(map[string]any{"pools": pools, "users": config.Users, "locality": config.Locality}, t, users)
}

func numberText(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func ifSet[T comparable](value T, format string) string {
	if value == *new(T) {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

// assign sets a setting if its flag was given.
func assign[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}

type poolsList struct{}

func (*poolsList) Run(a *app) error { return a.showPools(nil) }

type poolsSet struct {
	Name         string       `arg:"" help:"The pool's name. Jobs without --pool are in the one named default."`
	Weight       *float64     `placeholder:"W" help:"The pool's share of the slots, relative to other pools. The default is 1."`
	MinShare     *int         `placeholder:"N" help:"Slots that the pool gets whenever it has work for them."`
	Capacity     *percent     `placeholder:"PERCENT" help:"As --min-share, but as a part of all slots. Other pools use what it leaves idle."`
	MaxJobs      *int         `placeholder:"N" help:"Jobs that run at once; the rest wait in turn. 0 is no limit."`
	Policy       *policy.Name `placeholder:"P" help:"How the pool's jobs share it: fair (the default), fifo, or refine, which ends jobs soonest on average. Other orders are maxtotal, maxsrpt, pairwise, dwsp, twsp, wwsp and mbsp."`
	UserShare    *percent     `placeholder:"PERCENT" help:"Divide the pool evenly among its users, into parts no smaller than this."`
	PreemptAfter *duration    `placeholder:"DURATION" help:"Stop other pools' newest tasks once this pool has had less than its promised slots for so long. The default is 15s, and 0 means never."`
}

func (c *poolsSet) Run(a *app) error {
	return a.showPools(func(config *policy.Config) error {
		p := config.Pool(c.Name)
		assign(&p.Weight, c.Weight)
		assign(&p.MinShare, c.MinShare)
		assign(&p.Capacity, (*float64)(c.Capacity))
		assign(&p.MaxJobs, c.MaxJobs)
		assign(&p.Policy, c.Policy)
		assign(&p.UserShare, (*float64)(c.UserShare))
		if c.PreemptAfter != nil {
			p.PreemptAfter = time.Duration(*c.PreemptAfter).Seconds()
		}
		config.Pools[c.Name] = p
		return nil
	})
}

type poolsRemove struct {
	Name string `arg:"" help:"The pool's name."`
}

func (c *poolsRemove) Run(a *app) error {
	return a.showPools(func(config *policy.Config) error {
		if _, set := config.Pools[c.Name]; !set {
			return advise(fmt.Errorf("no pool %q has been set", c.Name), "'%s' lists the pools.", a.line("pools"))
		}
		delete(config.Pools, c.Name)
		return nil
	})
}

type poolsUser struct {
	Name    string `arg:"" help:"The login name under which the user submits, or '*' for each user who has no limit by name."`
	MaxJobs int    `required:"" placeholder:"N" help:"Jobs that run at once; the rest wait in turn. 0 removes the limit."`
}

func (c *poolsUser) Run(a *app) error {
	return a.showPools(func(config *policy.Config) error {
		if config.Users[c.Name] = c.MaxJobs; c.MaxJobs == 0 {
			delete(config.Users, c.Name)
		}
		return nil
	})
}

type poolsLocality struct {
	Percent percent `arg:"" help:"The part of the tasks that should run where their split is cached; at first 98. At 0 any free slot takes any task."`
}

func (c *poolsLocality) Run(a *app) error {
	return a.showPools(func(config *policy.Config) error {
		config.Locality = float64(c.Percent)
		return nil
	})
}
