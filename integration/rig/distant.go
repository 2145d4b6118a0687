package rig

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"testing/iotest"
	"time"
)

// Conditions describe the way to a distant store. The zero value adds nothing to Azurite.
type Conditions struct {
	// BlobLatency is added to each blob request, and Latency to all others, each give or take a fifth.
	Latency, BlobLatency time.Duration
	// BytesPerSecond is the speed of one connection.
	BytesPerSecond float64
	// The shares of requests that meet each Fault.
	Slow, Throttled, Cut, Lost float64
}

// Calm is a store in the same region on which nothing goes wrong, and Rough the same store with faults.
// These are planning figures, and not measured on Azure.
var (
	Calm  = Conditions{Latency: 10 * time.Millisecond, BlobLatency: 20 * time.Millisecond, BytesPerSecond: 60e6}
	Rough = Conditions{
		Latency: Calm.Latency, BlobLatency: Calm.BlobLatency, BytesPerSecond: Calm.BytesPerSecond,
		Slow: 0.01, Throttled: 0.005, Cut: 0.002, Lost: 0.0005,
	}
)

// Fault is what happens to one request.
type Fault string

// The faults.
const (
	Slow      Fault = "slow"      // it takes 0.5 to 5 s, and takes effect half way even if its sender has stopped waiting
	Throttled Fault = "throttled" // it is answered with 503 ServerBusy
	Cut       Fault = "cut"       // it takes effect, and its reply breaks off half way
	Lost      Fault = "lost"      // it has no effect and no reply
)

// Request is the record of one request to a distant store.
type Request struct {
	// Client is the name that was given to Connect, and Service is Blob, Queue or Table.
	Client, Service, Method, Path string
	Fault                         Fault
	// Bytes counts the bodies in both directions.
	Bytes int64
}

// Distant is a proxy that makes an Azurite on loopback behave like an account across a network.
type Distant struct {
	storage   string
	transport *http.Transport

	mu         sync.Mutex
	conditions Conditions
	rand       *rand.Rand
	choose     func(Request) Fault
	requests   []*Request
	servers    []*http.Server
	// dropLost is closed to end the requests that are lost.
	dropLost chan struct{}
}

// NewDistant returns a proxy for the Azurite of a connection string. The seed decides which requests meet faults.
func NewDistant(storage string, conditions Conditions, seed uint64) *Distant {
	return &Distant{
		storage: storage, conditions: conditions, rand: rand.New(rand.NewPCG(seed, 0)), dropLost: make(chan struct{}),
		// Azurite closes a connection that has been idle for 5 s, and a request that met this would be a fault of our own.
		transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 2 * time.Second, DisableCompression: true},
	}
}

var endpoint = regexp.MustCompile(`(Blob|Queue|Table)Endpoint=http://(127\.0\.0\.1:\d+)`)

// Connect returns a connection string whose requests are recorded under a client's name.
func (d *Distant) Connect(client string) (storage string, err error) {
	storage = endpoint.ReplaceAllStringFunc(d.storage, func(setting string) string {
		match := endpoint.FindStringSubmatch(setting)
		service, target := match[1], match[2]
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			err = listenErr
			return ""
		}
		server := &http.Server{Handler: &relayed{d, client, service, target}}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.servers = append(d.servers, server)
		go func() { _ = server.Serve(listener) }() // it ends with Close
		return service + "Endpoint=http://" + listener.Addr().String()
	})
	return storage, err
}

// Close drops all connections.
func (d *Distant) Close() {
	d.mu.Lock()
	servers := d.servers
	d.mu.Unlock()
	for _, server := range servers {
		_ = server.Close() // its listener is all that could fail
	}
	d.transport.CloseIdleConnections()
}

// Set changes the conditions for the requests to come.
func (d *Distant) Set(conditions Conditions) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conditions = conditions
}

// Choose lets a function pick each request's fault, or none, in place of chance. Its calls do not overlap. Nil ends that.
func (d *Distant) Choose(choose func(Request) Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.choose = choose
}

