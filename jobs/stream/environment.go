package stream

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

const (
	mapper   = "mapper"
	combiner = "combiner"
	reducer  = "reducer"
)

// command prepares a working folder and an environment for one of the task's commands.
func (f flags) command(t *whorl.Task, role, text string) (command, error) {
	dir, err := t.TempDir()
	if err != nil {
		return command{}, err
	}
	dir = filepath.Join(dir, role)
	temp := filepath.Join(dir, ".tmp")
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return command{}, err
	}
	for _, file := range f.File {
		path, err := file.Path(t)
		if err != nil {
			return command{}, err
		}
		if err := os.Link(path, filepath.Join(dir, filepath.Base(path))); err != nil && !errors.Is(err, fs.ErrExist) {
			return command{}, err
		}
	}
	// As in Hadoop, a file in the working folder can be run by its bare name.
	local := []string{"PWD=" + dir, "TMPDIR=" + temp, "PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")}
	env := slices.Concat(slices.DeleteFunc(os.Environ(), isCredential), local, hadoopVariables(t, role), f.Env)
	return command{role: role, text: text, dir: dir, env: env, reporter: t}, nil
}

// isCredential reports whether a NAME=VALUE could give access to storage: by
// its name, or because it holds a connection string or a signed address.
func isCredential(variable string) bool {
	name, value, _ := strings.Cut(strings.ToUpper(variable), "=")
	for _, prefix := range []string{
		"WHORL_", "AZURE", "AZURITE_", "AZCOPY_", "AZ_BATCH_AUTH", "ARM_", "IDENTITY_", "IMDS_", "MSI_", "ACTIONS_ID_TOKEN_",
		"AWS_ACCESS_KEY", "AWS_SECRET", "AWS_SESSION_TOKEN", "AWS_CONTAINER_", "AWS_WEB_IDENTITY", "PGPASS", "PGSERVICE", "PGSSL",
	} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.Contains(value, "ACCOUNTKEY=") || strings.Contains(value, "SHAREDACCESSSIGNATURE=") ||
		strings.Contains(value, "SV=") && strings.Contains(value, "SIG=") || strings.HasPrefix(value, "POSTGRES") && strings.Contains(value, "@")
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
