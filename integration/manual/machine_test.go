//go:build unix

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// machine is where a reader follows one page. Nothing on it leads to the network.
type machine struct {
	dir, bin, checkout string
	env                []string
	// replacements are pairs of what a page says, and what the test runs in its place.
	replacements []string
}

// goSettings lets the pages' builds use what the tests have already compiled.
var goSettings = sync.OnceValues(func() ([]string, error) {
	names := []string{"GOCACHE", "GOMODCACHE", "CGO_ENABLED", "GOFLAGS"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, err
	}
	var env []string
	for i, value := range strings.Split(string(out), "\n")[:len(names)] {
		env = append(env, names[i]+"="+value)
	}
	env[len(env)-1] += " -ldflags=-s"
	config, err := os.UserConfigDir()
	return append(env, "XDG_CONFIG_HOME="+config, "GOPROXY=off", "GOTOOLCHAIN=local"), err
})

// newMachine starts the servers that a script names.
func newMachine(t *testing.T, script string) *machine {
	checkout, err := filepath.Abs(root)
	check(t, err)
	goEnv, err := goSettings()
	check(t, err)
	m := &machine{dir: t.TempDir(), bin: t.TempDir(), checkout: checkout}
	check(t, os.CopyFS(filepath.Join(m.dir, "examples"), os.DirFS(filepath.Join(root, "examples"))))
	path := []string{m.bin, filepath.Dir(rig.Build(t, rig.Whorl)), os.Getenv("PATH")}
	if strings.Contains(script, "python") {
		path = append([]string{filepath.Dir(testenv.Python(t))}, path...)
	}
	m.env = append(testenv.S3Env("http://127.0.0.1:1"), "HOME="+t.TempDir(), "TMPDIR="+t.TempDir(), "LC_ALL=C", "PATH="+strings.Join(path, ":"))
	m.env = append(m.env, goEnv...)
	m.replace(
		"go install "+module+"/cmd/whorl@latest", "true", "go install ./cmd/whorl", "true", "go run ./cmd/whorl", "whorl",
		"go get "+module, fmt.Sprintf(`{ head -1 go.mod; sed 1d %[1]q/go.mod; } > next.mod && mv next.mod go.mod && cp %[1]q/go.sum . &&
			go mod edit -require=%[2]s@v0.0.0 -replace=%[2]s=%[1]q`, checkout, module))
	if azurite := "UseDevelopmentStorage=true"; strings.Contains(script, azurite) {
		m.replace(azurite, "'"+testenv.Azurite(t)+"'")
	}
	if endpoint := "http://minio.lab:9000"; strings.Contains(script, endpoint) {
		s3 := testenv.S3(t)
		m.replace(endpoint, s3.Endpoint, "YOUR_KEY", testenv.S3Key, "YOUR_SECRET", testenv.S3Secret, "s3://data/", "s3://"+s3.Bucket+"/")
	}
	if strings.Contains(script, "alpha:5432") {
		m.playAlpha(t)
	}
	if strings.Contains(script, "whorl-linux-amd64.tar.gz") {
		m.downloadRelease(t)
	}
	return m
}

func (m *machine) replace(pairs ...string) { m.replacements = append(m.replacements, pairs...) }

// playAlpha stands in for the server that has PostgreSQL and the shared folder.
func (m *machine) playAlpha(t *testing.T) {
	server := testenv.Postgres(t)
	bin, err := testenv.PostgresBin()
	check(t, err)
	m.replace("sudo -u postgres psql", fmt.Sprintf("%q %s", filepath.Join(bin, "psql"), server.URL("postgres", "postgres")),
		"alpha:5432", server.Address, "/mnt/shared", t.TempDir())
}

// downloadRelease has the Makefile pack a release around the binary that is already built, since `make dist` compiles everything anew.
func (m *machine) downloadRelease(t *testing.T) {
	pack := exec.Command("bash", "-ec", `
		cp -R "$1"/{Makefile,LICENSE,README.md,CHANGELOG.md,docs,deploy,examples} .
		mkdir dist && cp "$2" dist/whorl-${4/\//-}
		make -o dist release PLATFORMS=$4
		mv dist/*.tar.gz dist/SHA256SUMS "$3"`, "pack", m.checkout, rig.Build(t, rig.Whorl), m.dir, runtime.GOOS+"/"+runtime.GOARCH)
	pack.Dir = t.TempDir()
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	m.replace("linux-amd64", runtime.GOOS+"-"+runtime.GOARCH, "sudo install whorl/whorl /usr/local/bin/", "install whorl/whorl "+m.bin)
}
