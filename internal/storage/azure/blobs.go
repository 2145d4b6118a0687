package azure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

const (
	// A tag is kept as the metadata whorl = "1:" + tag. It is never empty,
	// because a copy that brings no metadata inherits its source's.
	tagKey, tagFormat = "whorl", "1:"
	// maxServerCopy is the largest blob that Azure copies in one atomic request.
	maxServerCopy = 256 << 20
)

type blobs struct {
	account account
	client  *service.Client
}

func (b blobs) split(name string) (*container.Client, string) {
	first, path, _ := strings.Cut(name, "/")
	return b.client.NewContainerClient(first), path
}

func (b blobs) blob(name string) *blockblob.Client {
	c, path := b.split(name)
	return c.NewBlockBlobClient(path)
}

func (b blobs) creating(ctx context.Context, name string, write func() error) error {
	return creating(ctx, storage.BlobWrite, write, func() error {
		c, _ := b.split(name)
		_, err := c.Create(ctx, nil)
		return err
	})
}

// Headers quote an ETag and listings may not, so the driver's have no quotes.
func unquote(etag *azcore.ETag) string { return strings.Trim(string(value(etag)), `"`) }

func conditions(c storage.Condition) *blob.AccessConditions {
	var m blob.ModifiedAccessConditions
	if c.Absent {
		m.IfNoneMatch = new(azcore.ETagAny)
	} else if c.ETag != "" {
		m.IfMatch = new(azcore.ETag(`"` + c.ETag + `"`))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: &m}
}

func tagged(tag string) map[string]*string { return map[string]*string{tagKey: new(tagFormat + tag)} }

// describe also reports whether the blob stands for a folder, as on accounts
// with a hierarchical namespace.
func describe(name string, size *int64, etag *azcore.ETag, modified *time.Time, metadata map[string]*string) (b storage.Blob, folder bool) {
	b = storage.Blob{Name: name, Size: value(size), ETag: unquote(etag), Modified: value(modified)}
	for key, text := range metadata {
		if strings.EqualFold(key, tagKey) {
			b.Tag = strings.TrimPrefix(value(text), tagFormat)
		}
		folder = folder || (strings.EqualFold(key, "hdi_isfolder") && strings.EqualFold(value(text), "true"))
	}
	return b, folder || strings.HasSuffix(name, "/")
}

func (b blobs) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	if length != 0 { // to the SDK, a count of 0 means all
		opt := blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}, AccessConditions: conditions(storage.Condition{ETag: etag})}
		if length > 0 && length < math.MaxInt64/2 {
			opt.Range.Count = length
		}
		resp, err := b.blob(name).DownloadStream(ctx, &opt)
		if err == nil {
			return storage.Body{ReadCloser: resp.Body, ETag: unquote(resp.ETag)}, nil
		}
		if !hasCode(err, "InvalidRange", "ConditionNotMet") {
			return nil, explain("blob", name, err)
		}
		storage.Count(ctx, storage.BlobRead)
	}
	// The range is empty, or the version is gone: replaced, or deleted?
	found, err := b.Stat(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case etag != "" && etag != found.ETag:
		return nil, fmt.Errorf("blob %s: %w", name, storage.ErrConflict)
	case length != 0 && offset < found.Size:
		return nil, wire.Transient(fmt.Errorf("blob %s changed during the request", name))
	}
	return http.NoBody, nil
}

func (b blobs) Stat(ctx context.Context, name string) (storage.Blob, error) {
	resp, err := b.blob(name).GetProperties(ctx, nil)
	if err != nil {
		return storage.Blob{}, explain("blob", name, err)
	}
	found, folder := describe(name, resp.ContentLength, resp.ETag, resp.LastModified, resp.Metadata)
	if folder {
		return storage.Blob{}, fmt.Errorf("blob %s is a folder: %w", name, storage.ErrNotFound)
	}
	return found, nil
}

