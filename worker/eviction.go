package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
)

// MetadataEndpoint is where an Azure VM finds its metadata service.
const MetadataEndpoint = "http://169.254.169.254"

const (
	// noticeEvery is how often Azure advises asking; a spot VM gets 30 s of notice.
	noticeEvery = time.Second
	// drainAhead is how long before an event the worker leaves. Maintenance is announced up to a week ahead.
	drainAhead = 40 * time.Second
	// firstNoticeLimit allows for the first request, which switches the service on and can take two minutes.
	firstNoticeLimit = 150 * time.Second
)

// WatchEviction asks the metadata service at endpoint for scheduled events, and
// drains the worker when this VM is about to be evicted, deleted or restarted. It
// returns then, or when ctx ends. Failures are logged and tried again.
func (w *Worker) WatchEviction(ctx context.Context, endpoint string) {
	// The service refuses requests that come through a proxy.
	client := &http.Client{Transport: &http.Transport{}, Timeout: firstNoticeLimit}
	defer client.CloseIdleConnections()
	var name string
	for warned := false; ctx.Err() == nil; async.Sleep(ctx, noticeEvery) {
		event, err := nextEviction(ctx, client, strings.TrimSuffix(endpoint, "/"), &name)
		switch {
		case event != "":
			w.cfg.Log.Warn("Azure has given notice", "event", event)
			w.Drain()
			return
		case err != nil && !warned && ctx.Err() == nil:
			w.cfg.Log.Warn("cannot read Azure's scheduled events", "error", err)
		}
		warned = err != nil
	}
}

// nextEviction returns the type of an event that will soon end this VM's processes, if there is one.
func nextEviction(ctx context.Context, client *http.Client, endpoint string, name *string) (string, error) {
	// A scale set's VMs all see each other's events, so each needs its own name.
	if *name == "" {
		var compute struct{ Name string }
		if err := metadata(ctx, client, endpoint+"/metadata/instance/compute?api-version=2021-02-01", &compute); err != nil {
			return "", err
		}
		*name = compute.Name
	}
	var scheduled struct {
		Events []struct {
			EventType string
			NotBefore string // empty once the event has started
			Resources []string
		}
	}
	err := metadata(ctx, client, endpoint+"/metadata/scheduledevents?api-version=2020-07-01", &scheduled)
	for _, e := range scheduled.Events {
		ours := slices.ContainsFunc(e.Resources, func(r string) bool { return strings.EqualFold(strings.TrimPrefix(r, "_"), *name) })
		notBefore, unknown := time.Parse(time.RFC1123, e.NotBefore)
		imminent := e.EventType == "Preempt" || unknown != nil || time.Until(notBefore) <= drainAhead
		// A freeze is a pause of seconds. At worst, others repeat some of this worker's tasks.
		if ours && imminent && e.EventType != "Freeze" {
			return e.EventType, nil
		}
	}
	return "", err
}

func metadata(ctx context.Context, client *http.Client, url string, v any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Metadata", "true")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the metadata service answered %s", resp.Status)
	}
	return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(v)
}
