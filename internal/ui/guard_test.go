package ui

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// guarded returns a function that sends a request to a dashboard as if it were bound to ip. No socket is opened.
func guarded(t *testing.T, ip string, cfg Config) (send func(method, url string, header ...string) *httptest.ResponseRecorder, link string) {
	cfg.Listen = net.JoinHostPort(ip, "8480")
	g, link := newGuard(cfg, &net.TCPAddr{IP: net.ParseIP(ip), Port: 8480})
	handler := g.wrap(routes(newSource(Config{Store: newFake(t).db.Store}), g))
	return func(method, url string, header ...string) *httptest.ResponseRecorder {
		url, old := strings.CutSuffix(url, " HTTP/1.0")
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, url, nil)
		if r.RemoteAddr = "127.0.0.1:50000"; old {
			r.ProtoMinor = 0
		}
		if len(header) > 0 {
			r.Header.Set(header[0], header[1])
		}
		handler.ServeHTTP(w, r)
		return w
	}, link
}

func TestOnLoopbackOnlyItsOwnNamesAreAnswered(t *testing.T) {
	send, link := guarded(t, "127.0.0.1", Config{Hosts: []string{"Proxy.test"}})
	if !strings.HasPrefix(link, "http://127.0.0.1:8480/?token=") {
		t.Errorf("the link is %s", link)
	}
	for host, want := range map[string]int{
		"127.0.0.1:8480": 200, "LOCALHOST:9000": 200, "[::1]:8480": 200, "proxy.test": 200,
		"other.test:8480": 403, "localhost.other.test": 403, "127.0.0.1.other.test": 403, "192.0.2.1:8480": 403,
	} {
		w := send(http.MethodGet, "http://"+host+"/")
		if w.Code != want || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("host %s: %d with %v, want %d", host, w.Code, w.Header(), want)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		if w := send(method, "http://localhost/api/jobs/a"); w.Code != http.StatusMethodNotAllowed {
			t.Errorf("%s: %d", method, w.Code)
		}
	}
}

func TestTheStoresDataNeedsTheToken(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "0.0.0.0"} {
		for _, chosen := range []string{"", `a "chosen"; token+/=é%`} {
			send, link := guarded(t, ip, Config{Token: chosen})
			_, token, madeUp := strings.Cut(link, "?token=")
			if madeUp != (chosen == "") {
				t.Fatalf("the link is %s, with the token %q", link, chosen)
			}
			token += chosen
			open := map[string]bool{"/": true, "/healthz": true, "/metrics": ip == "127.0.0.1" && madeUp}
			for _, path := range []string{"/", "/healthz", "/metrics", "/api/jobs", "/api/fleet", "/api/jobs/a", "/api/jobs/a/tasks/0/0"} {
				for header, admitted := range map[[2]string]bool{
					{"Accept", "*/*"}: false, {"Authorization", "Bearer "}: false, {"Authorization", "Bearer x" + token}: false, {tokenHeader, "%"}: false,
					{"Authorization", "Bearer " + token}: true, {tokenHeader, url.PathEscape(token)}: true,
				} {
					w := send(http.MethodGet, "http://localhost:8480"+path, header[:]...)
					isOpen := open[path] && (path != "/metrics" || header[0] == "Accept") // a wrong token is worse than none
					if refused := w.Code == http.StatusUnauthorized; refused == (admitted || isOpen) {
						t.Errorf("on %s, %s with %v: %d", ip, path, header, w.Code)
					}
				}
			}
			if w := send(http.MethodGet, "http://other.test/api/jobs", "Authorization", "Bearer "+token); w.Code != http.StatusForbidden {
				t.Errorf("another name gives %d", w.Code)
			}
		}
	}
}

func TestAProxyDoesNotOpenTheMetrics(t *testing.T) {
	// behind starts a dashboard, and a proxy that rewrites Host and adds only the given header.
	behind := func(token string, header ...string) string {
		server, err := Listen(Config{Store: newFake(t).db.Store, Listen: "127.0.0.1:0", Token: token})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = server.Serve(t.Context()) }()
		proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: server.listener.Addr().String()})
			if len(header) > 0 {
				r.Out.Header.Set(header[0], header[1])
			}
		}})
		t.Cleanup(proxy.Close)
		return proxy.URL
	}
	const chosen = "a-token-that-was-chosen"
	for name, c := range map[string]struct {
		proxy string
		want  int
	}{
		"a wrong token":            {behind("", "Authorization", "Bearer made-up"), 401},
		"a wrong token of a page":  {behind("", tokenHeader, "made-up"), 401},
		"Forwarded":                {behind("", "Forwarded", "for=192.0.2.1"), 401},
		"X-Forwarded-For":          {behind("", "X-Forwarded-For", "192.0.2.1"), 401},
		"X-Forwarded-Proto":        {behind("", "X-Forwarded-Proto", "https"), 401},
		"X-Real-IP":                {behind("", "X-Real-IP", "192.0.2.1"), 401},
		"Via":                      {behind("", "Via", "1.1 proxy"), 401},
		"no sign, a chosen token":  {behind(chosen), 401},
		"that token":               {behind(chosen, "Authorization", "Bearer "+chosen), 200},
		"just like a local client": {behind(""), 200},
	} {
		response, err := http.Get(c.proxy + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%s: %s, want %d", name, response.Status, c.want)
		}
	}

	send, _ := guarded(t, "127.0.0.1", Config{Hosts: []string{"proxy.test"}})
	for _, target := range []string{"http://proxy.test/metrics", "http://localhost/metrics HTTP/1.0"} {
		if w := send(http.MethodGet, target); w.Code != http.StatusUnauthorized {
			t.Errorf("%s: %d", target, w.Code)
		}
	}
}
