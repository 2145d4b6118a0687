package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, endpoint, bucket string) *Client {
	t.Helper()
	testenv.Setenv(t, testenv.S3Env(endpoint))
	c, err := Open(t.Context(), bucket)
	ok(t, err)
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// proxy returns an endpoint that calls before with each request, and then passes it on to the server.
func proxy(t *testing.T, server *testenv.S3Server, before func(*http.Request)) string {
	target, err := url.Parse(server.Endpoint)
	ok(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		before(r)
		relay.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestOnSeaweedFS(t *testing.T) {
	server := testenv.S3(t)
	ctx, bucket := t.Context(), server.Bucket
	uploads := func(t *testing.T) int {
		page, err := server.Client.ListMultipartUploads(ctx, bucket, "", "", "", "", 1000)
		ok(t, err)
		return len(page.Uploads)
	}

	t.Run("Conformance", func(t *testing.T) {
		c := open(t, server.Endpoint, bucket)
		storagetest.RunBlobs(t, storagetest.Retrying(storage.Limited(&storage.Store{Blobs: c})), bucket, pageSize)
		if left := uploads(t); left > 0 {
			t.Errorf("failed and cancelled writes left %d uploads", left)
		}
	})

	t.Run("a suspended writer cannot replace equal content", func(t *testing.T) {
		name, same := bucket+"/fenced", storage.Bytes([]byte("same"))
		c := open(t, server.Endpoint, bucket)
		first, err := c.Put(ctx, name, storage.PutOptions{}, storage.Bytes([]byte("other")))
		ok(t, err)
		old, err := c.Put(ctx, name, storage.PutOptions{If: storage.Condition{ETag: first.ETag}}, same)
		ok(t, err)
		guard := storage.PutOptions{If: storage.Condition{ETag: old.ETag}}
		var rival storage.Blob
		var rivalErr error
		var once sync.Once
		late := open(t, proxy(t, server, func(r *http.Request) {
			if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") { // it has compared the token, and completes
				once.Do(func() { rival, rivalErr = c.Put(ctx, name, guard, same) })
			}
		}), bucket)
		_, err = storagetest.Retrying(&storage.Store{Blobs: late}).Blobs.Put(ctx, name, guard, storage.Bytes([]byte("late")))
		ok(t, rivalErr)
		data, _ := storage.ReadAll(ctx, c, name)
		if !errors.Is(err, storage.ErrConflict) || string(data) != "same" || contentETag(rival.ETag) != contentETag(old.ETag) {
			t.Errorf("the late write gave %v and left %q; the ETag went from %s to %s", err, data, old.ETag, rival.ETag)
		}
	})

	t.Run("an upload that is aborted part way starts over", func(t *testing.T) {
		var once sync.Once
		c := open(t, proxy(t, server, func(r *http.Request) {
			if r.URL.Query().Has("partNumber") {
				once.Do(func() { _ = server.Client.AbortMultipartUpload(ctx, bucket, "aborted", r.URL.Query().Get("uploadId")) })
			}
		}), bucket)
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := storage.Reliable(&storage.Store{Blobs: c}).Blobs.Put(limited, bucket+"/aborted", storage.PutOptions{}, storage.Bytes(make([]byte, firstPartSize+1)))
		ok(t, err)
	})

	t.Run("a large copy goes in parts", func(t *testing.T) {
		defer func(size int64) { copyPartSize = size }(copyPartSize)
		copyPartSize = 5 << 20
		data := make([]byte, 11<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		c := open(t, server.Endpoint, bucket)
		_, err := c.Put(ctx, bucket+"/large", storage.PutOptions{}, storage.Bytes(data))
		ok(t, err)
		copied, err := c.Copy(ctx, bucket+"/copy", bucket+"/large", storage.PutOptions{If: storage.Condition{Absent: true}})
		ok(t, err)
		got, err := storage.ReadAll(ctx, c, copied.Name)
		if err != nil || !bytes.Equal(got, data) || !strings.HasSuffix(contentETag(copied.ETag), "-3") {
			t.Errorf("copied %d bytes as %s: %v", len(got), copied.ETag, err)
		}
	})

	t.Run("no request has a newer checksum", func(t *testing.T) {
		c := open(t, proxy(t, server, func(r *http.Request) {
			if text := strings.ToLower(fmt.Sprint(r.Header)); strings.Contains(text, "checksum") || strings.Contains(text, "streaming") {
				t.Errorf("%s has %s", r.Method, text)
			}
			if r.Method == http.MethodPut && r.Header.Get("Content-Md5") == "" {
				t.Error("an upload has no checksum at all")
			}
		}), bucket)
		for _, size := range []int{1, firstPartSize + 1} {
			_, err := c.Put(ctx, bucket+"/sums", storage.PutOptions{}, storage.Bytes(make([]byte, size)))
			ok(t, err)
		}
	})

	t.Run("the next writer aborts a killed one's upload", func(t *testing.T) {
		for _, key := range []string{"killed", "killed-not"} {
			_, err := server.Client.NewMultipartUpload(ctx, bucket, key, minio.PutObjectOptions{})
			ok(t, err)
		}
		absent := storage.PutOptions{If: storage.Condition{Absent: true}}
		_, err := open(t, server.Endpoint, bucket).Put(ctx, bucket+"/killed", absent, storage.Bytes(make([]byte, firstPartSize+1)))
		if left := uploads(t); err != nil || left != 1 {
			t.Errorf("%d uploads are left, want that of the other key: %v", left, err)
		}
	})

	t.Run("a probe leaves nothing", func(t *testing.T) {
		c := open(t, server.Endpoint, bucket)
		ok(t, c.CheckWrites(ctx, bucket+"/probed/"))
		if left, err := c.List(ctx, bucket+"/probed/"); err != nil || len(left) > 0 {
			t.Errorf("left %v: %v", left, err)
		}
	})

	t.Run("wrong settings", func(t *testing.T) {
		for variable, want := range map[string]string{
			"AWS_ACCESS_KEY_ID=nobody":                 "check AWS_ACCESS_KEY_ID",
			"AWS_SECRET_ACCESS_KEY=s3cr3t":             "check AWS_SECRET_ACCESS_KEY",
			"AWS_SECRET_ACCESS_KEY=":                   "secret is missing",
			"AWS_ACCESS_KEY_ID=" + testenv.S3ReaderKey: "s3:PutObject",
			"AWS_ENDPOINT_URL=127.0.0.1:9":             "must have the form",
		} {
			testenv.Setenv(t, append(server.Env(), variable))
			c, err := Open(ctx, bucket)
			if err == nil {
				err = c.CheckWrites(ctx, bucket+"/")
			}
			if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "s3cr3t") || errors.Is(err, storage.ErrTransient) {
				t.Errorf("%s: got %v, want %q", variable, err, want)
			}
		}
		testenv.Setenv(t, server.Env())
		if _, err := Open(ctx, "missing"); !strings.Contains(fmt.Sprint(err), "has no bucket missing") {
			t.Errorf("a wrong bucket gave %v", err)
		}
	})
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	c := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.Method == http.MethodGet {
			refuse(w, http.StatusNotFound, "NoSuchKey")
		}
	}), "bucket")
	if err := c.CheckWrites(t.Context(), "bucket/"); !strings.Contains(fmt.Sprint(err), "ignores the conditions") {
		t.Errorf("got %v", err)
	}
}

func TestABucketInAnotherRegionIsFound(t *testing.T) {
	var last string
	open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		last = r.Header.Get("Authorization")
		if strings.Contains(last, "/eu-north-1/") {
			refuse(w, http.StatusNotFound, "NoSuchKey")
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
	}), "bucket")
	if !strings.Contains(last, "/eu-north-1/") {
		t.Errorf("the last request was signed as %s", last)
	}
}

func TestFailuresAreOneTry(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"throttled":       func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusServiceUnavailable, "SlowDown") },
		"200 with errors": func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusOK, "InternalError") },
		"hung up":         func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		tries := make(chan bool, 10)
		c := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			if r.Method == http.MethodPut {
				tries <- true
				reply(w, r)
				return
			}
			w.Header().Set("Content-Length", "1")
			_, _ = io.WriteString(w, "x")
		}), "bucket")
		if _, err := c.Copy(context.Background(), "bucket/to", "bucket/from", storage.PutOptions{}); !errors.Is(err, storage.ErrTransient) || len(tries) != 1 {
			t.Errorf("%s: %v after %d tries", name, err, len(tries))
		}
	}
}
