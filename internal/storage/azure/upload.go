package azure

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

// With these, Azure's 50,000 blocks come to more than 1 TiB.
const (
	firstBlockSize = 4 << 20
	blocksPerSize  = 10_000
)

func (b blobs) Put(ctx context.Context, name string, opt storage.PutOptions, write func(io.Writer) error) (storage.Blob, error) {
	client, metadata := b.blob(name), tagged(opt.Tag)
	writer := rand.Text()[:18] // sets these blocks apart from those of others who write the same name
	blockID := func(n int) string { return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", writer, n)) }
	stage := func(ctx context.Context, n int, block []byte) error {
		return explain("blob", name, b.creating(ctx, name, func() error {
			_, err := client.StageBlock(ctx, blockID(n), streaming.NopCloser(bytes.NewReader(block)), nil)
			return err
		}))
	}
	sent, err := wire.Parts{FirstSize: firstBlockSize, PerSize: blocksPerSize, Send: stage}.Upload(ctx, write)
	if err != nil {
		return storage.Blob{}, err
	}
	ids := make([]string, sent.Parts)
	for n := range ids {
		ids[n] = blockID(n)
	}
	return storage.Send(ctx, len(sent.Whole), func(ctx context.Context) (stored storage.Blob, err error) {
		err = b.creating(ctx, name, func() error {
			if len(ids) == 0 {
				resp, err := client.Upload(ctx, streaming.NopCloser(bytes.NewReader(sent.Whole)), &blockblob.UploadOptions{Metadata: metadata, AccessConditions: conditions(opt.If)})
				stored, _ = describe(name, &sent.Size, resp.ETag, resp.LastModified, metadata)
				return err
			}
			resp, err := client.CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{Metadata: metadata, AccessConditions: conditions(opt.If)})
			stored, _ = describe(name, &sent.Size, resp.ETag, resp.LastModified, metadata)
			return err
		})
		if err != nil {
			return storage.Blob{}, unmet("blob", name, opt.If, err)
		}
		return stored, nil
	})
}
