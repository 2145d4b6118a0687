package runtime

import "github.com/whorl-mr/whorl/cache"

// heldPrefix starts the cache's names for what only this job uses.
func (r *Runner) heldPrefix() string { return r.Scratch + "\x00" }

// Held returns the worker's cache, and the key under which the job's tasks may
// keep a value in it. The value is dropped when the worker leaves the job.
func (t *Task) Held(name string, index int) (*cache.Cache, cache.Key) {
	return t.stage.Cache, cache.Key{Data: t.stage.heldPrefix() + name, Split: index}
}
