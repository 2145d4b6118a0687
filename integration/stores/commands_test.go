package stores

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// refused runs a command that must fail with a text, and show none of the secrets.
func refused(t *testing.T, site *rig.Site, want string, args ...string) {
	t.Helper()
	r := site.Try(args...)
	if said := r.Stdout + r.Stderr; r.Code == 0 || !strings.Contains(said, want) || strings.Contains(said, "s3cr3t") || strings.Contains(said, testenv.S3Secret) {
		t.Errorf("%v: want a failure with %q, got %+v", args, want, r)
	}
}

func with(site *rig.Site, env ...string) *rig.Site {
	changed := *site
	changed.Env = slices.Concat(site.Env, env)
	return &changed
}

// listed returns the names that ls gives, or none if it fails.
func listed(t *testing.T, site *rig.Site, place string) (names []string) {
	t.Helper()
	var list struct{ Files []struct{ Name string } }
	testenv.Require(t, json.Unmarshal([]byte(site.Try("ls", place, "--json").Stdout), &list))
	for _, file := range list.Files {
		names = append(names, strings.TrimPrefix(file.Name, place))
	}
	return names
}

func TestCommands(t *testing.T) {
	t.Parallel()
	server, s3 := testenv.Postgres(t), s3Server(t)
	bucket, text := "s3://"+s3.Bucket, words(5000)
	embedded := func(t *testing.T) *rig.Site {
		site := with(rig.New(t, ""), s3.Env()...)
		site.Write("text.txt", text)
		return site
	}
	sorted := embedded(t).Run("sort", "text.txt")

	t.Run("S3 as input and output of the embedded store", func(t *testing.T) {
		site := embedded(t)
		site.Run("cp", "text.txt", bucket+"/io/in/")
		site.Run("sort", bucket+"/io/in/*.txt", "-o", bucket+"/io/out", "--reducers", "3")
		refused(t, site, "--overwrite", "sort", "text.txt", "-o", bucket+"/io/out")
		refused(t, site, "overlaps the input", "sort", bucket+"/io/out", "-o", bucket+"/io/out/again")
		for range 2 { // the second result has the very bytes, and so the ETags, of the first
			site.Run("sort", "text.txt", "-o", bucket+"/io/out", "--reducers", "1", "--overwrite")
		}
		if got := listed(t, site, bucket+"/io/out/"); !slices.Equal(got, []string{"_SUCCESS", "part-00000"}) || site.Run("sort", bucket+"/io/out") != sorted {
			t.Errorf("the destination holds %q, or other bytes", got)
		}
		site.Run("wordcount", "text.txt", "-o", bucket+"/io/counts.csv")
		site.Run("wordcount", "text.txt", "-o", "want/counts.csv")
		site.Run("cp", bucket+"/io/counts.csv", "got/")
		if checksums(t, filepath.Join(site.Dir, "got")) != checksums(t, filepath.Join(site.Dir, "want")) {
			t.Error("one file in S3 differs from a local one")
		}
	})

	t.Run("cp and ls", func(t *testing.T) {
		site := embedded(t)
		for _, name := range []string{"_SUCCESS", "a b+c.txt", "deep/empty", "deep/z.txt"} {
			site.Write("tree/"+name, strings.Repeat(name, 2000*strings.Count(name, ".")))
		}
		hops := []string{"./tree/", "az://data/tree", bucket + "/cp/one", bucket + "/cp/two", "az://data/again", "back"}
		for i := range hops[1:] {
			site.Run("cp", hops[i], hops[i+1])
		}
		if !slices.Equal(listed(t, site, "back"), listed(t, site, "tree")) || site.Run("sort", "back") != site.Run("sort", "tree") {
			t.Errorf("came back as %q", listed(t, site, "back"))
		}
		site.Run("cp", bucket+"/cp/one/**/*.txt", "some")
		site.Run("cp", "text.txt", bucket+"/cp/one/deep")
		site.Run("cp", "text.txt", "some")
		for place, want := range map[string][]string{"some/": {"a b+c.txt", "deep/z.txt", "text.txt"}, bucket + "/cp/one/deep/": {"empty", "text.txt", "z.txt"}} {
			if got := listed(t, site, place); !slices.Equal(got, want) {
				t.Errorf("%s holds %q, want %q", place, got, want)
			}
		}
		refused(t, site, "--overwrite", "cp", "tree", bucket+"/cp/one")
		refused(t, site, "--overwrite", "cp", "text.txt", "back/_SUCCESS")
		refused(t, site, "the very file", "cp", "tree", "tree", "--overwrite")
		refused(t, site, "no blobs at", "cp", bucket+"/cp/none", "none")
		site.Run("cp", "tree", bucket+"/cp/one", "--overwrite")
	})

	t.Run("input is read in place or uploaded once", func(t *testing.T) {
		site := onPostgres(t, server)
		site.Run("jobs", "--blobs", "shared")
		site.Write("shared/text.txt", text)
		site.Write("text.txt", text)
		testenv.Require(t, os.Symlink("../text.txt", filepath.Join(site.Dir, "shared", "link.txt")))
		uploads := func(want int, after string) {
			t.Helper()
			if got := listed(t, site, "az://whorl/uploads/"); len(got) != want {
				t.Errorf("after %s the uploads are %q", after, got)
			}
		}
		site.Detach("sort", "shared/text.txt", "--id", "mounted")
		uploads(0, "a file in the shared folder")
		site.Detach("sort", "shared/link.txt", "--id", "linked")
		uploads(1, "a link out of it")
		site.Detach("sort", site.Write("copy.txt", text), "--id", "again")
		uploads(1, "the same content")
		site.Detach("sort", site.Write("copy.txt", strings.ToUpper(text)), "--id", "changed")
		site.Run("gc", "--retention", "0s")
		uploads(2, "other content, and gc beside live jobs")
		site.Workers(1)
		for _, id := range []string{"mounted", "linked", "again", "changed"} {
			if got := site.Run("wait", id); (got == sorted) != (id != "changed") || len(got) != len(sorted) {
				t.Errorf("job %s has read another file", id)
			}
		}
		site.Run("gc")
		uploads(2, "gc within the retention")
		rig.Until(t, "gc to remove the uploads", func() bool {
			site.Run("gc", "--retention", "0s")
			return len(listed(t, site, "az://whorl/")) == 0
		})
	})

	t.Run("wrong settings", func(t *testing.T) {
		site := onPostgres(t, server, s3.Env()...)
		site.Write("text.txt", text)
		nowhere, reader := "127.0.0.1:"+testenv.FreePort(), with(site, "AWS_ACCESS_KEY_ID="+testenv.S3ReaderKey)
		refused(t, site, "needs --blobs", "jobs")
		refused(t, site, "no bucket missing", "worker", "--blobs", "s3://missing/x")
		refused(t, reader, "s3:PutObject", "jobs", "--blobs", bucket)
		refused(t, with(site, "AWS_SECRET_ACCESS_KEY=s3cr3t"), "AWS_SECRET_ACCESS_KEY", "worker", "--blobs", bucket)
		refused(t, with(site, "AWS_ENDPOINT_URL=http://"+nowhere), "connection refused", "jobs", "--blobs", bucket)
		site.Run("doctor", "--blobs", bucket+"/store/")
		site.Run("jobs", "--blobs", bucket+"/store")
		refused(t, site, "its blobs are in "+bucket+"/store", "jobs", "--blobs", ".")
		refused(t, reader, "large blobs", "doctor")
		refused(t, reader, "s3:PutObject", "sort", "text.txt", "-o", bucket+"/denied")
		refused(t, site, "no bucket missing", "sort", "text.txt", "-o", "s3://missing/out")
		refused(t, site, "no bucket missing", "sort", "s3://missing/in")
		refused(t, site, "no valid bucket", "sort", "s3://key:s3cr3t@bucket/in")
		wrong := strings.Replace(site.Storage, server.Password, "s3cr3t", 1)
		for _, command := range []string{"jobs", "worker", "doctor"} {
			refused(t, site, "password authentication failed", command, "--storage", wrong)
		}
		refused(t, site, "connection refused", "jobs", "--storage", strings.Replace(wrong, server.Address, nowhere, 1))
		refused(t, site, "unexpected argument", "jobs", wrong)
		refused(t, site, "cannot be the storage", "jobs", "--storage", bucket)
		refused(t, site, "--blobs goes with", "jobs", "--storage", "folder", "--blobs", bucket)
	})
}
