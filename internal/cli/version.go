package cli

import (
	"fmt"
	goruntime "runtime"
	"runtime/debug"

	"github.com/whorl-mr/whorl/internal/submit"
)

type versionCommand struct{}

// version returns the version of Whorl that this program was built with.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == submit.Module && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

func (*versionCommand) Run(a *app) (err error) {
	platform, codes := goruntime.GOOS+"/"+goruntime.GOARCH, map[string]string{}
	t := newTable("JOB", "CODE")
	for _, job := range a.jobs {
		if codes[job.Name], err = job.Code(); err != nil {
			return err
		}
		t.row(job.Name, codes[job.Name])
	}
	if a.JSON {
		return a.printJSON(map[string]any{"version": version(), "go": goruntime.Version(), "platform": platform, "codes": codes})
	}
	if _, err := fmt.Fprintf(a.stdout, "whorl %s, %s, %s\n", version(), goruntime.Version(), platform); err != nil {
		return err
	}
	return a.printTables(t)
}
