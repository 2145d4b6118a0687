package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/internal/ui"
)

// leastToken is the shortest token that a user may choose.
const leastToken = 16

type uiCommand struct {
	Listen    string   `default:"127.0.0.1:8480" placeholder:"HOST:PORT" help:"Where to serve."`
	Token     string   `env:"WHORL_UI_TOKEN" placeholder:"TEXT" help:"The token that requests must carry. By default one is made up, and the printed link holds it."`
	AllowHost []string `placeholder:"NAME" help:"Another name by which browsers or a proxy address the dashboard."`
}

func (*uiCommand) Help() string {
	return "The dashboard only reads the store, so it shows past jobs as well as live ones. " +
		"It also serves Prometheus metrics at /metrics, and a health check at /healthz.\n\n" + examples(
		"whorl ui",
		"whorl ui --listen 0.0.0.0:8480 --allow-host whorl.example.com")
}

func (c *uiCommand) Validate() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return errors.New("--listen must be HOST:PORT, such as 127.0.0.1:8480")
	}
	if c.Token != "" && len(c.Token) < leastToken {
		return fmt.Errorf("the token in --token or WHORL_UI_TOKEN needs at least %d characters; without either, one is made up", leastToken)
	}
	return nil
}

func (c *uiCommand) Run(a *app) error {
	db, err := a.open()
	if err != nil {
		return err
	}
	server, err := ui.Listen(ui.Config{Store: db.Store, Listen: c.Listen, Token: c.Token, Hosts: c.AllowHost, Example: firstCommand(a)})
	if err != nil {
		return err
	}
	if a.JSON {
		err = a.printJSON(map[string]string{"url": server.URL})
	} else {
		_, err = fmt.Fprintln(a.stdout, server.URL)
	}
	if err != nil {
		return err
	}
	a.console.sayf("Showing %s at that address. Ctrl-C stops.", db.Store.Name)
	return server.Serve(a.ctx)
}

// firstCommand returns a command to try on a store that has no job yet.
func firstCommand(a *app) string {
	if slices.ContainsFunc(a.jobs, func(job *submit.Definition) bool { return job.Name == "wordcount" }) {
		return "echo to be or not to be | " + a.line("wordcount", "-")
	}
	return a.program + " --help"
}
