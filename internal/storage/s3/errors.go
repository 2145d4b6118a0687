package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

// explain maps an error of the library to the contract's, in one line with no secret. The name may be empty.
func (c *Client) explain(name string, err error) error {
	request, unanswered := errors.AsType[*url.Error](err)
	reply, refused := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
	case refused:
		err = c.refusal(reply)
	case unanswered && errors.Is(err, storage.ErrTransient):
		err = request.Err
	case unanswered, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = wire.Transient(err)
	}
	if name == "" {
		return err
	}
	return fmt.Errorf("s3://%s: %w", name, err)
}

func (c *Client) refusal(e minio.ErrorResponse) error {
	denied := func(advice string) error { return fmt.Errorf("%w (%s): %s", storage.ErrDenied, e.Code, advice) }
	switch e.Code {
	case "NoSuchKey", "NoSuchBucket":
		return storage.ErrNotFound
	case "PreconditionFailed":
		return storage.ErrConflict
	case "NoSuchUpload", // a rival writer or a sweep has aborted it
		"ConditionalRequestConflict", "OperationAborted", "BadDigest", "IncompleteBody", "RequestTimeout", "SlowDown", "InternalError":
		return fmt.Errorf("%w (%s)", storage.ErrTransient, e.Code)
	case "KeyTooLongError", "InvalidBucketName":
		return fmt.Errorf("%w (%s): check the bucket's name, and that the path has at most 1,024 bytes", storage.ErrLimit, e.Code)
	case "EntityTooLarge":
		return fmt.Errorf("%w (%s): the data is too large for this server; write a folder in place of one file, or lower --split-size", storage.ErrLimit, e.Code)
	case "InvalidAccessKeyId":
		return denied("the server does not know this key; check AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL")
	case "SignatureDoesNotMatch":
		return denied("check AWS_SECRET_ACCESS_KEY")
	case "ExpiredToken", "InvalidToken":
		return denied("the session has expired; get a new AWS_SESSION_TOKEN")
	case "RequestTimeTooSkewed":
		return denied("this machine's clock differs from the server's; set it by NTP")
	case "InvalidObjectState":
		return denied("the object is archived, and must be restored first")
	}
	switch status := e.StatusCode; {
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && c.anonymous:
		return denied("no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return denied("reading needs s3:GetObject and s3:ListBucket, " +
			"and writing also s3:PutObject, s3:DeleteObject, s3:ListBucketMultipartUploads and s3:AbortMultipartUpload")
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return fmt.Errorf("%w (HTTP %d %.64s)", storage.ErrTransient, status, e.Code)
	}
	message := strings.Join(strings.Fields(storage.Redact(e.Message)), " ")
	return fmt.Errorf("the server refused (HTTP %d %.64s: %.200s); check AWS_ENDPOINT_URL and AWS_REGION", e.StatusCode, e.Code, message)
}
