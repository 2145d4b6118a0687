package storage

import (
	"context"
	"errors"
	"io"
	"regexp"
	"sync"
)

// ReadAll returns the whole of a blob.
func ReadAll(ctx context.Context, blobs Blobs, name string) ([]byte, error) {
	r, err := blobs.Get(ctx, name, "", 0, -1)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// UnlessMissing drops ErrNotFound, for calls to which nothing there is an answer.
func UnlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Bytes makes the content of a Put from pieces.
func Bytes(pieces ...[]byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

// secrets matches, in turn: the secret settings of a connection string, a SAS
// signature (also escaped inside another address), an Authorization header, the
// password in a URL or a setting, and anything shaped like an account key.
var secrets = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)((?:account_?key|shared_?access_?(?:key|signature))\s*[=:]\s*)[^;\s"']+` +
		`|((?:\b|%26|%3f|\\u0026)sig(?:=|%3d))[^&;\s"']+` +
		`|(\bSharedKey(?:Lite)? \w+:|\bBearer )[\w.+/=-]{16,}` +
		`|((?:postgres(?:ql)?|s3[an]?):/*[^\s:@/]*:)\S*(@)` +
		`|((?:password|secret_access_key|session_token)\s*=\s*)(?:'[^']*'|[^&\s"]+)` +
		`|[a-z0-9+/]{86}==`)
})

// Redact removes passwords, account keys, SAS signatures and access tokens from text.
func Redact(text string) string {
	return secrets().ReplaceAllString(text, "${1}${2}${3}${4}${6}REDACTED${5}")
}
