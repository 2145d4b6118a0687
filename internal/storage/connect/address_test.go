package connect

import (
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"az://Data":                      "az://data/",
		"s3a://my.bucket--1/a b/%41?.gz": "s3://my.bucket--1/a b/%41?.gz",
		"abfss://data@acct.dfs.core.windows.net/x?sig=s3cr3t": "https://acct.blob.core.windows.net/data/x",
		"az://a--b/x": "", "az:///x": "", "s3://": "", "s3://key:s3cr3t@bucket/x": "", "gs://bucket/x": "",
	} {
		a, err := ParseAddress(text)
		if err != nil && (want != "" || strings.Contains(err.Error(), "s3cr3t")) || err == nil && (a.String() != want || !a.Trusted()) {
			t.Errorf("%s gave %s and %v, want %q", text, a, err, want)
		}
	}
	if a, err := ParseAddress("http://127.0.0.1:1/account/data/x"); err != nil || a.Trusted() {
		t.Errorf("workers would call %s: %v", a, err)
	}
}

func TestPasswordsAreRedacted(t *testing.T) {
	for text, want := range map[string]string{
		"use postgres://me:s3/cr@3t@host:5432/db now": "use postgres://me:REDACTED@host:5432/db now",
		"postgresql://host/db?password=s3cr3t&a=b":    "postgresql://host/db?password=REDACTED&a=b",
		"host=a password='s3 cr3t' user=b":            "host=a password=REDACTED user=b",
		"PGPASSWORD=s3cr3t AWS_SECRET_ACCESS_KEY=a/b": "PGPASSWORD=REDACTED AWS_SECRET_ACCESS_KEY=REDACTED",
		"s3://key:s3cr3t@bucket/x":                    "s3://key:REDACTED@bucket/x",
		"postgres://me@host:5432/db s3://b/12:00@x":   "postgres://me@host:5432/db s3://b/12:00@x",
	} {
		if got := storage.Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"az://data/x", "s3://bucket/a b", "https://acct.blob.core.windows.net/data/x?sig=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil || a.Account != Own && a.Account != S3 {
			return
		}
		if again, err := ParseAddress(a.String()); err != nil || again != a {
			t.Errorf("%q is %s, which reads back as %s: %v", text, a, again, err)
		}
	})
}