// DropLost breaks the connections of the lost requests whose senders still wait.
func (d *Distant) DropLost() {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.dropLost)
	d.dropLost = make(chan struct{})
}

// TakeRequests returns the requests that have begun since it was last called.
func (d *Distant) TakeRequests() []Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := make([]Request, len(d.requests))
	for i, r := range d.requests {
		taken[i] = *r
	}
	d.requests = nil
	return taken
}

// admit records a request, and decides its fault, its latency and its speed.
func (d *Distant) admit(r *Request) (latency time.Duration, bytesPerSecond float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests = append(d.requests, r)
	c := d.conditions
	switch x := d.rand.Float64(); {
	case d.choose != nil:
		r.Fault = d.choose(*r)
	case x < c.Slow:
		r.Fault = Slow
	case x < c.Slow+c.Throttled:
		r.Fault = Throttled
	case x < c.Slow+c.Throttled+c.Cut:
		r.Fault = Cut
	case x < c.Slow+c.Throttled+c.Cut+c.Lost:
		r.Fault = Lost
	}
	shortest, longest := c.Latency*4/5, c.Latency*6/5
	switch {
	case r.Fault == Slow:
		shortest, longest = 500*time.Millisecond, 5*time.Second
	case r.Service == "Blob":
		shortest, longest = c.BlobLatency*4/5, c.BlobLatency*6/5
	}
	return shortest + time.Duration(d.rand.Float64()*float64(longest-shortest)), c.BytesPerSecond
}

// relayed serves one service to one client.
type relayed struct {
	*Distant
	client, service, target string
}

func (h *relayed) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	record := &Request{Client: h.client, Service: h.service, Method: in.Method, Path: in.URL.Path}
	latency, speed := h.admit(record)
	body, err := io.ReadAll(h.paced(in.Body, record, speed))
	if err != nil {
		return // the client has gone
	}
	switch record.Fault {
	case Lost:
		h.mu.Lock()
		dropped := h.dropLost
		h.mu.Unlock()
		select {
		case <-in.Context().Done():
		case <-dropped:
		}
		panic(http.ErrAbortHandler) // the way to break a connection
	case Throttled:
		time.Sleep(latency)
		w.Header().Set("x-ms-error-code", "ServerBusy")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	// From here on the request is in the network, and its sender cannot take it back.
	ctx, cancel := context.WithCancel(context.WithoutCancel(in.Context()))
	defer cancel()
	in = in.WithContext(ctx)
	in.Body = io.NopCloser(bytes.NewReader(body))
	time.Sleep(latency / 2)
	proxy := httputil.ReverseProxy{
		Transport: h.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: h.target})
			r.Out.Host, r.Out.URL.RawQuery = in.Host, in.URL.RawQuery // as the client signed them
		},
		ModifyResponse: func(reply *http.Response) error {
			time.Sleep(latency / 2)
			paced := h.paced(reply.Body, record, speed)
			if record.Fault == Cut {
				if reply.ContentLength < 2 || in.Method == http.MethodHead {
					return errCut
				}
				paced = io.MultiReader(io.LimitReader(paced, reply.ContentLength/2), iotest.ErrReader(errCut))
			}
			reply.Body = struct {
				io.Reader
				io.Closer
			}{paced, reply.Body}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	if record.Fault == Cut {
		proxy.FlushInterval = -1 // so that the first half arrives
	}
	proxy.ServeHTTP(w, in)
}

var errCut = errors.New("the reply is cut")

// paced returns a body that passes at a connection's speed, and counts towards its request's bytes.
func (d *Distant) paced(body io.Reader, record *Request, bytesPerSecond float64) io.Reader {
	due := time.Now()
	return readerFunc(func(p []byte) (int, error) {
		n, err := body.Read(p)
		d.mu.Lock()
		record.Bytes += int64(n)
		d.mu.Unlock()
		if bytesPerSecond > 0 {
			due = due.Add(time.Duration(float64(n) / bytesPerSecond * float64(time.Second)))
			if wait := time.Until(due); wait > time.Millisecond { // shorter sleeps overshoot
				time.Sleep(wait)
			}
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
