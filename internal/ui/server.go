// Package ui owns the dashboard: a read-only web server over a store's tables,
// and the page that it embeds. The server aggregates, so that no answer grows
// with the number of jobs, workers or iterations.
package ui

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"github.com/whorl-mr/whorl/internal/metrics"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

//go:embed web/*.html web/*.css web/*.js web/*.svg
var web embed.FS

// Storage calls wait through an outage, so these limits are what turns one into an answer.
const (
	requestLimit = 15 * time.Second
	healthLimit  = 3 * time.Second
)

// Config sets up a dashboard.
type Config struct {
	Store *storage.Store
	// Listen is HOST:PORT.
	Listen string
	// Token must come with every request for the store's data. If it is empty, one is made up.
	Token string
	// Hosts are further names by which browsers may address the server.
	Hosts []string
	// Example is the command that the page of an empty store suggests.
	Example string
}

// Server is a dashboard that has its port.
type Server struct {
	// URL opens the dashboard. It holds the token if that was made up.
	URL string

	listener net.Listener
	handler  http.Handler
}

// Listen takes the address.
func Listen(cfg Config) (*Server, error) {
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another HOST:PORT with --listen", err)
	}
	g, link := newGuard(cfg, listener.Addr().(*net.TCPAddr))
	return &Server{URL: link, listener: listener, handler: g.wrap(routes(newSource(cfg), g))}, nil
}

// Serve answers requests until ctx ends, and returns nil then.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s.handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func routes(s *source, g *guard) http.Handler {
	files, _ := fs.Sub(web, "web") // the name is valid
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if path.Ext(r.URL.Path) == ".js" { // some systems' tables call it plain text, which browsers refuse as a module
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		}
		http.FileServerFS(files).ServeHTTP(w, r)
	})
	mux.Handle("GET /api/jobs", g.protect(answer(s.jobsPage)))
	mux.Handle("GET /api/jobs/{id}", g.protect(answer(s.jobPage)))
	mux.Handle("GET /api/jobs/{id}/tasks/{stage}/{task}", g.protect(answer(s.taskPage)))
	mux.Handle("GET /api/fleet", g.protect(answer(s.fleetPage)))
	mux.Handle("GET /metrics", g.protect(limited(requestLimit, func(w http.ResponseWriter, r *http.Request) error {
		now, err := s.snapshot(r.Context())
		if err == nil {
			metrics.Fleet(now.view, now.jobs, now.live).Send(w)
		}
		return err
	})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), healthLimit)
		defer cancel()
		if _, err := s.fleet(ctx); err != nil { // anyone may ask, so the cause is not told
			http.Error(w, errSilent.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

var (
	errSilent     = errors.New("the store does not answer")
	errBadRequest = errors.New("bad request")
)

// limited bounds a handler's time, and sends its error as text.
func limited(limit time.Duration, handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		err, status := handle(w, r.WithContext(ctx)), http.StatusServiceUnavailable
		switch {
		case err == nil:
			return
		case errors.Is(err, ledger.ErrNoJob):
			status = http.StatusNotFound
		case errors.Is(err, errBadRequest):
			status = http.StatusBadRequest
		case ctx.Err() != nil:
			err = errSilent
		}
		http.Error(w, storage.Redact(err.Error()), status)
	}
}

// answer serves what a function returns as JSON, or 304 if the browser has that answer already.
func answer[T any](page func(*http.Request) (T, error)) http.Handler {
	return limited(requestLimit, func(w http.ResponseWriter, r *http.Request) error {
		value, err := page(r)
		if err != nil {
			return err
		}
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(text)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(text))
		return nil
	})
}

// number reads a parameter that counts something. Anything else in its place gives the default.
func number(query url.Values, name string, otherwise int) int {
	if n, err := strconv.ParseInt(query.Get(name), 10, 32); err == nil && n >= 0 {
		return int(n)
	}
	return otherwise
}

// page is a stretch of a longer list.
type page[T any] struct {
	Rows   []T `json:"rows"`
	Offset int `json:"offset"`
	Size   int `json:"size"`
	Total  int `json:"total"`
}

// pageOf converts up to size of all, from offset on; past the end it gives the last page.
func pageOf[S, T any](all []S, offset, size int, convert func(S) T) page[T] {
	p := page[T]{Rows: []T{}, Offset: min(offset, max(len(all)-1, 0)/size*size), Size: size, Total: len(all)}
	for _, item := range all[p.Offset:min(p.Offset+size, len(all))] {
		p.Rows = append(p.Rows, convert(item))
	}
	return p
}

func same[T any](x T) T { return x }
