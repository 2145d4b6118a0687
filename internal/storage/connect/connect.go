// Package connect owns the meaning of --storage, --blobs and addresses: it turns
// what users write into an open store, or into blobs that are elsewhere.
package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/time/rate"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/azure"
	"github.com/whorl-mr/whorl/internal/storage/embedded"
	"github.com/whorl-mr/whorl/internal/storage/postgres"
)

const (
	// A store that does not answer is tried again for retryFor, and each try lasts at most tryFor.
	retryFor = time.Second
	tryFor   = 5 * time.Second
)

// Option changes how a store is opened.
type Option func(*options)

type options struct {
	wait, unchecked bool
	blobs           string
	azure           azure.Options
}

// Wait makes Open wait through an outage until its context ends, as a standing
// worker should. Wrong credentials still fail at once.
func Wait() Option { return func(o *options) { o.wait = true } }

// Unchecked makes Open return the bare driver without trying it: each call is
// then a single try, as a diagnosis needs.
func Unchecked() Option { return func(o *options) { o.unchecked = true } }

// WithBlobs names where a PostgreSQL store keeps its blobs: a folder or s3://BUCKET/PREFIX. Other stores ignore it.
func WithBlobs(place string) Option { return func(o *options) { o.blobs = place } }

// WithAzure supplies the credential and transport of Azure accounts.
func WithAzure(opt azure.Options) Option { return func(o *options) { o.azure = opt } }

func gather(opts []Option) (o options) {
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Open returns the Reliable store that spec names: a folder (by default one in the user's
// state directory), a PostgreSQL database's URL, a connection string, or an account's URL.
func Open(ctx context.Context, spec string, opts ...Option) (*storage.Store, error) {
	o := gather(opts)
	open := o.openAzure
	if IsFolder(spec) {
		open = o.openEmbedded
	} else if IsDatabase(spec) {
		open = o.openDatabase
	}
	s, err := open(ctx, spec)
	if err != nil || o.unchecked {
		return s, err
	}
	return storage.Reliable(s), nil
}

func (o options) openEmbedded(ctx context.Context, spec string) (s *storage.Store, err error) {
	dir, err := folder(spec)
	if err != nil {
		return nil, err
	}
	err = o.retry(ctx, func() (err error) {
		s, err = embedded.Open(ctx, dir)
		return err
	})
	return s, err
}

func (o options) openDatabase(ctx context.Context, spec string) (s *storage.Store, err error) {
	place, err := parsePlace(o.blobs)
	if err != nil {
		return nil, fmt.Errorf("--blobs: %w", err)
	}
	err = o.retry(ctx, func() (err error) {
		s, err = postgres.Open(ctx, spec, place)
		return err
	})
	return s, err
}

func (o options) openAzure(ctx context.Context, spec string) (*storage.Store, error) {
	if strings.HasPrefix(strings.ToLower(spec), "s3:") {
		return nil, errors.New("S3 has no tables or queues, so it cannot be the storage by itself; use a PostgreSQL database, with the bucket as --blobs")
	}
	s, err := azure.Open(ctx, spec, o.azure)
	if err != nil || o.unchecked {
		return s, err
	}
	if err := o.retry(ctx, func() error { return check(ctx, storage.Prompt(s)) }); err != nil {
		return nil, errors.Join(unusable(s.Name, err), s.Close())
	}
	return s, nil
}

// parsePlace reads the value of --blobs, which may be empty.
func parsePlace(text string) (place postgres.Place, err error) {
	if text == "" {
		return place, nil
	}
	if IsFolder(text) {
		dir, err := folder(text)
		if err == nil {
			place.Folder, err = filepath.Abs(dir)
		}
		return place, err
	}
	address, err := ParseAddress(text)
	if !strings.HasPrefix(strings.ToLower(text), "s3") || !IsAddress(text) {
		return place, errors.New("give a folder that all machines mount, or s3://BUCKET/PREFIX")
	} else if err != nil {
		return place, err
	}
	place.S3 = path.Clean(address.Name)
	return place, storage.CheckName(address.Name + "x")
}

// IsDatabase reports whether spec names a store in PostgreSQL.
func IsDatabase(spec string) bool {
	return strings.HasPrefix(spec, "postgres://") || strings.HasPrefix(spec, "postgresql://")
}

func unusable(name string, err error) error {
	if errors.Is(err, storage.ErrTransient) && strings.HasPrefix(name, "http://") {
		return fmt.Errorf("cannot use %s (is Azurite running?): %w", name, err)
	}
	return fmt.Errorf("cannot use %s: %w", name, err)
}

func (o options) retry(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(retryFor))
	if o.wait {
		pauses.MaxElapsedTime = 0
	}
	warn := rate.Sometimes{Interval: 30 * time.Second}
	return backoff.Retry(func() error {
		err := try()
		if err != nil && !errors.Is(err, storage.ErrTransient) {
			return backoff.Permanent(err)
		}
		if err != nil && o.wait {
			warn.Do(func() { slog.WarnContext(ctx, "waiting for storage", "error", err) })
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}

// check reads from all three services at once, which also opens a connection
// to each. Only tables must let us in: a dashboard needs no more.
func check(ctx context.Context, s *storage.Store) error {
	const name = "check"
	limited, cancel := context.WithTimeout(ctx, tryFor)
	defer cancel()
	var tables, blobs, queues error
	var wg sync.WaitGroup
	wg.Go(func() { _, tables = s.Tables.Get(limited, storage.Partition{Table: name, Key: name}, name) })
	wg.Go(func() { _, blobs = s.Blobs.Stat(limited, storage.Container+"/"+name) })
	wg.Go(func() { _, queues = s.Queues.Length(limited, name) })
	wg.Wait()
	for i, err := range []error{tables, blobs, queues} {
		switch {
		case err == nil, errors.Is(err, storage.ErrNotFound), i > 0 && errors.Is(err, storage.ErrDenied):
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			return fmt.Errorf("%w: no answer in %v", storage.ErrTransient, tryFor)
		default:
			return err
		}
	}
	return nil
}

// IsFolder reports whether spec names an embedded store. Whatever resembles a
// connection string, an address or a key does not, however mistyped; a folder
// with such a name is written as an absolute path or with a leading "./".
func IsFolder(spec string) bool {
	if strings.ContainsAny(spec, "=%") && storage.Redact(spec) != spec {
		return false
	}
	text := strings.ToLower(filepath.ToSlash(spec))
	if filepath.IsAbs(spec) || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") || strings.HasPrefix(text, "~/") {
		return true
	}
	if strings.TrimSpace(spec) != spec || strings.IndexAny(spec, `$%"'`) == 0 { // as a shell or a file of settings left it
		return false
	}
	for _, sign := range []string{"=", ";", ":", "http//", "https//", "postgres//", "postgresql//", "s3//", "usedevelopment", "developmentstorage", ".core.", ".blob."} {
		if strings.Contains(text, sign) {
			return false
		}
	}
	return true
}

func folder(spec string) (string, error) {
	if spec != "" && !strings.HasPrefix(filepath.ToSlash(spec)+"/", "~/") {
		return spec, nil
	}
	base, rest := os.UserHomeDir, strings.TrimPrefix(spec, "~")
	if spec == "" {
		base, rest = stateDir, "whorl"
	}
	dir, err := base()
	if err != nil {
		return "", fmt.Errorf("no place for the store; name a folder with --storage: %w", err)
	}
	return filepath.Join(dir, rest), nil
}

// DefaultFolder returns the embedded store's default place, in the user's state directory.
func DefaultFolder() (string, error) { return folder("") }

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
