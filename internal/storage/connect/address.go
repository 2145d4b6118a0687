package connect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/azure"
	"github.com/whorl-mr/whorl/internal/storage/s3"
)

// The accounts that are not named by an endpoint.
const (
	// Own is the account of the store's own blobs, which users name with az:// whatever the store.
	Own = ""
	// S3 is the service that each process's AWS_* variables name.
	S3 = "s3"
)

// Address is a place among blobs: one blob, a prefix or a glob.
type Address struct {
	// Account is Own, S3, or the endpoint of an Azure account. It holds no secret.
	Account string
	// Name is "container/path" or "bucket/key". The part after the slash may be empty.
	Name string

	signed *azure.Address // if the address came with a SAS
}

// IsAddress reports whether a place is meant as an address rather than a local path.
func IsAddress(place string) bool { return strings.Contains(place, "://") }

// ParseAddress reads az://CONTAINER/PATH, s3://BUCKET/PATH, or a blob's address in any Azure account.
func ParseAddress(text string) (Address, error) {
	scheme, name, _ := strings.Cut(text, "://")
	container, path, _ := strings.Cut(name, "/")
	switch strings.ToLower(scheme) {
	case "az":
		if container == "" {
			return Address{}, errors.New("the address names no container; write az://container/prefix")
		}
		container = strings.ToLower(container)
		return Address{Account: Own, Name: container + "/" + path}, storage.CheckContainer(container)
	case "s3", "s3a", "s3n": // the last two are Hadoop's
		if len(container) < 3 || storage.CheckName(container+"/x") != nil {
			// It is not quoted, since it may hold a key and its secret.
			return Address{}, errors.New("the address names no valid bucket; write s3://BUCKET/PATH, and give credentials in the AWS_* variables")
		}
		return Address{Account: S3, Name: container + "/" + path}, nil
	case "https", "http", "abfss", "abfs", "wasbs", "wasb":
		parsed, err := azure.ParseAddress(text)
		a := Address{Account: parsed.Account, Name: parsed.Name}
		if parsed.HasSAS() {
			a.signed = &parsed
		}
		return a, err
	}
	return Address{}, errors.New("an address starts with az://, s3://, https:// or abfss://")
}

// String is the address as users write it, without any SAS.
func (a Address) String() string {
	switch a.Account {
	case Own:
		return "az://" + a.Name
	case S3:
		return "s3://" + a.Name
	}
	return a.Account + "/" + a.Name
}

// Signed reports whether the address carried a token, which must not be stored.
func (a Address) Signed() bool { return a.signed != nil }

// Trusted reports whether a worker may go to this account because a job says so.
// Any other host could be one on the worker's own network.
func (a Address) Trusted() bool {
	if a.Account == Own || a.Account == S3 {
		return true
	}
	parsed, err := azure.ParseAddress(a.container().String())
	return err == nil && parsed.InAzure()
}

func (a Address) container() Address {
	container, _, _ := strings.Cut(a.Name, "/")
	return Address{Account: a.Account, Name: container}
}

// accounts holds the blobs that are open, by container.
var accounts sync.Map

// Open returns the Reliable blobs among which the address lies, and keeps them for the next call.
// It needs the store only for the account Own. An account that does not answer fails as in Open.
func (a Address) Open(ctx context.Context, store *storage.Store, opts ...Option) (storage.Blobs, error) {
	if a.Account == Own {
		return store.Blobs, nil
	}
	if open, ok := accounts.Load(a.container()); ok && !a.Signed() {
		return open.(storage.Blobs), nil
	}
	o := gather(opts)
	var s *storage.Store
	err := o.retry(ctx, func() (err error) {
		s, err = a.connect(ctx, o)
		return err
	})
	if err != nil {
		return nil, unusable(a.container().String(), err)
	}
	blobs := storage.Reliable(s).Blobs
	if !a.Signed() {
		accounts.Store(a.container(), blobs)
	}
	return blobs, nil
}

func (a Address) connect(ctx context.Context, o options) (*storage.Store, error) {
	container := a.container()
	switch {
	case a.Account == S3:
		client, err := s3.Open(ctx, container.Name)
		return storage.Limited(&storage.Store{Blobs: client, Name: container.String()}), err
	case a.Signed():
		return azure.OpenAddress(ctx, *a.signed, o.azure)
	}
	parsed, err := azure.ParseAddress(container.String())
	if err != nil {
		return nil, err
	}
	return azure.OpenAddress(ctx, parsed, o.azure)
}

// CheckWritable fails unless blobs can be written safely in the folder that the address names,
// which ends with a slash. In S3 it tries that out, and removes what it wrote.
func (a Address) CheckWritable(ctx context.Context) error {
	switch a.Account {
	case Own:
		return nil
	case S3:
		return options{}.retry(ctx, func() error {
			client, err := s3.Open(ctx, a.container().Name)
			if err != nil {
				return err
			}
			return client.CheckWrites(ctx, a.Name)
		})
	}
	return fmt.Errorf("Whorl only reads from %s; write to a folder, az://container/prefix or s3://bucket/prefix", a.Account) //nolint:staticcheck // it is a name
}
