package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/s3"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
)

// Place is where the content of large blobs lies. At most one field is set.
type Place struct {
	Folder string // an absolute path
	S3     string // "bucket" or "bucket/prefix"
}

const s3Scheme = "s3://"

// String is the form in which the database remembers a place.
func (p Place) String() string {
	if p.S3 != "" {
		return s3Scheme + p.S3
	}
	return p.Folder
}

func rememberedPlace(text string) Place {
	if name, ok := strings.CutPrefix(text, s3Scheme); ok {
		return Place{S3: name}
	}
	return Place{Folder: text}
}

// marker is a file that holds the store's id. Finding it shows that this machine has mounted the right
// folder or reaches the right server. It also keeps whoever can write to the database from naming any other folder.
const marker = "store"

// home is a store's own part of its place.
type home struct {
	Place
	id     string
	files  sqlstore.Files
	client *s3.Client // if the place is in S3
}

// dirName starts with an underscore, which keeps the files out of any input that contains them.
func (h *home) dirName() string { return "_whorl-" + h.id }

func (h *home) prefix() string { return h.S3 + "/" + h.dirName() + "/" }

func (db *database) openHome(ctx context.Context, asked Place) (*home, error) {
	stored, err := db.readSettings(ctx)
	if errors.Is(err, errNoStore) && asked != (Place{}) {
		stored, err = db.setUp(ctx, asked)
	}
	if err != nil {
		return nil, err
	}
	h := &home{Place: rememberedPlace(stored.blobs), id: stored.id}
	if asked != (Place{}) && asked != h.Place {
		return nil, fmt.Errorf("its blobs are in %s, not in %s; leave out --blobs and WHORL_BLOBS, or use another database", h.Place, asked)
	}
	var body io.ReadCloser
	err = h.open(ctx)
	if err == nil {
		body, err = h.files.Read(ctx, marker, int64(len(h.id)), 0, int64(len(h.id)))
	}
	switch {
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		advice := "mount that folder at the same path as on the other machines"
		if h.S3 != "" {
			advice = "check AWS_ENDPOINT_URL"
		}
		return nil, fmt.Errorf("its blobs are in %s, but this machine finds no %s there; %s", h.Place, path.Join(h.dirName(), marker), advice)
	case err != nil:
		return nil, fmt.Errorf("its blobs in %s: %w", h.Place, err)
	}
	return h, body.Close()
}

// setUp writes to the place before the database learns of it, so that a wrong one is not remembered.
func (db *database) setUp(ctx context.Context, place Place) (settings, error) {
	h := &home{Place: place, id: strings.ToLower(rand.Text()[:12])}
	err := h.makeDir()
	if err == nil {
		err = h.open(ctx)
	}
	if err == nil {
		err = h.files.Write(ctx, marker, true, storage.Bytes([]byte(h.id)))
	}
	if err != nil {
		return settings{}, fmt.Errorf("--blobs %s: %w", place, err)
	}
	var stored settings
	err = db.create(ctx, settings{id: h.id, blobs: place.String()})
	if err == nil {
		stored, err = db.readSettings(ctx)
	}
	// Without an answer, the database may have taken these settings all the same.
	if stored.id != h.id && !errors.Is(err, storage.ErrTransient) && ctx.Err() == nil {
		_ = h.files.Remove(ctx, marker) // what stays is a few bytes
		if h.Folder != "" {
			_ = os.Remove(filepath.Join(h.Folder, h.dirName()))
		}
	}
	return stored, err
}

// makeDir makes the store's directory as open as the shared folder, since workers and submitters may be different users.
func (h *home) makeDir() error {
	if h.Folder == "" {
		return nil
	}
	// A missing parent is more likely a typing error or a missing mount than a wish.
	if err := os.Mkdir(h.Folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) { // the umask applies
		return fmt.Errorf("%w; check that the folder above it is mounted and may be written", err)
	}
	info, err := os.Stat(h.Folder)
	if err != nil {
		return err
	}
	dir := filepath.Join(h.Folder, h.dirName())
	if err := os.Mkdir(dir, info.Mode().Perm()); err != nil {
		return err
	}
	_ = os.Chmod(dir, info.Mode()&(fs.ModePerm|fs.ModeSetgid)) // some network file systems fix modes when they are mounted
	return nil
}

func (h *home) open(ctx context.Context) (err error) {
	if strings.ContainsAny(h.id, `/\.:`) {
		return errors.New("the store's id is damaged; restore the database from a backup, or use another")
	}
	if h.S3 != "" {
		bucket, _, _ := strings.Cut(h.S3, "/")
		h.client, err = s3.Open(ctx, bucket)
		h.files = objects{h.client, h.prefix()}
		return err
	}
	dir := filepath.Join(h.Folder, h.dirName())
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	h.files = sqlstore.Folder{Dir: dir, Store: h.Folder, Mode: info.Mode().Perm() & 0o666}
	return nil
}

// abortUploads frees the parts that killed writers sent to S3, which are billed and in no listing.
func (h *home) abortUploads(ctx context.Context) error {
	if h.client == nil {
		return nil
	}
	cutoff := time.Now().Add(-orphanAge)
	return h.client.AbortUploads(ctx, h.prefix(), func(name string) bool { return sqlstore.MadeBefore(path.Base(name), cutoff) })
}

func (h *home) inspect(ctx context.Context) (findings []storage.Finding) {
	// The blobs of the other checks are small enough to stay in the database.
	probe := fmt.Sprintf("%d-doctor%s", time.Now().Unix(), rand.Text()[:8])
	err := cmp.Or(h.files.Write(ctx, probe, true, storage.Bytes([]byte(probe))), h.files.Remove(ctx, probe), h.abortUploads(ctx))
	if err != nil {
		findings = append(findings, storage.Finding{
			Name: "large blobs", Fatal: true, Detail: err.Error(), Fix: "Let this user write and delete in " + h.String() + "/" + h.dirName() + ".",
		})
	}
	if bucket, _, _ := strings.Cut(h.S3, "/"); h.client != nil && h.client.Versioned(ctx, bucket) {
		findings = append(findings, storage.Finding{
			Name: "versioning", Detail: "the bucket keeps deleted objects, and so every job's intermediate data",
			Fix: "Add a lifecycle rule that expires noncurrent versions under s3://" + h.prefix() + ", or use a bucket without versioning.",
		})
	}
	return findings
}

// objects is the sqlstore.Files under a prefix in S3.
type objects struct {
	client *s3.Client
	prefix string
}

func (o objects) Write(ctx context.Context, name string, _ bool, write func(io.Writer) error) error {
	_, err := o.client.Put(ctx, o.prefix+name, storage.PutOptions{}, write)
	return err
}

func (o objects) Read(ctx context.Context, name string, _, offset, length int64) (io.ReadCloser, error) {
	return o.client.Get(ctx, o.prefix+name, "", offset, length)
}

func (o objects) Copy(ctx context.Context, name, from string, _ int64, _ bool) error {
	_, err := o.client.Copy(ctx, o.prefix+name, o.prefix+from, storage.PutOptions{})
	return err
}

func (o objects) Remove(ctx context.Context, name string) error {
	return o.client.Delete(ctx, o.prefix+name, "")
}

func (o objects) Untouched(ctx context.Context, since time.Time) (names []string, err error) {
	list, err := o.client.List(storage.WithoutTags(ctx), o.prefix)
	for _, object := range list {
		if object.Modified.Before(since) {
			names = append(names, strings.TrimPrefix(object.Name, o.prefix))
		}
	}
	return names, err
}
