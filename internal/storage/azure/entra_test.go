package azure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// issuer makes tokens for an audience. With --oauth basic, Azurite checks their claims and not their signature.
type issuer string

func (audience issuer) GetToken(_ context.Context, opt policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if len(opt.Scopes) != 1 || opt.Scopes[0] != "https://storage.azure.com/.default" {
		return azcore.AccessToken{}, fmt.Errorf("asked for %q", opt.Scopes)
	}
	now, encode := time.Now(), base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"aud":%q,"iss":"https://sts.windows.net/test/","iat":%d,"nbf":%[2]d,"exp":%d}`, audience, now.Unix()-60, now.Unix()+3600)
	return azcore.AccessToken{Token: encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(claims) + ".c2ln", ExpiresOn: now.Add(time.Hour)}, nil
}

// secureAzurite returns an account's URL, and a transport that takes its three hosts to an Azurite that wants HTTPS and tokens.
func secureAzurite(t *testing.T) (string, http.RoundTripper) {
	lender := httptest.NewTLSServer(nil) // of its certificate, which is for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	ok(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	ok(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	ok(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	server, err := testenv.StartAzurite("--oauth", "basic", "--cert", certFile, "--key", keyFile)
	testenv.Require(t, err)
	t.Cleanup(server.Stop)

	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	endpoints := map[string]string{"blob": server.Blob, "queue": server.Queue, "table": server.Table}
	return "https://" + server.Account + ".blob.core.windows.net", &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}, MaxIdleConnsPerHost: 32,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			endpoint, err := url.Parse(endpoints[strings.Split(address, ".")[1]])
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+endpoint.Port())
		},
	}
}

func TestEntraID(t *testing.T) {
	t.Parallel()
	account, transport := secureAzurite(t)
	signedIn := Options{Credential: issuer("https://storage.azure.com"), Transport: transport}
	// Azurite reads the source of a copy over a connection of its own, which must not leave this machine.
	signedIn.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "$batch") { // within a batch, Azurite reads the account only from the path
			body, _ := io.ReadAll(r.Body)
			text := strings.ReplaceAll(string(body), ".table.core.windows.net/", ".table.core.windows.net/whorltest/")
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
			r.Header.Del("Content-Length")
		}
		headers := map[string][]string(r.Header) // the SDK spells its own in lower case
		if headers["x-ms-copy-source"] == nil {
			return transport.RoundTrip(r)
		}
		if !strings.HasPrefix(strings.Join(headers["x-ms-copy-source-authorization"], ""), "Bearer ey") {
			t.Error("a copy has no token for its source")
		}
		w := httptest.NewRecorder()
		refuse(w, http.StatusForbidden, "CannotVerifyCopySource")
		response := w.Result()
		response.Request = r
		return response, nil
	})
	s := storagetest.Retrying(open(t, account, signedIn))
	storagetest.RunBrief(t, s)
	if findings := s.Inspect(t.Context()); len(findings) > 0 {
		t.Errorf("found %v", findings)
	}

	_, err := s.Blobs.Put(t.Context(), "private/input", storage.PutOptions{}, storage.Bytes([]byte("text")))
	ok(t, err)
	address, err := ParseAddress(account + "/private/input")
	ok(t, err)
	elsewhere, err := OpenAddress(t.Context(), address, signedIn)
	ok(t, err)
	if data, err := storage.ReadAll(t.Context(), elsewhere.Blobs, address.Name); string(data) != "text" {
		t.Errorf("by its address, read %q: %v", data, err)
	}

	stranger := open(t, account, Options{Credential: issuer("https://other.example"), Transport: transport})
	_, blobErr := stranger.Blobs.Stat(t.Context(), "private/input")
	_, tableErr := stranger.Tables.Get(t.Context(), part, "k")
	_, queueErr := stranger.Queues.Length(t.Context(), "queue")
	for _, err := range []error{blobErr, tableErr, queueErr} {
		if !errors.Is(err, storage.ErrDenied) {
			t.Errorf("a token for another audience gave %v", err)
		}
	}
}

const oneBlob = `<EnumerationResults><Blobs><Blob><Name>a</Name><Properties><Content-Length>1</Content-Length></Properties></Blob></Blobs></EnumerationResults>`

func TestAContainerThatIsPublicForBlobsOnly(t *testing.T) {
	transport := diverted(t, func(w http.ResponseWriter, r *http.Request) {
		switch signedIn := r.Header.Get("Authorization") != ""; {
		case r.URL.Query().Get("comp") == "list" && signedIn:
			_, _ = io.WriteString(w, oneBlob)
		case r.URL.Query().Get("comp") == "list":
			refuse(w, http.StatusNotFound, "ResourceNotFound")
		case signedIn: // the identity may belong to another tenant
			t.Error("a public blob is read with a token")
		default:
			refuse(w, http.StatusNotFound, "BlobNotFound")
		}
	})
	address, err := ParseAddress("https://mock.blob.core.windows.net/data/")
	ok(t, err)
	s, err := OpenAddress(t.Context(), address, Options{Credential: issuer("any"), Transport: transport})
	ok(t, err)
	if list, err := s.Blobs.List(t.Context(), "data/"); len(list) != 1 {
		t.Errorf("listed %v: %v", list, err)
	}
}

func TestInspect(t *testing.T) {
	for include, want := range map[string]string{"versions": "versioning namespace scaler", "deleted": "soft delete namespace scaler"} {
		s := mock(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("x-ms-is-hns-enabled", "true")
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			switch query := r.URL.Query(); {
			case r.Method == http.MethodPut:
				w.WriteHeader(http.StatusCreated)
			case r.Method == http.MethodDelete:
				w.WriteHeader(http.StatusAccepted)
			case query.Get("include") == include:
				_, _ = io.WriteString(w, oneBlob)
			case query.Get("comp") == "list":
				_, _ = io.WriteString(w, "<EnumerationResults/>")
			case strings.HasSuffix(r.URL.Path, scalerReport):
				_, _ = io.WriteString(w, "exceeding approved LowPriorityCores quota")
			}
		})
		var names []string
		findings := s.Inspect(t.Context())
		for _, finding := range findings {
			names = append(names, finding.Name)
		}
		if strings.Join(names, " ") != want || !strings.Contains(findings[2].Detail, "LowPriorityCores") {
			t.Errorf("found %v, want %s", findings, want)
		}
	}
}
