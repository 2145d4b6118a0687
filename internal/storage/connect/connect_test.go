package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/azure"
	"github.com/whorl-mr/whorl/internal/testenv"
)

var key = "/" + strings.Repeat("s3cr3", 17) + "=="

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func over(f roundTripper) Option { return WithAzure(azure.Options{Transport: f}) }

func TestFolders(t *testing.T) {
	home, state, work := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_STATE_HOME", state)
	t.Chdir(work)
	for spec, want := range map[string]string{"": state + "/whorl", "~/s": home + "/s", "a/b": work + "/a/b", "./day=1": work + "/day=1"} {
		s, err := Open(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Close(); err != nil || !s.Local || s.Name != filepath.FromSlash(want) {
			t.Errorf("%q opened %s, %v", spec, s.Name, err)
		}
	}
}

func TestTyposAreNotFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, spec := range []string{
		"UseDevelopmentStorage", "UseDevelopmentStorge=true", "UseDevelopmentStorage true", "DefaultEndpointsProtocol=https",
		"AccountName=a;AcountKey=" + key, "AccountName:a AccountKey:" + key, key, "acct.blob.core.windows.net",
		"https:/acct.blob.core.windows.net", "https//acct", "az://container", "s3://bucket", "127.0.0.1:10000", " ", "$WHORL_STORAGE",
	} {
		if IsFolder(spec) {
			t.Errorf("%q is taken for a folder", spec)
		} else if _, err := Open(t.Context(), spec, over(nil)); err == nil || strings.Contains(err.Error(), "s3cr3") {
			t.Errorf("%q gave %v", spec, err)
		}
	}
	if made, _ := os.ReadDir("."); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestUnreachable(t *testing.T) {
	for want, wire := range map[string]roundTripper{
		"connection refused": func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") },
		"no answer": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, openErr := Open(t.Context(), "UseDevelopmentStorage=true", over(wire))
			address, _ := ParseAddress("http://127.0.0.1:10000/acct/data?sig=s3cr3")
			_, blobsErr := address.Open(t.Context(), nil, over(wire))
			for _, err := range []error{openErr, blobsErr} {
				if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "127.0.0.1:10000") || strings.Contains(text, "s3cr3") {
					t.Errorf("got %v, want %q", err, want)
				}
			}
			if took := time.Since(start); took > 2*tryFor {
				t.Errorf("the two failures took %v", took)
			}
		})
	}
}

func TestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(40 * time.Second)
		wire := over(func(r *http.Request) (*http.Response, error) {
			if time.Now().Before(back) {
				return nil, errors.New("connection refused")
			}
			w := httptest.NewRecorder()
			w.Header().Set("x-ms-error-code", "ContainerNotFound")
			w.WriteHeader(http.StatusNotFound)
			resp := w.Result()
			resp.Request = r
			return resp, nil
		})
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if _, err := Open(brief, "UseDevelopmentStorage=true", wire, Wait()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("until the context ended: %v", err)
		}
		if _, err := Open(t.Context(), "UseDevelopmentStorage=true", wire, Wait()); err != nil {
			t.Error(err)
		}
	})
}

func TestWrongAccount(t *testing.T) {
	server, err := testenv.StartAzurite()
	testenv.Require(t, err)
	defer server.Stop()
	s, err := Open(t.Context(), server.ConnectionString)
	if err != nil || s.Local || s.Name != server.Blob || s.Close() != nil {
		t.Fatalf("opened %+v, %v", s, err)
	}
	if _, err := Open(t.Context(), strings.Replace(server.ConnectionString, server.Key, key, 1), Wait()); !errors.Is(err, storage.ErrDenied) {
		t.Errorf("a wrong key gave %v", err)
	}
	_, err = Open(t.Context(), strings.ReplaceAll(server.ConnectionString, server.Account, "nobody"), Wait())
	if !strings.Contains(fmt.Sprint(err), "account's name") {
		t.Errorf("a wrong name gave %v", err)
	}
}
