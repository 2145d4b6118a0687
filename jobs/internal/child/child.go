// Package child owns what the jobs that run their submitter's programs share: an
// environment without credentials, a working folder, and processes that never outlive the worker.
package child

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl"
)

// CheckFiles refuses two files that would have one name in the working folder.
func CheckFiles(files []whorl.Tree) error {
	named := map[string]whorl.Tree{}
	for _, file := range files {
		name := filepath.Base(string(file))
		if other, ok := named[name]; ok && other != file {
			return fmt.Errorf("%s and %s would have the same name in the working folder; rename one", other, file)
		}
		named[name] = file
	}
	return nil
}

// Prepare makes dir a working folder that holds the files, and returns the environment of a program that runs there.
func Prepare(t *whorl.Task, dir string, files []whorl.Tree) (env []string, err error) {
	temp := filepath.Join(dir, ".tmp")
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return nil, err
	}
	for _, file := range files {
		if err := file.Link(t, dir); err != nil {
			return nil, err
		}
	}
	// As in Hadoop, a file in the working folder can be run by its bare name.
	path := dir + string(os.PathListSeparator) + os.Getenv("PATH")
	return append(slices.DeleteFunc(os.Environ(), isCredential), "PWD="+dir, "TMPDIR="+temp, "PATH="+path), nil
}

// isCredential reports whether a NAME=VALUE could give access to storage: by
// its name, or because it holds a connection string or a signed address.
func isCredential(variable string) bool {
	name, value, _ := strings.Cut(strings.ToUpper(variable), "=")
	for _, prefix := range []string{
		"WHORL_", "AZURE", "AZURITE_", "AZCOPY_", "AZ_BATCH_AUTH", "ARM_", "IDENTITY_", "IMDS_", "MSI_", "ACTIONS_ID_TOKEN_",
		"AWS_ACCESS_KEY", "AWS_SECRET", "AWS_SESSION_TOKEN", "AWS_CONTAINER_", "AWS_WEB_IDENTITY", "PGPASS", "PGSERVICE", "PGSSL",
	} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.Contains(value, "ACCOUNTKEY=") || strings.Contains(value, "SHAREDACCESSSIGNATURE=") ||
		strings.Contains(value, "SV=") && strings.Contains(value, "SIG=") || strings.HasPrefix(value, "POSTGRES") && strings.Contains(value, "@")
}
