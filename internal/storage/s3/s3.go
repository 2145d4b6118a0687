// Package s3 owns blobs in Amazon S3 and in servers that are compatible with it.
//
// S3 differs from the contract in two ways. Its listings carry no metadata, so
// List asks about each object unless the caller wants no tags. And its ETag is a
// hash of the content, which comes back when equal content does. The driver's
// ETag is therefore S3's joined to a token that each write leaves in the
// object's metadata; upload.go tells how a conditional write keeps to both.
package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

const (
	// stall is how long a request may make no progress. S3 sends white space while it copies or completes.
	stall = time.Minute
	// firstAnswer is how soon a server must show that it exists.
	firstAnswer = 5 * time.Second
	// metadataLimit bounds a request to EC2's metadata service, which elsewhere never answers.
	metadataLimit = time.Second
)

// Client is the storage.Blobs of one region of a service. Names have the form "bucket/key".
// It creates no bucket.
type Client struct {
	core      *minio.Core
	anonymous bool
}

// Open returns a client for the region that holds a bucket, set up by the AWS_* variables.
// It fails if the server, the credentials or the bucket's name are wrong.
func Open(ctx context.Context, bucket string) (*Client, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must have the form https://HOST or http://HOST:PORT")
	}
	creds, err := findCredentials()
	if err != nil {
		return nil, err
	}
	c := &Client{anonymous: creds == nil}
	options := minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", MaxRetries: 1, // one try, as the contract asks
		Region:    cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		Transport: guardedDeletes{wire.Transport{Pool: wire.NewPool(), Stall: stall}},
	}
	err = c.connect(ctx, endpoint.Host, options, bucket)
	if region := minio.ToErrorResponse(err).Region; region != "" && region != options.Region {
		options.Region = region
		err = c.connect(ctx, endpoint.Host, options, bucket)
	}
	switch code := minio.ToErrorResponse(err).Code; {
	case err == nil, code == "NoSuchKey", code == "AccessDenied": // a policy may cover only a part of the bucket
		return c, nil
	case code == "NoSuchBucket":
		return nil, fmt.Errorf("%s has no bucket %s; check the name and AWS_ENDPOINT_URL, or create the bucket", endpoint.Host, bucket)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, wire.Transient(fmt.Errorf("no answer from %s in %v; check AWS_ENDPOINT_URL and this machine's network", endpoint.Host, firstAnswer))
	}
	return nil, c.explain("", err)
}

// connect makes the client and asks for an object that need not exist. Unlike that of a HEAD, the reply says what is wrong.
func (c *Client) connect(ctx context.Context, host string, options minio.Options, bucket string) (err error) {
	c.core, err = minio.NewCore(host, &options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, firstAnswer)
	defer cancel()
	body, _, _, err := c.core.GetObject(ctx, bucket, ".whorl-check", minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	return body.Close()
}

// findCredentials tries the sources in the order of the AWS tools. It returns nil if none has any.
func findCredentials() (*credentials.Credentials, error) {
	type source struct {
		provider credentials.Provider
		// asked says that the user has chosen this source, so that its failure is an error.
		asked bool
	}
	isSet := func(name string) bool { return os.Getenv(name) != "" }
	sources := []source{
		{&credentials.EnvAWS{}, isSet("AWS_ACCESS_KEY_ID") || isSet("AWS_SECRET_ACCESS_KEY")},
		{&credentials.FileAWSCredentials{}, isSet("AWS_PROFILE")},
	}
	if isSet("AWS_WEB_IDENTITY_TOKEN_FILE") || isSet("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") || isSet("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
		sources = append(sources, source{&credentials.IAM{Client: &http.Client{Timeout: firstAnswer}}, true})
	} else if !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		noProxy := &http.Client{Timeout: metadataLimit, Transport: &http.Transport{}}
		sources = append(sources, source{&credentials.IAM{Client: noProxy, Endpoint: os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")}, false})
	}
	for _, s := range sources {
		creds := credentials.New(s.provider)
		value, err := creds.GetWithContext(nil)
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			return creds, nil
		}
		if s.asked {
			return nil, fmt.Errorf("%w: the AWS credentials cannot be loaded; check the AWS_* variables that are set: %w", storage.ErrDenied, cmp.Or(err, errors.New("the key's id or its secret is missing")))
		}
	}
	return nil, nil // requests then go unsigned, which a public bucket allows
}

// CheckWrites tries out, under a prefix, what publishing there depends on: the permissions, and that
// the server keeps to conditions. Some compatible servers accept them and write all the same.
func (c *Client) CheckWrites(ctx context.Context, prefix string) error {
	name := prefix + ".whorl-check-" + rand.Text()[:8]
	put := func(cond storage.Condition) error {
		_, err := c.newUpload(name, storage.PutOptions{If: cond}).putWhole(ctx, []byte("probe"))
		return err
	}
	if err := put(storage.Condition{Absent: true}); err != nil {
		return err
	}
	var err error
	for _, unmet := range []storage.Condition{{Absent: true}, {ETag: strings.Repeat("0", 32)}} {
		refusal := put(unmet)
		if refusal == nil {
			refusal = errors.New("the server ignores the conditions on a write (If-None-Match and If-Match), without which a late worker could damage a result; upgrade the server, or write elsewhere")
		}
		if !errors.Is(refusal, storage.ErrConflict) {
			err = refusal
		}
	}
	mayListUploads := c.AbortUploads(ctx, name, func(string) bool { return false })
	return cmp.Or(err, mayListUploads, c.Delete(context.WithoutCancel(ctx), name, ""))
}

// Versioned reports whether a bucket keeps what is deleted. It says no if it may not ask.
func (c *Client) Versioned(ctx context.Context, bucket string) bool {
	config, err := c.core.GetBucketVersioning(ctx, bucket)
	return err == nil && config.Enabled()
}

type ifMatchKey struct{}

// guardedDeletes adds the If-Match that a request's context holds, since the library has no option for it on a DELETE.
type guardedDeletes struct{ http.RoundTripper }

func (g guardedDeletes) RoundTrip(req *http.Request) (*http.Response, error) {
	if etag, ok := req.Context().Value(ifMatchKey{}).(string); ok && req.Method == http.MethodDelete {
		req = req.Clone(req.Context())
		req.Header.Set("If-Match", `"`+etag+`"`)
	}
	return g.RoundTripper.RoundTrip(req)
}
