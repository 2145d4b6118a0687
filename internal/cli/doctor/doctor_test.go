package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/azure"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func examine(t *testing.T, o Options) map[string]Check {
	t.Helper()
	if o.Timeout == 0 {
		o.Timeout = time.Minute
	}
	checks := map[string]Check{}
	for _, check := range Examine(t.Context(), o) {
		if checks[check.Name] = check; (check.Fix != "") != (check.State == Failed || check.State == Warning) {
			t.Errorf("state and fix do not agree: %+v", check)
		}
	}
	return checks
}

// wantFailed checks which checks have failed, and that each one's fix says something.
func wantFailed(t *testing.T, checks map[string]Check, fix string, names ...string) {
	t.Helper()
	for _, name := range names {
		if check := checks[name]; check.State != Failed || !strings.Contains(check.Fix, fix) {
			t.Errorf("%s: want a failure with %q, got %+v", name, fix, check)
		}
	}
	for name, check := range checks {
		if check.State == Failed && !slices.Contains(names, name) {
			t.Errorf("unexpected: %+v", check)
		}
	}
}

func each(check string) []string {
	return []string{"blob " + check, "table " + check, "queue " + check}
}

func wantHealthy(t *testing.T, spec string) {
	t.Helper()
	checks := examine(t, Options{Storage: spec})
	wantFailed(t, checks, "")
	for _, name := range slices.Concat(each("create and write"), each("read"), each("update"), each("delete"), []string{"clock"}) {
		if checks[name].State != OK {
			t.Errorf("%s: %+v", name, checks[name])
		}
	}
	store, err := connect.Open(t.Context(), spec)
	testenv.Require(t, err)
	defer store.Close()
	if left, err := store.Blobs.List(t.Context(), storage.Container+"/"); err != nil || len(left) > 0 {
		t.Errorf("left %v: %v", left, err)
	}
}

func TestEmbedded(t *testing.T) {
	wantHealthy(t, t.TempDir())
	file := filepath.Join(t.TempDir(), "file")
	testenv.Require(t, os.WriteFile(file, nil, 0o600))
	wantFailed(t, examine(t, Options{Storage: file}), "--storage", "storage")
	wantFailed(t, examine(t, Options{Storage: t.TempDir(), Scratch: file}), "--scratch", "scratch disk")
	wantFailed(t, examine(t, Options{Storage: "AccountName=;;AccountKey=x"}), "connection string", "storage")
}

func TestWhatADriverFindsIsReported(t *testing.T) {
	store := &storage.Store{Inspect: func(context.Context) []storage.Finding {
		return []storage.Finding{{Name: "soft delete", Fix: "turn it off"}, {Name: "file system", Fix: "move", Fatal: true}}
	}}
	checks := (&service{ctx: t.Context(), store: store}).settings()
	if len(checks) != 2 || checks[0].State != Warning || checks[1].State != Failed || checks[1].Fix != "move" {
		t.Errorf("%+v", checks)
	}
}

func TestAzurite(t *testing.T) {
	server, err := testenv.StartAzurite()
	testenv.Require(t, err)
	defer server.Stop()
	wantHealthy(t, server.ConnectionString)
	tables, err := aztables.NewServiceClientFromConnectionString(server.ConnectionString, nil)
	testenv.Require(t, err)
	if page, err := tables.NewListTablesPager(nil).NextPage(t.Context()); err != nil || len(page.Tables) > 0 {
		t.Errorf("left %d tables: %v", len(page.Tables), err)
	}
	older := &azqueue.ClientOptions{ClientOptions: azcore.ClientOptions{PerCallPolicies: []policy.Policy{olderVersion{}}}}
	queues, err := azqueue.NewServiceClientFromConnectionString(server.ConnectionString, older)
	testenv.Require(t, err)
	if page, err := queues.NewListQueuesPager(nil).NextPage(t.Context()); err != nil || len(page.Queues) > 0 {
		t.Errorf("left %d queues: %v", len(page.Queues), err)
	}

	wrongKey := strings.Replace(server.ConnectionString, server.Key, strings.Repeat("A", 86)+"==", 1)
	wantFailed(t, examine(t, Options{Storage: wrongKey}), "Copy the connection string", each("access")...)
	wantFailed(t, examine(t, Options{Storage: server.WithSAS(server.SAS("rl"))}), "rwdlacup", each("create and write")...)
	wantFailed(t, examine(t, Options{Storage: server.WithSAS(server.SAS("rwlacup"))}), "rwdlacup", "blob delete", "table delete")

	server.Stop()
	checks := examine(t, Options{Storage: server.ConnectionString})
	if wantFailed(t, checks, "Start Azurite", each("endpoint")...); checks["table delete"].State != Skipped {
		t.Errorf("after a failure: %+v", checks["table delete"])
	}
}

// olderVersion asks for a version of the protocol that Azurite accepts.
type olderVersion struct{}

func (olderVersion) Do(req *policy.Request) (*http.Response, error) {
	req.Raw().Header["x-ms-version"] = []string{"2025-11-05"}
	return req.Next()
}

type credential struct{ err error }

func (c credential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, c.err
}

// handled answers requests in this process, so that none leaves it.
type handled http.HandlerFunc

func (h handled) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, r.Context().Err()
}

func account(c credential, handler handled) Options {
	return Options{Storage: "https://mock.blob.core.windows.net", Connect: []connect.Option{connect.WithAzure(azure.Options{Credential: c, Transport: handler})}}
}

func refusing(code string) handled {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("x-ms-error-code", code)
		w.WriteHeader(http.StatusForbidden)
	}
}

func TestAnIdentitysFailures(t *testing.T) {
	checks := examine(t, account(credential{}, refusing("AuthorizationPermissionMismatch")))
	wantFailed(t, checks, "az role assignment create", each("access")...)
	for _, kind := range []string{"Blob", "Table", "Queue"} {
		if fix := checks[strings.ToLower(kind)+" access"].Fix; !strings.Contains(fix, fmt.Sprintf("Storage %s Data Contributor", kind)) {
			t.Errorf("%s: %s", kind, fix)
		}
	}
	wantFailed(t, examine(t, account(credential{}, refusing("AuthorizationFailure"))), "firewall", each("access")...)
	wantFailed(t, examine(t, account(credential{errors.New("nobody is signed in")}, refusing(""))), "az login", "storage")
}

func TestASilentAccountGetsOneRequestPerService(t *testing.T) {
	var mu sync.Mutex
	requests := 0
	o := account(credential{}, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		requests++
		mu.Unlock()
		<-r.Context().Done()
	})
	o.Timeout = 50 * time.Millisecond
	if wantFailed(t, examine(t, o), "DNS", each("endpoint")...); requests > 3 {
		t.Errorf("%d requests", requests)
	}
}

func TestAWrongClockIsAWarning(t *testing.T) {
	if check := (&service{timed: true, ahead: -time.Minute}).clock(); check.State != Warning || check.Seconds != -60 {
		t.Errorf("%+v", check)
	}
}
