// Package wire owns what the drivers that speak HTTP share: a transport that gives
// up on a request that stalls, and the sending of a large blob in parts.
package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// smallBody is the most that is sent in one write with the headers.
	smallBody    = 32 << 10
	connectLimit = 10 * time.Second
)

// Transient returns an ErrTransient that keeps only the redacted text of err.
func Transient(err error) error {
	return fmt.Errorf("%w: %s", storage.ErrTransient, storage.Redact(err.Error()))
}

// NewPool returns a pool of connections that suits many parallel requests to one host.
func NewPool() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectLimit}).DialContext,
		TLSHandshakeTimeout: connectLimit,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     90 * time.Second,
		WriteBufferSize:     2 * smallBody,
		// Else a blob stored with Content-Encoding: gzip is inflated, even in a ranged read.
		DisableCompression: true,
	}
}

// Transport makes a request, following no redirect. It gives up on one that
// stalls, however long a healthy one takes. Its errors are transient and, unlike
// an http.Client's, do not quote the URL with its SAS.
type Transport struct {
	Pool  http.RoundTripper
	Stall time.Duration
}

// Do is RoundTrip, under the name that the Azure SDK asks for.
func (t Transport) Do(req *http.Request) (*http.Response, error) { return t.RoundTrip(req) }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	w := &watchdog{caller: req.Context(), ctx: ctx, cancel: cancel, stall: t.Stall}
	w.timer = time.AfterFunc(t.Stall, func() { cancel(fmt.Errorf("no answer from %s for %v", req.URL.Host, t.Stall)) })
	defer w.timer.Stop()

	out := req.WithContext(ctx)
	switch {
	case req.Body == nil:
	case req.ContentLength > smallBody:
		out.Body = sending{req.Body, w}
	case req.ContentLength > 0:
		// net/http sends the headers ahead of any body that it cannot see to be in memory.
		body := make([]byte, req.ContentLength)
		if _, err := io.ReadFull(req.Body, body); err != nil {
			cancel(nil)
			return nil, err
		}
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	resp, err := t.Pool.RoundTrip(out)
	if err != nil {
		defer cancel(nil)
		return nil, w.explain(err)
	}
	resp.Body = receiving{resp.Body, w}
	return resp, nil
}

type watchdog struct {
	caller, ctx context.Context
	cancel      context.CancelCauseFunc
	timer       *time.Timer
	stall       time.Duration
}

func (w *watchdog) explain(err error) error {
	if w.caller.Err() != nil {
		return w.caller.Err()
	}
	if cause := context.Cause(w.ctx); cause != nil {
		err = cause
	}
	return Transient(err)
}

type sending struct {
	io.ReadCloser
	*watchdog
}

func (s sending) Read(p []byte) (int, error) {
	s.timer.Reset(s.stall)
	storage.Progress(s.caller)
	return s.ReadCloser.Read(p)
}

// receiving is watched only during a Read: a slow reader is not a stall.
type receiving struct {
	io.ReadCloser
	*watchdog
}

func (r receiving) Read(p []byte) (int, error) {
	r.timer.Reset(r.stall)
	n, err := r.ReadCloser.Read(p)
	r.timer.Stop()
	storage.Progress(r.caller)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}

func (r receiving) Close() error {
	defer r.cancel(nil)
	return r.ReadCloser.Close()
}
