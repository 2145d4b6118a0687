package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/internal/metrics"
)

// tokenHeader carries the page's token, escaped. A cookie would also go to every other port of the
// machine, where another user may listen, and Authorization may be taken by a proxy's own sign-in.
const tokenHeader = "Whorl-Token"

// policy lets the page load its own files and nothing else. Trusted types make the browser refuse markup from strings.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard decides who is answered.
type guard struct {
	token string
	hosts []string
	// public says that other machines can connect.
	public bool
	// openMetrics says that this machine's own requests for /metrics need no token.
	openMetrics bool
}

// newGuard returns the guard of a server bound to an address, and the link that passes it.
func newGuard(cfg Config, bound *net.TCPAddr) (*guard, string) {
	port := strconv.Itoa(bound.Port)
	g := &guard{token: cfg.Token, public: !bound.IP.IsLoopback()}
	asked, _, _ := net.SplitHostPort(cfg.Listen) // it has been listened on
	names := append([]string{"localhost", asked}, cfg.Hosts...)
	link := url.URL{Scheme: "http", Host: bound.String(), Path: "/"}
	if bound.IP.IsUnspecified() {
		link.Host = net.JoinHostPort("localhost", port)
	}
	if machine, err := os.Hostname(); err == nil && g.public {
		names = append(names, machine)
	}
	for _, name := range names {
		if name != "" {
			g.hosts = append(g.hosts, hostOf(name))
		}
	}
	if g.token == "" {
		g.token, g.openMetrics = rand.Text(), !g.public
		link.RawQuery = "token=" + g.token
	}
	return g, link.String()
}

func hostOf(hostport string) string {
	return strings.ToLower((&url.URL{Host: hostport}).Hostname())
}

// knows reports whether a Host header names this server. Another site's page
// can point its own name here (DNS rebinding), but cannot send a bare address.
func (g *guard) knows(hostport string) bool {
	host := hostOf(hostport)
	if ip, err := netip.ParseAddr(host); err == nil && (g.public || ip.IsLoopback()) {
		return true
	}
	return slices.Contains(g.hosts, host)
}

func (g *guard) matches(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
}

// protect makes a route ask for the token. All that tell of the store do; the page's own files do not.
func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.admits(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "This dashboard needs its token: send the header Authorization: Bearer TOKEN.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *guard) admits(r *http.Request) bool {
	authorization, escaped := r.Header.Get("Authorization"), r.Header.Get(tokenHeader)
	if authorization == "" && escaped == "" { // a wrong token is refused even where none is needed
		return r.URL.Path == "/metrics" && g.openMetrics && metrics.IsLocal(r)
	}
	fromPage, _ := url.PathUnescape(escaped) // empty if it is malformed
	return g.matches(strings.TrimPrefix(authorization, "Bearer ")) || g.matches(fromPage)
}

func (g *guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if !g.knows(r.Host) {
			http.Error(w, "This dashboard does not go by that name. Start it with --allow-host to add one.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
