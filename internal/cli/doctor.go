package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/cli/doctor"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

type doctorCommand struct {
	Scratch string   `env:"WHORL_SCRATCH" placeholder:"FOLDER" help:"The workers' scratch folder. By default, the temporary directory."`
	Timeout duration `default:"4s" help:"How long to wait for each request."`
}

func (*doctorCommand) Help() string {
	return "Run it as a worker would run: on that machine, as that user. It removes what it writes, touches no job, " +
		"and exits with 1 if a check fails.\n\n" + examples("whorl doctor", "whorl doctor --storage https://ACCOUNT.blob.core.windows.net --json")
}

func (c *doctorCommand) Validate() error {
	if c.Timeout == 0 {
		return errors.New("--timeout must be more than 0")
	}
	return nil
}

func (c *doctorCommand) Run(a *app) error {
	if err := a.checkBlobs(); err != nil {
		return err
	}
	checks := doctor.Examine(a.ctx, doctor.Options{
		Storage: a.Storage, Scratch: c.Scratch, Timeout: time.Duration(c.Timeout), Connect: []connect.Option{connect.WithBlobs(a.Blobs)},
	})
	if a.ctx.Err() != nil {
		return errInterrupted
	}
	t, failed := newTable("CHECK", "STATE", "DETAIL"), 0
	fixes := []string{"To mend:"}
	for _, check := range checks {
		if check.State != doctor.Skipped {
			t.row(check.Name, string(check.State), check.Detail)
		}
		if check.State == doctor.Failed {
			failed++
		}
		if fix := "- " + check.Fix; check.Fix != "" && !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	if len(fixes) == 1 {
		fixes = nil
	}
	err := a.show(map[string]any{"ok": failed == 0, "checks": checks}, t, paragraph(fixes...))
	if failed > 0 {
		return fmt.Errorf("%s failed", count(failed, "check"))
	}
	return err
}
