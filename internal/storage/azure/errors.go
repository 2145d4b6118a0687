package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/whorl-mr/whorl/internal/storage"
)

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && slices.Contains(codes, e.ErrorCode)
}

// explain maps an error of the SDK to the contract's, in one line with no secret.
func explain(kind, name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*azcore.ResponseError](err); ok {
		err = refusal(kind, e)
	} else if !errors.Is(err, storage.ErrTransient) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(storage.Redact(err.Error()))
	}
	return fmt.Errorf("%s %s: %w", kind, name, err)
}

func refusal(kind string, e *azcore.ResponseError) error {
	reply := strings.TrimSpace(fmt.Sprintf("HTTP %d %.64s", e.StatusCode, e.ErrorCode))
	denied := func(advice string) error { return fmt.Errorf("%w (%s): %s", storage.ErrDenied, reply, advice) }
	switch e.ErrorCode {
	case "BlobNotFound", "ContainerNotFound", "TableNotFound", "EntityNotFound", "QueueNotFound", "MessageNotFound", "PopReceiptMismatch":
		return storage.ErrNotFound
	case "ResourceNotFound":
		switch kind {
		case "table":
			return storage.ErrNotFound
		case "blob":
			return denied("the account's name is wrong, or the container is not public; check the name, or add a SAS token")
		}
	case "ConditionNotMet", "TargetConditionNotMet", "BlobAlreadyExists", "EntityAlreadyExists", "UpdateConditionNotSatisfied":
		return storage.ErrConflict
	case "ContainerBeingDeleted", "TableBeingDeleted", "QueueBeingDeleted",
		"InvalidBlockList": // another writer's commit discarded our blocks
		return fmt.Errorf("%w (%s)", storage.ErrTransient, reply)
	case "InvalidResourceName", "OutOfRangeInput":
		return fmt.Errorf("%w (%s): a name is not valid; a container's has 3 to 63 characters", storage.ErrLimit, reply)
	case "RequestBodyTooLarge", "EntityTooLarge", "BlockCountExceedsLimit":
		return fmt.Errorf("%w (%s): the data is too large for Azure; write a folder in place of one file, or lower --split-size", storage.ErrLimit, reply)
	case "AuthorizationPermissionMismatch":
		return denied("the identity needs the role Storage " + strings.ToUpper(kind[:1]) + kind[1:] + " Data Contributor, or the SAS more permissions")
	case "PublicAccessNotPermitted", "NoAuthenticationInformation":
		return denied("the account needs credentials; add a SAS token, or sign in with az login")
	}
	switch status := e.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return denied("check the key or SAS, its expiry, the account's firewall and this machine's clock")
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return fmt.Errorf("%w (%s)", storage.ErrTransient, reply)
	}
	return fmt.Errorf("the %s service refused (%s); check the account's name and endpoints", kind, reply)
}

// unmet turns the ErrNotFound of a write that names an ETag into ErrConflict.
func unmet(kind, name string, cond storage.Condition, err error) error {
	if err = explain(kind, name, err); cond.ETag != "" && errors.Is(err, storage.ErrNotFound) {
		return fmt.Errorf("%s %s: %w", kind, name, storage.ErrConflict)
	}
	return err
}
