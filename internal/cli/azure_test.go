package cli_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// keepsSecret fails if a process has written any of the secrets.
func keepsSecret(r *process, secrets ...string) {
	r.t.Helper()
	for _, secret := range secrets {
		if text := r.stdout.String() + r.said(); strings.Contains(text, secret) || strings.Contains(text, url.QueryEscape(secret)) {
			r.fatalf("the secret %s shows", secret)
		}
	}
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	p := newPlace(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { // a server that hangs up on everyone
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	key := strings.Repeat("Ab9+", 21) + "Ag=="
	spec := fmt.Sprintf("AccountName=test;AccountKey=%s;BlobEndpoint=%[2]s;QueueEndpoint=%[2]s;TableEndpoint=%[2]s", key, "http://"+listener.Addr().String()+"/test")
	remote := p.with("WHORL_STORAGE=" + spec)
	keepsSecret(remote.start("sum", "n.txt", "--json").exits(1).says("cannot use"), key)
	keepsSecret(remote.ok("worker", "--help"), key)
	keepsSecret(remote.start("worker").until("waiting for storage").signal(os.Interrupt).exits(0), key)
	keepsSecret(p.start("jobs", spec, "--json").exits(2), key)
	keepsSecret(p.start("status", spec, "--json").exits(1), key)
	keepsSecret(p.start("sum", "n.txt", "--memory", spec, "--log-format", "json").exits(2), key)

	trap := p.write("trap", "cannot open "+spec)
	keepsSecret(p.start("sum", "n.txt", "--id", "a", "--trap", trap, "--json", "--log-level", "debug").exits(1).says("attempt failed"), key)
	for _, line := range []string{"logs a", "logs a --json", "status a", "status a --json", "jobs --json"} {
		keepsSecret(p.ok(words(line)...).shows("cannot open"), key)
	}
}

func TestOnAzurite(t *testing.T) {
	local := newPlace(t)
	server, err := testenv.StartAzurite()
	testenv.Require(t, err)
	defer server.Stop()
	p := local.with("WHORL_STORAGE=" + server.ConnectionString)
	store, err := connect.Open(t.Context(), server.ConnectionString)
	testenv.Require(t, err)
	defer store.Close()
	text := sequence(100000)
	p.write("in/a.txt", text)
	p.write("in/b.txt", text)

	// The input is uploaded, so that neither the submitter nor its files are needed again.
	r := local.ok("copy", "in", "-o", "out", "--detach", "--id", "up", "--storage", server.ConnectionString).says("'whorl worker --storage ...'")
	keepsSecret(r, server.Key)
	if err := os.RemoveAll(p.path("in")); err != nil {
		t.Fatal(err)
	}
	worker := p.start("worker")
	for range 2 {
		if p.ok("wait", "up").prints(""); p.parts("out") != text+text {
			t.Fatal("the download differs")
		}
	}
	// Only the submitter's own machine takes the destination from the store.
	elsewhere := p.with("XDG_STATE_HOME=" + t.TempDir())
	elsewhere.ok(words("copy n.txt -o out --overwrite --detach --id theirs")...)
	if p.start("wait", "theirs").exits(1).says("another machine", "with -o"); p.parts("out") != text+text {
		t.Fatal("another machine's job has replaced a folder here")
	}
	p.start(words("wait theirs -o out")...).exits(1).says("--overwrite")
	if elsewhere.ok("wait", "theirs"); p.parts("out") != sequence(100) {
		t.Fatal("the submitter's wait has not replaced its destination")
	}
	p.ok(words("copy n.txt -o az://data/copy")...)
	p.start(words("copy az://data/copy -o az://data/copy/again")...).exits(1).says("overlaps the input")
	for dest, blob := range map[string]string{"az://data/gone": "data/gone/_SUCCESS", "az://data/gone.csv": "data/gone.csv"} {
		id := p.ok("copy", "n.txt", "-o", dest, "--sample", "0.5", "--json").json().Job
		p.ok("wait", id).says("was written to")
		testenv.Require(t, store.Blobs.Delete(t.Context(), blob, ""))
		p.start("wait", id).exits(1).says("no longer in " + dest)
	}
	p.ok("ls", "az://data").shows("gone.csv.sample.json")
	p.ok(words("copy n.txt -o az://data/gone.csv")...)
	p.start("ls", "az://data/gone.csv.sample.json").exits(1)
	p.ok(words("sum az://data/copy --add n.txt --start -292")...).prints(sumOutput)

	credential, err := azblob.NewSharedKeyCredential(server.Account, server.Key)
	if err != nil {
		t.Fatal(err)
	}
	token, err := sas.BlobSignatureValues{ContainerName: "data", Permissions: "rl", ExpiryTime: time.Now().Add(time.Hour), Version: "2021-12-02"}.SignWithSharedKey(credential)
	if err != nil {
		t.Fatal(err)
	}
	address := server.Blob + "/data/copy/part-00000?" + token.Encode()
	for _, args := range [][]any{{"sum", address, "--add", address, "--id", "signed", "--json"}, {"status", "signed"}} {
		keepsSecret(p.ok(args...).shows("5342"), token.Signature(), server.Key)
	}
	if spec, err := ledger.New(store).Spec(t.Context(), "signed"); err != nil || strings.Contains(fmt.Sprintf("%+v %s", spec, spec.Flags), "sig=") {
		t.Errorf("the stored spec is %+v: %v", spec, err)
	}
	keepsSecret(worker.signal(os.Interrupt).exits(0), token.Signature(), server.Key)

	p.ok("sum", "-", "--slots", "1", strings.NewReader(sequence(100))).prints(sumOutput)
	wrong := strings.Replace(server.ConnectionString, server.Key, strings.Repeat("A", 86)+"==", 1)
	local.start("sum", "n.txt", "--storage", wrong).exits(1).says("access denied", "whorl doctor")
}
