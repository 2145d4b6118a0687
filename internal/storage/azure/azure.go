// Package azure owns the storage driver for Azure Storage and its emulator
// Azurite, and the forms in which users name an account.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

// prefix starts the name of every table and queue.
const prefix = "whorl"

// How long a request may make no progress. Azure spends up to 5 s on a page of
// a query; a blob's copy or commit takes as long as it takes.
const (
	briefStall = 10 * time.Second
	blobStall  = time.Minute
	// firstAnswer is how soon an account must show that it exists.
	firstAnswer = 5 * time.Second
)

// Options replace what the driver would take from its surroundings.
type Options struct {
	// Credential signs in where there is no key or SAS. The default is
	// azidentity's chain: environment, workload or managed identity, Azure CLI.
	Credential azcore.TokenCredential
	// Transport carries the requests.
	Transport http.RoundTripper
}

func (o Options) pool() http.RoundTripper {
	if o.Transport != nil {
		return o.Transport
	}
	return wire.NewPool()
}

// Open returns the store that a connection string or an account's URL names.
// It signs in if it must, but makes no request to the account.
func Open(ctx context.Context, spec string, opt Options) (*storage.Store, error) {
	a, err := parseAccount(spec)
	if err != nil {
		return nil, err
	}
	if a.key == "" && a.sas == "" {
		if a.token, err = signIn(ctx, opt.Credential); err != nil {
			return nil, fmt.Errorf("%s: %w", a.blob, err)
		}
	}
	pool := opt.pool()
	b, blobErr := a.blobs(pool)
	t, tableErr := a.tables(pool)
	q, queueErr := a.queues(pool)
	if err := errors.Join(blobErr, tableErr, queueErr); err != nil {
		return nil, errors.New(storage.Redact(err.Error()))
	}
	return storage.Limited(&storage.Store{
		Blobs: b, Tables: tables{t}, Queues: queues{q}, Name: a.blob, DropTable: tables{t}.drop, DropQueue: queues{q}.drop,
		Inspect: b.inspect,
		Close: func() error {
			(&http.Client{Transport: pool}).CloseIdleConnections()
			return nil
		},
	}), nil
}

// OpenAddress returns a store that has only the Blobs of the account in an
// address. Without a SAS it reads anonymously if the container is public, and
// else signs in; a token goes to Azure's own hosts only.
func OpenAddress(ctx context.Context, addr Address, opt Options) (*storage.Store, error) {
	a, pool := account{blob: addr.Account, sas: addr.sas}, opt.pool()
	b, err := a.blobs(pool)
	if err != nil {
		return nil, errors.New(storage.Redact(err.Error()))
	}
	brief, cancel := context.WithTimeout(ctx, firstAnswer)
	defer cancel()
	signedIn := func(ctx context.Context) (storage.Blobs, error) {
		token, err := signIn(ctx, opt.Credential)
		if err != nil {
			return nil, err
		}
		return account{blob: addr.Account, token: token}.blobs(pool)
	}
	var found storage.Blobs = b
	// A denial is no verdict yet: a SAS may be for one blob only.
	switch _, err := b.Stat(brief, addr.container()+"/"+prefix); {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, wire.Transient(fmt.Errorf("no answer in %v; check the address and this machine's network", firstAnswer))
	case storage.UnlessMissing(err) != nil && !errors.Is(err, storage.ErrDenied):
		return nil, err
	case a.sas != "" || !addr.azure:
	case errors.Is(err, storage.ErrDenied):
		found, err = signedIn(ctx)
		if err != nil {
			return nil, err
		}
	default:
		found = publicBlobs{b, signedIn}
	}
	return storage.Limited(&storage.Store{Blobs: found, Name: addr.Account}), nil
}

// publicBlobs reads a public container anonymously. One that is public at the level
// "blob" refuses anonymous listings, so it signs in for those when it must.
type publicBlobs struct {
	storage.Blobs
	signIn func(context.Context) (storage.Blobs, error)
}

