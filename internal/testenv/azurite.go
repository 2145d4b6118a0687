package testenv

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// exitWithParent ends Node when its standard input closes, so that Azurite
// does not outlive a test that is killed.
const exitWithParent = `data:text/javascript,process.stdin.on("end",()=>process.exit()).resume()`

// AzuriteServer is a private emulator on loopback, with its data in memory.
type AzuriteServer struct {
	ConnectionString   string
	Account, Key       string // the key is fresh for each server
	Blob, Queue, Table string // the endpoints, with the account as their path

	cmd *exec.Cmd
	dir string
}

// Azurite starts a server for the length of a test and returns its connection
// string. It skips the test if Azurite is not installed.
func Azurite(t testing.TB) string {
	t.Helper()
	server, err := StartAzurite()
	Require(t, err)
	t.Cleanup(server.Stop)
	return server.ConnectionString
}

// Require skips a test if err is ErrNotInstalled, and fails it on any other error.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// StartAzurite starts a server on free ports, with any further options of Azurite's, and waits until it is ready.
func StartAzurite(options ...string) (*AzuriteServer, error) {
	script, err := tool("Azurite", "azurite", "node_modules", "azurite", "dist", "src", "azurite.js")
	if err != nil {
		return nil, err
	}
	key := make([]byte, 64)
	_, _ = rand.Read(key)
	s := &AzuriteServer{Account: "whorltest", Key: base64.StdEncoding.EncodeToString(key)}
	if s.dir, err = os.MkdirTemp("", "azurite"); err != nil {
		return nil, err
	}
	if err := s.start(script, options); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting Azurite: %w", err)
	}
	s.ConnectionString = fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s;QueueEndpoint=%s;TableEndpoint=%s",
		s.Account, s.Key, s.Blob, s.Queue, s.Table)
	return s, nil
}

func (s *AzuriteServer) start(script string, options []string) error {
	// No flag relaxes Azurite's checks: the driver must pass them as they are.
	args := []string{"--import", exitWithParent, script, "--inMemoryPersistence", "--disableTelemetry", "--silent"}
	for _, service := range []string{"--blob", "--queue", "--table"} {
		args = append(args, service+"Host", "127.0.0.1", service+"Port", "0")
	}
	s.cmd = exec.Command("node", append(args, options...)...)
	s.cmd.Dir, s.cmd.Env = s.dir, append(os.Environ(), "AZURITE_ACCOUNTS="+s.Account+":"+s.Key)
	if _, err := s.cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := s.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.cmd.Stderr = s.cmd.Stdout
	if err := s.cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(startLimit, func() { _ = s.cmd.Process.Kill() }).Stop()

	listening := regexp.MustCompile(`(Blob|Queue|Table) service is successfully listening at (\S+)`)
	endpoints := map[string]*string{"Blob": &s.Blob, "Queue": &s.Queue, "Table": &s.Table}
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(out, &said)); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			*endpoints[m[1]] = m[2] + "/" + s.Account
		}
		if s.Blob != "" && s.Queue != "" && s.Table != "" {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return nil
		}
	}
	return fmt.Errorf("it ended before it was ready:\n%s", &said)
}

// PID is the server's process id.
func (s *AzuriteServer) PID() int { return s.cmd.Process.Pid }

// Stop ends the server, and with it the data.
func (s *AzuriteServer) Stop() {
	if s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
	_ = os.RemoveAll(s.dir)
}
