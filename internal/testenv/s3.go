package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys of an S3Server's two users, of whom the second may only read. They share one secret.
const (
	S3Key       = "whorl-test"
	S3ReaderKey = "whorl-test-reader"
	S3Secret    = "whorl-test-secret"
)

const s3Users = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": "` + S3Key + `", "secretKey": "` + S3Secret + `"}], "actions": ["Admin", "Read", "List", "Write"]},
	{"name": "reader", "credentials": [{"accessKey": "` + S3ReaderKey + `", "secretKey": "` + S3Secret + `"}], "actions": ["Read", "List"]}]}`

// S3Server is a private SeaweedFS on loopback, with one empty bucket.
type S3Server struct {
	Endpoint, Bucket string
	// Client reaches the server past Whorl's driver.
	Client *minio.Core

	dir     string
	ports   []string
	running *process
}

// S3 starts a server for the length of a test. It skips the test if SeaweedFS is not installed.
func S3(t testing.TB) *S3Server {
	t.Helper()
	server, err := StartS3()
	Require(t, err)
	t.Cleanup(server.Stop)
	return server
}

// EarlyS3 starts a server in the background, for a TestMain whose other tests can run meanwhile.
// Get waits for it, or skips the test that calls it.
func EarlyS3() (get func(testing.TB) *S3Server, stop func()) {
	started := sync.OnceValues(StartS3)
	go func() { _, _ = started() }()
	get = func(t testing.TB) *S3Server {
		t.Helper()
		server, err := started()
		Require(t, err)
		return server
	}
	return get, func() {
		if server, err := started(); err == nil {
			server.Stop()
		}
	}
}

// StartS3 starts a server with its data in the temporary directory, and waits until it takes writes.
func StartS3() (*S3Server, error) {
	weed, err := tool("SeaweedFS", "servers", "bin", "weed")
	if err != nil {
		return nil, err
	}
	port := FreePort()
	s := &S3Server{Endpoint: "http://127.0.0.1:" + port, Bucket: "test-" + strings.ToLower(rand.Text()[:8])}
	s.Client, err = minio.NewCore("127.0.0.1:"+port, &minio.Options{Creds: credentials.NewStaticV4(S3Key, S3Secret, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return nil, err
	}
	s.dir, err = os.MkdirTemp("", "seaweedfs")
	if err != nil {
		return nil, err
	}
	command := []string{
		"env", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1", // one volume at a time, and not seven
		weed, "server", "-s3", "-ip=127.0.0.1", "-dir=.", "-s3.config=users.json", "-s3.port=" + port, "-s3.port.iceberg=0",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1000", "-volume.max=100", "-volume.minFreeSpace=0",
	}
	for _, option := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		s.ports = append(s.ports, FreePort())
		command = append(command, fmt.Sprintf("-%s=%s", option, s.ports[len(s.ports)-1]))
	}
	err = os.WriteFile(filepath.Join(s.dir, "users.json"), []byte(s3Users), 0o600)
	if err == nil {
		s.running, err = startProcess(s.dir, "KILL", s.makeBucket, command...)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// makeBucket makes the bucket, and checks that it takes an object.
func (s *S3Server) makeBucket() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{}) // an earlier try may have made it
	// SeaweedFS 4.18 takes its first write at once, and then holds all others until it is 15 s old.
	for range 2 {
		if _, err := s.Client.PutObject(ctx, s.Bucket, "ready", strings.NewReader("x"), 1, "", "", minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	return s.Client.RemoveObject(ctx, s.Bucket, "ready", minio.RemoveObjectOptions{})
}

// Env returns the variables that lead a client to this server, and keep it from any other source of credentials.
func (s *S3Server) Env() []string { return S3Env(s.Endpoint) }

// S3Env is Env for any endpoint, such as a mock's.
func S3Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=", "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + S3Key, "AWS_SECRET_ACCESS_KEY=" + S3Secret, "AWS_SESSION_TOKEN=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_CONTAINER_CREDENTIALS_FULL_URI=",
	}
}

// Setenv sets NAME=VALUE variables in this process for the length of a test.
func Setenv(t testing.TB, variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// PID is the server's process id.
func (s *S3Server) PID() int { return s.running.pid }

// Stop ends the server and removes its data.
func (s *S3Server) Stop() {
	if s.running != nil {
		s.running.stop()
	}
	_ = os.RemoveAll(s.dir)
	for _, port := range s.ports {
		sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock") // no option moves them
		for _, socket := range sockets {
			_ = os.Remove(socket)
		}
	}
}