func (p publicBlobs) List(ctx context.Context, prefix string) ([]storage.Blob, error) {
	list, err := p.Blobs.List(ctx, prefix)
	if !errors.Is(err, storage.ErrDenied) {
		return list, err
	}
	signedIn, err := p.signIn(ctx)
	if err != nil {
		return nil, fmt.Errorf("the container's blobs are public, but its listing is not, so name one blob or sign in: %w", err)
	}
	return signedIn.List(ctx, prefix)
}

func (a account) url(endpoint string) string {
	if a.sas == "" {
		return endpoint + "/"
	}
	return endpoint + "/?" + a.sas
}

// clientOptions turn off the SDK's retries, which would hide a lost reply.
func clientOptions(pool http.RoundTripper, stall time.Duration, policies ...policy.Policy) azcore.ClientOptions {
	return azcore.ClientOptions{
		Transport:       wire.Transport{Pool: pool, Stall: stall},
		Retry:           policy.RetryOptions{MaxRetries: -1},
		Telemetry:       policy.TelemetryOptions{Disabled: true},
		PerCallPolicies: policies,
	}
}

func (a account) blobs(pool http.RoundTripper) (blobs, error) {
	opt := &service.ClientOptions{ClientOptions: clientOptions(pool, blobStall, pinVersion{})}
	b := blobs{account: a}
	var err error
	switch {
	case a.key != "":
		var key *service.SharedKeyCredential
		if key, err = service.NewSharedKeyCredential(a.name, a.key); err == nil {
			b.client, err = service.NewClientWithSharedKeyCredential(a.url(a.blob), key, opt)
		}
	case a.token != nil:
		b.client, err = service.NewClient(a.url(a.blob), a.token, opt)
	default:
		b.client, err = service.NewClientWithNoCredential(a.url(a.blob), opt)
	}
	return b, err
}

func (a account) tables(pool http.RoundTripper) (*aztables.ServiceClient, error) {
	opt := &aztables.ClientOptions{ClientOptions: clientOptions(pool, briefStall, leanReplies{})}
	if a.token != nil {
		return aztables.NewServiceClient(a.url(a.table), a.token, opt)
	}
	if a.key == "" {
		return aztables.NewServiceClientWithNoCredential(a.url(a.table), opt)
	}
	key, err := aztables.NewSharedKeyCredential(a.name, a.key)
	if err != nil {
		return nil, err
	}
	return aztables.NewServiceClientWithSharedKey(a.url(a.table), key, opt)
}

func (a account) queues(pool http.RoundTripper) (*azqueue.ServiceClient, error) {
	opt := &azqueue.ClientOptions{ClientOptions: clientOptions(pool, briefStall, pinVersion{})}
	if a.token != nil {
		return azqueue.NewServiceClient(a.url(a.queue), a.token, opt)
	}
	if a.key == "" {
		return azqueue.NewServiceClientWithNoCredential(a.url(a.queue), opt)
	}
	key, err := azqueue.NewSharedKeyCredential(a.name, a.key)
	if err != nil {
		return nil, err
	}
	return azqueue.NewServiceClientWithSharedKeyCredential(a.url(a.queue), key, opt)
}

// pinVersion asks for a version of the protocol that Azurite and every Azure
// region accept. The SDK's own is newer.
type pinVersion struct{}

func (pinVersion) Do(req *policy.Request) (*http.Response, error) {
	req.Raw().Header["x-ms-version"] = []string{"2025-11-05"} // not Set: the SDK spells it in lower case
	return req.Next()
}

// creating makes a write, and if its container, table or queue is missing,
// creates that and makes the write again.
func creating(ctx context.Context, request storage.Usage, write, create func() error) error {
	err := write()
	if !hasCode(err, "ContainerNotFound", "TableNotFound", "QueueNotFound") {
		return err
	}
	storage.Count(ctx, request)
	if err := create(); err != nil && !hasCode(err, "ContainerAlreadyExists", "TableAlreadyExists", "QueueAlreadyExists") {
		return err
	}
	storage.Count(ctx, request)
	return write()
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
