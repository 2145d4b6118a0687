// Package doctor owns the diagnosis of a store and a machine: whether a worker
// could work there, and what to mend if not.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/worker"
)

// State is the outcome of a check. Only Failed keeps workers from working.
type State string

// The states. A check is skipped when one that it rests on has failed.
const (
	OK      State = "ok"
	Warning State = "warning"
	Failed  State = "failed"
	Skipped State = "skipped"
)

// Check is one finding. It holds no secret.
type Check struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Fix says how to mend a failure or a warning.
	Fix string `json:"fix,omitempty"`
	// Seconds is a latency, or how far this machine's clock is ahead of the store's.
	Seconds float64 `json:"seconds,omitempty"`
}

// Options say what to examine.
type Options struct {
	// Storage is as --storage, and Scratch as --scratch.
	Storage, Scratch string
	// Timeout bounds each request.
	Timeout time.Duration
	Connect []connect.Option
}

// lowDisk is the free space below which a shuffle of ordinary size may not fit.
const lowDisk = 1 << 30

// Examine makes all checks. It removes what it writes, and touches no job.
func Examine(ctx context.Context, o Options) []Check {
	checks := append(examineStore(ctx, o), examineScratch(o.Scratch))
	for i := range checks {
		checks[i].Detail = storage.Redact(checks[i].Detail)
	}
	return checks
}

func examineStore(ctx context.Context, o Options) []Check {
	access := accessOf(o.Storage)
	store, err := connect.Open(ctx, o.Storage, append(o.Connect, connect.Unchecked())...)
	if err != nil {
		return []Check{{Name: "storage", State: Failed, Detail: err.Error(), Fix: access.openFix(err)}}
	}
	defer store.Close()
	services := make([]*service, 3)
	var all sync.WaitGroup
	for i, examine := range []func(*service){examineBlobs, examineTables, examineQueues} {
		services[i] = &service{ctx: ctx, store: store, access: access, timeout: o.Timeout}
		all.Go(func() { examine(services[i]) })
	}
	all.Wait()
	opened := []Check{{Name: "storage", State: OK, Detail: store.Name + ", " + string(access)}}
	return slices.Concat(opened, services[0].checks, services[1].checks, services[2].checks, []Check{services[1].clock()}, services[0].settings())
}

func examineScratch(parent string) Check {
	check := Check{Name: "scratch disk", State: OK}
	dir, remove, err := worker.NewScratch(parent)
	var free uint64
	if err == nil {
		defer remove()
		if err = os.WriteFile(filepath.Join(dir, "probe"), make([]byte, 1<<20), 0o600); err == nil {
			free, err = freeSpace(dir)
		}
	}
	check.Detail = fmt.Sprintf("%s free in %s", humanize.IBytes(free), filepath.Dir(dir))
	switch {
	case err != nil:
		check.State, check.Detail, check.Fix = Failed, err.Error(), "Give workers a folder that they can write to, with --scratch."
	case free < lowDisk:
		check.State, check.Fix = Warning, "Give workers a larger disk with --scratch: shuffles spill to it, and splits are cached on it."
	}
	return check
}

// access is how a store lets us in.
type access string

const (
	byFolder   access = "embedded"
	byDatabase access = "PostgreSQL"
	byKey      access = "with an account key"
	bySAS      access = "with a SAS"
	byIdentity access = "signed in with Entra ID"
)

func accessOf(spec string) access {
	switch text := strings.ToLower(spec); {
	case connect.IsFolder(spec):
		return byFolder
	case connect.IsDatabase(spec):
		return byDatabase
	case strings.Contains(text, "accountkey"), strings.Contains(text, "usedevelopmentstorage"):
		return byKey
	case strings.Contains(text, "sig="):
		return bySAS
	}
	return byIdentity
}

const folderFix = "Name a folder with --storage that you can write to, on a local disk that has room."

func (a access) openFix(err error) string {
	switch {
	case a == byFolder:
		return folderFix
	case a == byDatabase && strings.Contains(err.Error(), "blobs"):
		return "Every machine must reach the place of --blobs: a folder mounted at one path, or a bucket by the AWS_* variables."
	case a == byDatabase && errors.Is(err, storage.ErrDenied):
		return "Check the user and password, in ~/.pgpass or PGPASSWORD, and that pg_hba.conf on the server admits that user."
	case a == byDatabase:
		return "Check that psql connects with the same URL from here. If not, see listen_addresses and pg_hba.conf on the server."
	case errors.Is(err, storage.ErrDenied):
		return "Run 'az login', or give this machine a managed identity (with several, name one in AZURE_CLIENT_ID)."
	}
	return "Give --storage or WHORL_STORAGE a folder, postgres://USER@HOST/DB, https://ACCOUNT.blob.core.windows.net, or a whole connection string in quotes."
}

// fix says how to mend the failure of a request to a service: blob, table or queue.
func (a access) fix(kind, account string, err error) string {
	has := func(code string) bool { return strings.Contains(err.Error(), code) }
	switch denied := errors.Is(err, storage.ErrDenied); {
	case a == byFolder:
		return folderFix
	case a == byDatabase && denied:
		return "Connect as the user who owns the schema whorl, or: GRANT USAGE ON SCHEMA whorl TO NAME; GRANT ALL ON ALL TABLES IN SCHEMA whorl TO NAME."
	case a == byDatabase:
		return "Look in the PostgreSQL server's log, and check that its disk has room."
	case !denied && strings.HasPrefix(account, "http://"):
		return "Start Azurite with all three services, and check the connection string's endpoints and ports."
	case !denied:
		return "Check the account's name, that it is a general-purpose account (others have no tables or queues), and this machine's DNS, proxy and outbound port 443."
	case has("KeyBasedAuthenticationNotPermitted"):
		return "The account has shared keys turned off: name it by its URL alone, and sign in with 'az login' or a managed identity."
	case a == bySAS:
		return "Make an account SAS that has not expired, with --services bqt --resource-types sco --permissions rwdlacup, and check the account's firewall."
	case a == byKey:
		return "Copy the connection string again ('az storage account show-connection-string -n ACCOUNT'), and check the account's firewall and this machine's clock."
	case has("AuthorizationFailure"):
		return "Let this machine's network through the account's firewall ('az storage account network-rule add')."
	case has("AuthorizationPermissionMismatch"):
		return fmt.Sprintf(`Assign the role, which may take 10 minutes to act: az role assignment create --role "Storage %s Data Contributor" --assignee IDENTITY --scope ACCOUNT_RESOURCE_ID`,
			strings.ToUpper(kind[:1])+kind[1:])
	}
	return "Sign in to the account's tenant ('az login --tenant TENANT'), and check this machine's clock."
}
