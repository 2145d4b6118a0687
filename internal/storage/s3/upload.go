package s3

import (
	"bytes"
	"context"
	"crypto/md5" // it finds damage in transit, and every compatible server accepts it
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

const (
	// With these, S3's 10,000 parts come to more than 1 TiB.
	firstPartSize = 8 << 20
	partsPerSize  = 1250
	maxParts      = 10_000
	parallelCopy  = 8
	// abortLimit bounds the aborting of a failed upload, which goes on when its caller is cancelled.
	abortLimit = 2 * time.Second
)

// copyPartSize is the most that one request copies. S3 allows 5 GB, but smaller parts run side by side.
var copyPartSize int64 = 256 << 20

// upload is one write of an object.
//
// A write that names an ETag must fail if anyone has written since, even equal
// content, which If-Match cannot tell. So it always begins a multipart upload, and
// only then compares the token. Once complete it aborts the other uploads of
// that key. A rival that compared the token before this write has one of those,
// and can no longer complete it, however long it was suspended. That also frees
// the parts that a killed writer has left.
type upload struct {
	*Client
	name, bucket, key string
	opt               storage.PutOptions
	token             string
	completed         bool

	mu    sync.Mutex
	id    string // of the multipart upload, if there is one
	parts []minio.CompletePart
	ended bool // so that a late copy of a part's request begins no new upload
}

func (c *Client) newUpload(name string, opt storage.PutOptions) *upload {
	u := &upload{Client: c, name: name, opt: opt, token: rand.Text()[:16]}
	u.bucket, u.key = split(name)
	return u
}

// Put implements storage.Blobs.
func (c *Client) Put(ctx context.Context, name string, opt storage.PutOptions, write func(io.Writer) error) (storage.Blob, error) {
	u := c.newUpload(name, opt)
	defer u.abort(ctx)
	sent, err := wire.Parts{FirstSize: firstPartSize, PerSize: partsPerSize, Send: u.sendPart}.Upload(ctx, write)
	if err == nil && sent.Parts == 0 {
		if opt.If.ETag == "" {
			return storage.Send(ctx, len(sent.Whole), func(ctx context.Context) (storage.Blob, error) { return u.putWhole(ctx, sent.Whole) })
		}
		storage.Count(ctx, storage.BlobWrite)
		err = u.sendPart(ctx, 0, sent.Whole)
	}
	if err != nil {
		return storage.Blob{}, startOver(err)
	}
	return u.complete(ctx, sent.Size)
}

// Copy implements storage.Blobs.
func (c *Client) Copy(ctx context.Context, name, from string, opt storage.PutOptions) (storage.Blob, error) {
	storage.Count(ctx, storage.BlobRead)
	source, err := c.Stat(ctx, from)
	if err != nil {
		return storage.Blob{}, err
	}
	if source.Size == 0 { // no range can name it
		return c.Put(ctx, name, opt, storage.Bytes(nil))
	}
	u := c.newUpload(name, opt)
	defer u.abort(ctx)
	if source.Size <= copyPartSize && opt.If.ETag == "" {
		return u.copyWhole(ctx, source)
	}
	size := max(copyPartSize, source.Size/maxParts+1)
	parts := int((source.Size + size - 1) / size)
	err = async.Each(ctx, parts, parallelCopy, func(ctx context.Context, n int) error { return u.copyPart(ctx, source, n, size) })
	if err != nil {
		return storage.Blob{}, startOver(err)
	}
	return u.complete(ctx, source.Size)
}

// errAborted is not transient for a part, which no retry could store. For the whole write it is.
var errAborted = errors.New("another process has aborted the upload")

func startOver(err error) error {
	if errors.Is(err, errAborted) {
		return wire.Transient(err)
	}
	return err
}

func (u *upload) metadata() map[string]string {
	metadata := map[string]string{tokenHeader: u.token}
	if u.opt.Tag != "" {
		metadata[tagHeader] = u.opt.Tag
	}
	return metadata
}

// conditions returns the options that hold the write's condition, as far as S3 can check it.
func (u *upload) conditions() (options minio.PutObjectOptions) {
	if u.opt.If.Absent {
		options.SetMatchETagExcept("*")
	} else if u.opt.If.ETag != "" {
		options.SetMatchETag(contentETag(u.opt.If.ETag))
	}
	return options
}

// checkCondition also covers the servers that ignore a condition on anything but a plain PUT.
func (u *upload) checkCondition(ctx context.Context) error {
	if u.opt.If == (storage.Condition{}) {
		return nil
	}
	storage.Count(ctx, storage.BlobRead)
	current, err := u.Stat(ctx, u.name)
	if storage.UnlessMissing(err) != nil {
		return err
	}
	if !u.opt.If.Holds(current.ETag) {
		return u.explain(u.name, storage.ErrConflict)
	}
	return nil
}

// written describes the object that a request has made, or explains the request's error.
func (u *upload) written(etag string, size int64, err error) (storage.Blob, error) {
	switch code := minio.ToErrorResponse(err).Code; {
	case code == "NoSuchKey" && u.opt.If.ETag != "":
		err = storage.ErrConflict
	case err == nil && etag == "":
		err = errNoETag
	}
	if err != nil {
		return storage.Blob{}, u.explain(u.name, err)
	}
	return storage.Blob{Name: u.name, Size: size, ETag: etag + tokenMark + u.token, Modified: time.Now(), Tag: u.opt.Tag}, nil
}

// errNoETag: a copy that fails part way has already answered 200, and the library overlooks the error in the body.
var errNoETag = fmt.Errorf("%w: the server gave up on the copy", storage.ErrTransient)

func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) putWhole(ctx context.Context, data []byte) (storage.Blob, error) {
	options := u.conditions()
	options.UserMetadata, options.DisableContentSha256 = u.metadata(), true
	info, err := u.core.PutObject(ctx, u.bucket, u.key, bytes.NewReader(data), int64(len(data)), contentMD5(data), "", options)
	return u.written(info.ETag, int64(len(data)), err)
}

