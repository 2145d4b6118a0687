package metrics

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// IsLocal reports whether a request comes from this machine, and shows no sign that a proxy has passed it on from another.
// A proxy that rewrites Host, adds no header and speaks HTTP/1.1 cannot be told from a local client.
func IsLocal(r *http.Request) bool {
	for name := range r.Header {
		if strings.Contains(name, "Forwarded") || name == "Via" || name == "X-Real-Ip" {
			return false
		}
	}
	// Left to its defaults, nginx adds no header, but gives itself away by speaking HTTP/1.0.
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host) && r.ProtoAtLeast(1, 1)
}

func isLoopback(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
