package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

const (
	tagHeader   = "X-Amz-Meta-Whorl-Tag"
	tokenHeader = "X-Amz-Meta-Whorl-Write"
	// tokenMark joins S3's ETag and a write's token.
	tokenMark     = "~"
	parallelStats = 16
	pageSize      = 1000
)

func split(name string) (bucket, key string) {
	bucket, key, _ = strings.Cut(name, "/")
	return bucket, key
}

// contentETag returns S3's own part of an ETag.
func contentETag(etag string) string {
	content, _, _ := strings.Cut(etag, tokenMark)
	return content
}

func describe(name string, o minio.ObjectInfo) storage.Blob {
	b := storage.Blob{Name: name, Size: o.Size, ETag: strings.Trim(o.ETag, `"`), Modified: o.LastModified, Tag: o.Metadata.Get(tagHeader)}
	if token := o.Metadata.Get(tokenHeader); token != "" {
		b.ETag += tokenMark + token
	}
	return b
}

// Stat implements storage.Blobs.
func (c *Client) Stat(ctx context.Context, name string) (storage.Blob, error) {
	bucket, key := split(name)
	object, err := c.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	if err != nil {
		return storage.Blob{}, c.explain(name, err)
	}
	return describe(name, object), nil
}

// Get implements storage.Blobs. To a reader, equal content is the same version.
func (c *Client) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	if length != 0 {
		var opt minio.GetObjectOptions
		if etag != "" {
			opt.Set("If-Match", `"`+contentETag(etag)+`"`)
		}
		if length > 0 && length < math.MaxInt64/2 {
			opt.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
		} else if offset > 0 {
			opt.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		}
		bucket, key := split(name)
		body, object, _, err := c.core.GetObject(ctx, bucket, key, opt)
		switch status := minio.ToErrorResponse(err).StatusCode; {
		case err == nil && etag != "" && object.ETag != contentETag(etag): // the server has ignored the condition
			return nil, errors.Join(c.explain(name, storage.ErrConflict), body.Close())
		case err == nil:
			return storage.Body{ReadCloser: body, ETag: object.ETag}, nil
		case status != http.StatusRequestedRangeNotSatisfiable && status != http.StatusPreconditionFailed:
			return nil, c.explain(name, err)
		}
		storage.Count(ctx, storage.BlobRead)
	}
	// The range is empty, or the version is gone: replaced, or deleted?
	found, err := c.Stat(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case etag != "" && contentETag(etag) != contentETag(found.ETag):
		return nil, c.explain(name, storage.ErrConflict)
	case length != 0 && offset < found.Size:
		return nil, wire.Transient(fmt.Errorf("s3://%s changed during the request", name))
	}
	return http.NoBody, nil
}

// List implements storage.Blobs.
func (c *Client) List(ctx context.Context, prefix string) ([]storage.Blob, error) {
	bucket, keys := split(prefix)
	var list []storage.Blob
	for object := range c.core.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: keys, Recursive: true}) {
		if err := c.explain(prefix, object.Err); errors.Is(err, storage.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if strings.HasSuffix(object.Key, "/") { // it stands for a folder
			continue
		}
		list = append(list, describe(bucket+"/"+object.Key, object))
		if len(list)%pageSize == 0 {
			storage.Count(ctx, storage.BlobWrite)
		}
	}
	if err := ctx.Err(); err != nil { // the library ends a cancelled listing as if it were whole
		return nil, err
	}
	// Directory buckets and some compatible servers list in another order.
	slices.SortFunc(list, func(a, b storage.Blob) int { return strings.Compare(a.Name, b.Name) })
	if !storage.WantsTags(ctx) {
		return list, nil
	}
	return c.statEach(ctx, list)
}

// statEach describes listed objects in full, and leaves out those that have gone since.
func (c *Client) statEach(ctx context.Context, list []storage.Blob) ([]storage.Blob, error) {
	err := async.Each(ctx, len(list), parallelStats, func(ctx context.Context, i int) (err error) {
		storage.Count(ctx, storage.BlobRead)
		list[i], err = c.Stat(ctx, list[i].Name)
		return storage.UnlessMissing(err)
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list, func(b storage.Blob) bool { return b.Name == "" }), nil
}

// Delete implements storage.Blobs.
func (c *Client) Delete(ctx context.Context, name, etag string) error {
	if etag != "" {
		storage.Count(ctx, storage.BlobRead)
		found, err := c.Stat(ctx, name)
		if err != nil {
			return storage.UnlessMissing(err)
		}
		if found.ETag != etag {
			return c.explain(name, storage.ErrConflict)
		}
		ctx = context.WithValue(ctx, ifMatchKey{}, contentETag(etag))
	}
	bucket, key := split(name)
	return storage.UnlessMissing(c.explain(name, c.core.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})))
}
