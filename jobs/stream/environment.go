package stream

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/child"
)

const (
	mapper   = "mapper"
	combiner = "combiner"
	reducer  = "reducer"
)

// run runs one of the task's commands, in a working folder and an environment of its own.
func (j job) run(t *whorl.Task, role, text string, input iter.Seq[string], drain func(io.Reader) error) error {
	dir, err := t.TempDir()
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, role)
	env, err := child.Prepare(t, dir, j.File)
	if err != nil {
		return err
	}
	env = slices.Concat(env, j.env, hadoopVariables(t, role), j.Env)
	return command{role: role, text: text, dir: dir, env: env, reporter: t}.run(t.Context(), input, drain)
}

// hadoopVariables returns what Hadoop tells a task about itself, under its present names and its old ones.
func hadoopVariables(t *whorl.Task, role string) []string {
	var env []string
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+value)
		}
	}
	kind := "m"
	if role == reducer {
		kind = "r"
		set(strconv.Itoa(t.Tasks()), "mapreduce_job_reduces", "mapred_reduce_tasks")
	} else {
		set(strconv.Itoa(t.Tasks()), "mapreduce_job_maps", "mapred_map_tasks")
	}
	task := fmt.Sprintf("%s_%s_%06d", t.JobID(), kind, t.Index())
	set(t.JobID(), "mapreduce_job_id", "mapred_job_id")
	set("task_"+task, "mapreduce_task_id", "mapred_tip_id")
	set(fmt.Sprintf("attempt_%s_%d", task, rand.Uint32()), "mapreduce_task_attempt_id", "mapred_task_id") //nolint:gosec // tells attempts apart
	set(strconv.Itoa(t.Index()), "mapreduce_task_partition", "mapred_task_partition")
	set(strconv.FormatBool(role != reducer), "mapreduce_task_ismap", "mapred_task_is_map")
	if role == mapper {
		start, length := t.InputRange()
		set(t.InputFile(), "mapreduce_map_input_file", "map_input_file")
		set(strconv.FormatInt(start, 10), "mapreduce_map_input_start", "map_input_start")
		set(strconv.FormatInt(length, 10), "mapreduce_map_input_length", "map_input_length")
	}
	return env
}