const sourceMatch = "X-Amz-Copy-Source-If-Match"

func (u *upload) copyWhole(ctx context.Context, source storage.Blob) (storage.Blob, error) {
	if err := u.checkCondition(ctx); err != nil {
		return storage.Blob{}, err
	}
	headers := u.metadata()
	headers["X-Amz-Metadata-Directive"], headers[sourceMatch] = "REPLACE", `"`+contentETag(source.ETag)+`"`
	if u.opt.If.Absent {
		headers["If-None-Match"] = "*"
	}
	bucket, key := split(source.Name)
	info, err := u.core.CopyObject(ctx, bucket, key, u.bucket, u.key, headers, minio.CopySrcOptions{}, minio.PutObjectOptions{})
	return u.written(info.ETag, source.Size, err)
}

// addPart begins the multipart upload if need be, and notes the part that send stores in it.
func (u *upload) addPart(ctx context.Context, n int, send func(id string, number int) (etag string, err error)) error {
	id, err := u.begin(ctx)
	if err != nil {
		return u.explain(u.name, err)
	}
	etag, err := send(id, n+1)
	if minio.ToErrorResponse(err).Code == "NoSuchUpload" {
		err = errAborted
	}
	if err == nil && etag == "" {
		err = errNoETag
	}
	if err != nil {
		return u.explain(u.name, err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.ContainsFunc(u.parts, func(p minio.CompletePart) bool { return p.PartNumber == n+1 }) { // a late part is sent twice
		u.parts = append(u.parts, minio.CompletePart{PartNumber: n + 1, ETag: etag})
	}
	return nil
}

func (u *upload) begin(ctx context.Context) (id string, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended {
		return "", errAborted
	}
	if u.id == "" {
		storage.Count(ctx, storage.BlobWrite)
		// Were this request cancelled, nobody would know the upload's id to abort it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstAnswer)
		defer cancel()
		u.id, err = u.core.NewMultipartUpload(ctx, u.bucket, u.key, minio.PutObjectOptions{UserMetadata: u.metadata()})
		if ctx.Err() != nil && err != nil {
			err = wire.Transient(errors.New("the server is slow to begin an upload"))
		}
	}
	return u.id, err
}

func (u *upload) sendPart(ctx context.Context, n int, data []byte) error {
	return u.addPart(ctx, n, func(id string, number int) (string, error) {
		options := minio.PutObjectPartOptions{Md5Base64: contentMD5(data), DisableContentSha256: true}
		part, err := u.core.PutObjectPart(ctx, u.bucket, u.key, id, number, bytes.NewReader(data), int64(len(data)), options)
		return part.ETag, err
	})
}

func (u *upload) copyPart(ctx context.Context, source storage.Blob, n int, size int64) error {
	storage.Count(ctx, storage.BlobWrite)
	return u.addPart(ctx, n, func(id string, number int) (string, error) {
		bucket, key := split(source.Name)
		offset := int64(n) * size
		length := min(size, source.Size-offset)
		if length == source.Size {
			length = -1 // S3 refuses a range of a source of up to 5 MB
		}
		headers := map[string]string{sourceMatch: `"` + contentETag(source.ETag) + `"`}
		part, err := u.core.CopyObjectPart(ctx, bucket, key, u.bucket, u.key, id, number, offset, length, headers)
		return part.ETag, err
	})
}

// end returns the multipart upload's id and its parts, in order.
func (u *upload) end() (id string, parts []minio.CompletePart) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
	return u.id, slices.SortedFunc(slices.Values(u.parts), func(a, b minio.CompletePart) int { return a.PartNumber - b.PartNumber })
}

func (u *upload) complete(ctx context.Context, size int64) (storage.Blob, error) {
	if err := u.checkCondition(ctx); err != nil {
		return storage.Blob{}, err
	}
	id, parts := u.end()
	info, err := u.core.CompleteMultipartUpload(ctx, u.bucket, u.key, id, parts, u.conditions())
	blob, err := u.written(info.ETag, size, err)
	if err != nil {
		return blob, err
	}
	u.completed = true
	if u.opt.If == (storage.Condition{}) {
		return blob, nil
	}
	if err := u.AbortUploads(ctx, u.name, func(name string) bool { return name == u.name }); err != nil {
		return storage.Blob{}, err
	}
	// A rival may have completed its upload just before that. Then it has won.
	storage.Count(ctx, storage.BlobRead)
	current, err := u.Stat(ctx, u.name)
	if storage.UnlessMissing(err) == nil && !strings.HasSuffix(current.ETag, u.token) {
		return storage.Blob{}, u.explain(u.name, storage.ErrConflict)
	}
	return current, err
}

// abort gives up the multipart upload, if one is unfinished: its parts would be billed.
func (u *upload) abort(ctx context.Context) {
	id, _ := u.end()
	if id != "" && !u.completed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
		defer cancel()
		_ = u.core.AbortMultipartUpload(ctx, u.bucket, u.key, id) // the write's own error is the one to report
	}
}

// AbortUploads aborts the unfinished uploads under a prefix whose names are unwanted.
func (c *Client) AbortUploads(ctx context.Context, prefix string, unwanted func(name string) bool) error {
	bucket, keys := split(prefix)
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		var err error
		storage.Count(ctx, storage.BlobWrite)
		page, err = c.core.ListMultipartUploads(ctx, bucket, keys, page.NextKeyMarker, page.NextUploadIDMarker, "", pageSize)
		if err != nil {
			return c.explain(prefix, err)
		}
		for _, o := range page.Uploads {
			if !unwanted(bucket + "/" + o.Key) {
				continue
			}
			err := c.core.AbortMultipartUpload(ctx, bucket, o.Key, o.UploadID)
			if err != nil && minio.ToErrorResponse(err).Code != "NoSuchUpload" {
				return c.explain(prefix, err)
			}
		}
	}
	return nil
}
