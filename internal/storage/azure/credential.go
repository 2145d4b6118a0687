package azure

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/wire"
)

const (
	signInLimit = 30 * time.Second
	renewAhead  = 5 * time.Minute
)

var storageScope = policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}}

// credential shares one token among the three services, since fetching one
// can take seconds.
type credential struct {
	source azcore.TokenCredential
	mu     sync.Mutex
	token  azcore.AccessToken
}

// signIn fetches a first token. A failure here is the user's to mend; a later
// one is an outage.
func signIn(ctx context.Context, source azcore.TokenCredential) (azcore.TokenCredential, error) {
	var err error
	if source == nil {
		source, err = azidentity.NewDefaultAzureCredential(nil)
	}
	c := &credential{source: source}
	if err == nil {
		c.token, err = c.fetch(ctx, storageScope)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: cannot sign in (run `az login`, or give the machine a managed identity): %s", storage.ErrDenied, storage.Redact(err.Error()))
	}
	return c, nil
}

func (c *credential) fetch(ctx context.Context, opt policy.TokenRequestOptions) (azcore.AccessToken, error) {
	ctx, cancel := context.WithTimeout(ctx, signInLimit)
	defer cancel()
	return c.source.GetToken(ctx, opt)
}

func (c *credential) GetToken(ctx context.Context, opt policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.mu.Lock()
	token := c.token
	c.mu.Unlock()
	if opt.Claims == "" && time.Until(token.ExpiresOn) > renewAhead {
		return token, nil
	}
	token, err := c.fetch(ctx, opt)
	if err != nil {
		return token, wire.Transient(fmt.Errorf("renewing the access token: %w", err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token = token
	return token, nil
}
