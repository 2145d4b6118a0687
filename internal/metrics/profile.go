package metrics

import (
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"
)

const usualProfile, longestProfile = 30 * time.Second, 10 * time.Minute

// serveProfile answers go tool pprof, but only from this machine: the port is often open to a whole network.
// Importing net/http/pprof would instead publish profiles in every service that imports Whorl.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	if !IsLocal(r) {
		http.Error(w, "profiles are served only to this machine, at 127.0.0.1 and through no proxy", http.StatusForbidden)
		return
	}
	name := r.PathValue("name")
	if profile := pprof.Lookup(name); profile != nil {
		debug, _ := strconv.Atoi(r.FormValue("debug")) // 0, the binary form, is the default
		_ = profile.WriteTo(w, debug)                  // only the client can have failed
		return
	}
	if name != "profile" {
		http.Error(w, "ask for profile, heap, allocs or goroutine", http.StatusNotFound)
		return
	}
	length, err := time.ParseDuration(r.FormValue("seconds") + "s")
	if err != nil || length <= 0 {
		length = usualProfile
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(min(length, longestProfile)):
	case <-r.Context().Done():
	}
}
