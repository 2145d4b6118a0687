package azure

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

var part = storage.Partition{Table: "test", Key: "p"}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mock(t *testing.T, handler http.HandlerFunc) *storage.Store {
	return open(t, fmt.Sprintf("BlobEndpoint=%[1]s;QueueEndpoint=%[1]s;TableEndpoint=%[1]s;SharedAccessSignature=sig=%s", serve(t, handler), secret), Options{})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// diverted sends every request to a mock, whatever its host.
func diverted(t *testing.T, handler http.HandlerFunc) http.RoundTripper {
	host := strings.TrimPrefix(serve(t, handler), "http://")
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.URL.Scheme, r.URL.Host = "http", host
		return new(http.Transport).RoundTrip(r)
	})
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("x-ms-error-code", code)
	w.WriteHeader(status)
}

func TestEmptyPages(t *testing.T) {
	s := mock(t, func(w http.ResponseWriter, r *http.Request) {
		page := len(r.FormValue("marker") + r.FormValue("NextRowKey"))
		next := []string{"x", "xx", "xxx", ""}[page]
		if r.FormValue("comp") == "list" {
			items := []string{"", "<Blob><Name>d/b</Name></Blob><Blob><Name>d/dir</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>",
				"", "<Blob><Name>d/a</Name></Blob><Blob><Name>d/marker/</Name></Blob>"}
			fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", items[page], next)
			return
		}
		w.Header().Set("x-ms-continuation-NextPartitionKey", next)
		w.Header().Set("x-ms-continuation-NextRowKey", next)
		row := fmt.Sprintf(`{"RowKey":"%d","Format":1,"Timestamp":"2026-01-01T00:00:00.1234567Z"}`, page)
		fmt.Fprintf(w, `{"value":[%s]}`, strings.Repeat(row, page%2))
	})
	var meter storage.Meter
	ctx := storage.WithMeter(t.Context(), &meter)
	s = storagetest.Retrying(s)
	if list, err := s.Blobs.List(ctx, "c/d/"); err != nil || len(list) != 2 || list[0].Name != "c/d/a" || list[1].Name != "c/d/b" {
		t.Errorf("listed %v, %v", list, err)
	}
	if rows, err := s.Tables.Query(ctx, part, "", ""); err != nil || len(rows) != 2 || rows[1].Key != "3" {
		t.Errorf("found %v, %v", rows, err)
	}
	if used := meter.Take(); used.Blob != 4 || used.Table != 4 {
		t.Errorf("counted %+v", used)
	}
}

func TestFailuresAreOneTryAndKeepSecrets(t *testing.T) {
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  error
	}{
		"busy": {func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, "ServerBusy") }, storage.ErrTransient},
		"cut":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, storage.ErrTransient},
		"denied": {func(w http.ResponseWriter, r *http.Request) {
			refuse(w, 403, "AuthenticationFailed")
			fmt.Fprint(w, r.FormValue("sig"))
		}, storage.ErrDenied},
	} {
		var requests atomic.Int64
		s := mock(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			c.reply(w, r)
		})
		_, blobErr := s.Blobs.Put(t.Context(), "c/x", storage.PutOptions{}, storage.Bytes([]byte("x")))
		_, rowErr := s.Tables.Put(t.Context(), part, "k", nil, storage.Condition{})
		for _, err := range []error{blobErr, rowErr, s.Queues.Send(t.Context(), "q", nil)} {
			if !errors.Is(err, c.want) || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if requests.Load() != 3 {
			t.Errorf("%s: %d requests", name, requests.Load())
		}
	}
}

func TestStall(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	for _, path := range []string{"/headers", "/body"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+path, nil)
		ok(t, err)
		resp, err := wire.Transport{Pool: wire.NewPool(), Stall: 50 * time.Millisecond}.Do(req)
		if err == nil {
			_, err = io.ReadAll(resp.Body)
			_ = resp.Body.Close()
		}
		if !errors.Is(err, storage.ErrTransient) || !strings.Contains(err.Error(), "no answer") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestOddReplies(t *testing.T) {
	var packed bytes.Buffer
	ok(t, gzip.NewWriter(&packed).Close())
	var deleted atomic.Int64
	s := mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet:
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packed.Bytes())
		case http.MethodPost:
			w.WriteHeader(http.StatusAccepted) // a batch's reply, with no body
		default:
			deleted.Add(1)
			w.WriteHeader(http.StatusNoContent)
		}
	})
	if data, err := storage.ReadAll(t.Context(), s.Blobs, "c/x.gz"); err != nil || !bytes.Equal(data, packed.Bytes()) {
		t.Errorf("a gzip-encoded blob read as %q, %v", data, err)
	}
	if err := s.Tables.Delete(t.Context(), part, "a", "b"); err != nil || deleted.Load() != 2 {
		t.Errorf("%d rows deleted, %v", deleted.Load(), err)
	}
}