func (b blobs) List(ctx context.Context, prefix string) ([]storage.Blob, error) {
	c, path := b.split(prefix)
	root := strings.TrimSuffix(prefix, path)
	pager := c.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &path, Include: container.ListBlobsInclude{Metadata: true}})
	var list []storage.Blob
	for {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, storage.UnlessMissing(explain("blob", prefix, err))
		}
		for _, item := range value(page.Segment).BlobItems {
			p := value(item.Properties)
			if found, folder := describe(root+value(item.Name), p.ContentLength, p.ETag, p.LastModified, item.Metadata); !folder {
				list = append(list, found)
			}
		}
		if !pager.More() {
			// A hierarchical namespace sorts "/" before all else.
			slices.SortFunc(list, func(a, b storage.Blob) int { return strings.Compare(a.Name, b.Name) })
			return list, nil
		}
		storage.Count(ctx, storage.BlobWrite)
	}
}

func (b blobs) Delete(ctx context.Context, name, etag string) error {
	_, err := b.blob(name).Delete(ctx, &blob.DeleteOptions{AccessConditions: conditions(storage.Condition{ETag: etag})})
	if hasCode(err, "ConditionNotMet") { // which a missing blob may give too
		storage.Count(ctx, storage.BlobRead)
		if _, err := b.Stat(ctx, name); err != nil {
			return storage.UnlessMissing(err)
		}
	}
	return storage.UnlessMissing(explain("blob", name, err))
}

func (b blobs) Copy(ctx context.Context, name, from string, opt storage.PutOptions) (storage.Blob, error) {
	storage.Count(ctx, storage.BlobRead)
	source, err := b.Stat(ctx, from)
	if err != nil {
		return storage.Blob{}, err
	}
	if source.Size <= maxServerCopy {
		copied, err := b.copyOnServer(ctx, name, source, opt)
		if err == nil || errors.Is(err, storage.ErrConflict) || errors.Is(err, storage.ErrTransient) {
			return copied, err
		}
		storage.Count(ctx, storage.BlobWrite) // an account's firewall or policy may forbid copies
	}
	return b.Put(ctx, name, opt, func(w io.Writer) error {
		body, err := storage.Reliable(&storage.Store{Blobs: b, Name: b.account.blob}).Blobs.Get(ctx, from, "", 0, -1)
		if err != nil {
			return err
		}
		defer body.Close()
		n, err := io.Copy(w, body)
		storage.Count(ctx, storage.Usage{BytesWritten: n})
		return err
	})
}

func (b blobs) copyOnServer(ctx context.Context, name string, source storage.Blob, opt storage.PutOptions) (storage.Blob, error) {
	options := blob.CopyFromURLOptions{
		Metadata:                       tagged(opt.Tag),
		BlobAccessConditions:           conditions(opt.If),
		SourceModifiedAccessConditions: &blob.SourceModifiedAccessConditions{SourceIfMatch: new(azcore.ETag(`"` + source.ETag + `"`))},
	}
	// The service reads the source as a stranger would, so it needs its own proof.
	from := b.blob(source.Name).BlobClient()
	address := from.URL()
	var err error
	if b.account.key != "" {
		address, err = from.GetSASURL(sas.BlobPermissions{Read: true}, time.Now().Add(30*time.Minute), nil)
	} else if b.account.token != nil {
		var token azcore.AccessToken
		token, err = b.account.token.GetToken(ctx, storageScope)
		options.CopySourceAuthorization = new("Bearer " + token.Token)
	}
	var resp blob.CopyFromURLResponse
	if err == nil {
		err = b.creating(ctx, name, func() (err error) {
			resp, err = b.blob(name).CopyFromURL(ctx, address, &options)
			return err
		})
	}
	if err != nil {
		return storage.Blob{}, explain("blob", name, err)
	}
	copied, _ := describe(name, &source.Size, resp.ETag, resp.LastModified, options.Metadata)
	return copied, nil
}
