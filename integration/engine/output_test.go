package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func TestOneFileOnAzuriteHasTheEmbeddedBytes(t *testing.T) {
	local, cloud := rig.New(t, ""), rig.New(t, testenv.Azurite(t))
	cloud.Workers(2)
	count := func(output string, more ...string) []string {
		return append([]string{"wordcount", filepath.Join(local.Dir, "words.txt"), "--reducers", "3", "-o", output}, more...)
	}
	local.Write("words.txt", words(20_000))
	read := func(site *rig.Site, name string) string {
		data, err := os.ReadFile(filepath.Join(site.Dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, name := range []string{"counts.parquet", "counts.csv.gz"} {
		blob := "az://results/" + name
		local.Run(count(name)...)
		cloud.Run(count(blob)...)
		cloud.Run("cp", blob, name)
		if read(cloud, name) != read(local, name) {
			t.Errorf("%s has other bytes on Azurite", name)
		}
	}
	if second := cloud.Try(count("az://results/counts.parquet")...); second.Code == 0 || !strings.Contains(second.Stderr, "--overwrite") {
		t.Errorf("a second job was not refused: %s", second.Stderr)
	}
	cloud.Run(count("az://results/counts.parquet", "--overwrite")...)
	cloud.Run(count("download.parquet")...)
	if read(cloud, "download.parquet") != read(local, "counts.parquet") {
		t.Error("a downloaded file has other bytes")
	}
}