type tokens struct {
	issued atomic.Int64
	err    error
}

func (c *tokens) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.issued.Add(1)
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, c.err
}

func TestSignIn(t *testing.T) {
	wire := diverted(t, func(w http.ResponseWriter, r *http.Request) {
		signed := r.Header.Get("Authorization") == "Bearer token"
		switch public := strings.HasPrefix(r.URL.Path, "/public/"); {
		case signed && (public || !strings.HasSuffix(r.Host, ".core.windows.net")):
			t.Errorf("a token went to %s%s", r.Host, r.URL.Path)
		case signed || public:
			refuse(w, 404, "BlobNotFound")
		default:
			refuse(w, 409, "PublicAccessNotPermitted")
		}
	})
	source := &tokens{}
	s := open(t, "https://acct.blob.core.windows.net", Options{source, wire})
	_, blobErr := s.Blobs.Stat(t.Context(), "c/x")
	_, rowErr := s.Tables.Get(t.Context(), part, "k")
	_, queueErr := s.Queues.Length(t.Context(), "q")
	if !errors.Is(blobErr, storage.ErrNotFound) || !errors.Is(rowErr, storage.ErrNotFound) || queueErr != nil || source.issued.Load() != 1 {
		t.Errorf("%v, %v, %v, with %d tokens", blobErr, rowErr, queueErr, source.issued.Load())
	}
	if _, err := Open(t.Context(), "https://acct.blob.core.windows.net", Options{&tokens{err: io.EOF}, wire}); !errors.Is(err, storage.ErrDenied) {
		t.Errorf("with no token: %v", err)
	}
	for text, want := range map[string]error{
		"https://acct.blob.core.windows.net/public/x": storage.ErrNotFound,
		"abfss://private@acct.dfs.core.windows.net/x": storage.ErrNotFound,
		"https://files.example.org/private/x":         storage.ErrDenied,
	} {
		address, err := ParseAddress(text)
		ok(t, err)
		other, err := OpenAddress(t.Context(), address, Options{source, wire})
		ok(t, err)
		if _, err := other.Blobs.Stat(t.Context(), address.Name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

// proxied opens the emulator through a proxy that may change or cut its replies.
func proxied(t *testing.T, change func(*http.Response) error) *storage.Store {
	server := azurite(t)
	spec := server.ConnectionString
	for _, endpoint := range []string{server.Blob, server.Queue, server.Table} {
		target, err := url.Parse(strings.TrimSuffix(endpoint, "/"+server.Account))
		ok(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = change
		proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
		spec = strings.Replace(spec, target.String()+"/", serve(t, proxy.ServeHTTP)+"/", 1)
	}
	return storagetest.Retrying(open(t, spec, Options{}))
}

func TestRequestsPerCall(t *testing.T) {
	var seen atomic.Int64
	s := proxied(t, func(*http.Response) error {
		seen.Add(1)
		return nil
	})
	var meter storage.Meter
	ctx, p := storage.WithMeter(t.Context(), &meter), storage.Partition{Table: "counted", Key: "p"}
	costs := func(what string, want int64, err error) {
		t.Helper()
		ok(t, err)
		if used, got := meter.Take(), seen.Swap(0); got != want || used.Blob+used.Table+used.Queue != want {
			t.Errorf("%s: %d requests, counted as %+v, want %d", what, got, used, want)
		}
	}
	for i, want := range []int64{3, 1} { // the first write creates
		_, err := s.Blobs.Put(ctx, "counted/x", storage.PutOptions{}, storage.Bytes(make([]byte, firstBlockSize)))
		costs("blob", want, err)
		_, err = s.Tables.Put(ctx, p, fmt.Sprint(i), nil, storage.Condition{Absent: true})
		costs("row", want, err)
		costs("message", want, s.Queues.Send(ctx, "counted", nil))
	}
	costs("batch", 1, s.Tables.Delete(ctx, p, "0", "1"))
	_, err := s.Blobs.Put(ctx, "counted/x", storage.PutOptions{}, storage.Bytes(make([]byte, 2*firstBlockSize+1)))
	costs("three blocks", 4, err)
	_, err = s.Blobs.Copy(ctx, "counted/y", "counted/x", storage.PutOptions{})
	costs("copy", 2, err)
}

type cutBody struct{ io.ReadCloser }

func (b cutBody) Read(p []byte) (int, error) {
	n, _ := b.ReadCloser.Read(p)
	return n, context.Canceled // which the proxy does not log
}

// Replies are cut after their requests have taken effect, and copies are refused.
func TestCutReplies(t *testing.T) {
	var n, reads atomic.Int64
	s := proxied(t, func(resp *http.Response) error {
		switch {
		case n.Add(1) < 40 && n.Load()%3 == 1:
			return io.EOF
		case resp.Request.Header.Get("x-ms-copy-source") != "":
			resp.StatusCode = http.StatusForbidden
		case resp.ContentLength > 1<<20 && reads.Add(1)%4 != 0:
			resp.Body = cutBody{resp.Body}
		}
		return nil
	})
	data, cond := bytes.Repeat([]byte("0123456"), firstBlockSize/3), storage.Condition{Absent: true}
	for i := range 6 {
		etag, err := s.Tables.Put(t.Context(), storage.Partition{Table: "cut"}, "k", []byte{byte(i)}, cond)
		ok(t, err)
		cond = storage.Condition{ETag: etag}
	}
	for i := range 3 {
		_, err := s.Blobs.Put(t.Context(), fmt.Sprint("cut/", i), storage.PutOptions{If: storage.Condition{Absent: true}}, storage.Bytes(data[:len(data)>>(2*i)]))
		ok(t, err)
	}
	_, err := s.Blobs.Copy(t.Context(), "cut/copy", "cut/0", storage.PutOptions{})
	ok(t, err)
	if got, err := storage.ReadAll(t.Context(), s.Blobs, "cut/copy"); err != nil || !bytes.Equal(got, data) || reads.Load() < 8 {
		t.Errorf("read %d of %d bytes in %d requests, %v", len(got), len(data), reads.Load(), err)
	}
}

func TestSAS(t *testing.T) {
	server := azurite(t)
	query := server.SAS("rwdlacup")
	s := open(t, server.WithSAS(query), Options{})
	_, err := s.Blobs.Put(t.Context(), "signed/a", storage.PutOptions{}, storage.Bytes([]byte("text")))
	ok(t, err)
	_, err = s.Blobs.Copy(t.Context(), "signed/a b", "signed/a", storage.PutOptions{})
	ok(t, err)
	p := storage.Partition{Table: "signed", Key: "p"}
	for _, key := range []string{"a", "b", "c"} {
		_, err = s.Tables.Put(t.Context(), p, key, nil, storage.Condition{Absent: true})
		ok(t, err)
	}
	ok(t, s.Tables.Delete(t.Context(), p, "a", "b"))
	ok(t, s.Queues.Send(t.Context(), "signed", nil))
	rows, err := s.Tables.Query(t.Context(), p, "", "")
	ok(t, err)
	messages, err := s.Queues.Receive(t.Context(), "signed", 2, time.Hour)
	if err != nil || len(messages) != 1 || len(rows) != 1 {
		t.Fatalf("found %v and %v, %v", rows, messages, err)
	}
	ok(t, s.Queues.Delete(t.Context(), "signed", messages[0]))
	for suffix, want := range map[string]error{"?" + query.Encode(): nil, "": storage.ErrDenied} {
		address, err := ParseAddress(server.Blob + "/signed/a%20b" + suffix)
		ok(t, err)
		other, err := OpenAddress(t.Context(), address, Options{})
		ok(t, err)
		if data, err := storage.ReadAll(t.Context(), other.Blobs, address.Name); !errors.Is(err, want) || (err == nil && string(data) != "text") {
			t.Errorf("read %q, %v; want %v", data, err, want)
		}
	}
}
