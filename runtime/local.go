package runtime

import "io"

// Local returns the value that the job's tasks on this worker share under a name, which is
// what fresh returns the first time. It is closed when the job leaves the worker.
func (t *Task) Local(name string, fresh func() io.Closer) any {
	value, _ := t.stage.locals.LoadOrStore(name, fresh())
	return value
}

func (r *Runner) closeLocals() {
	for _, value := range r.locals.Range {
		_ = value.(io.Closer).Close() // no task is left to tell
	}
}
