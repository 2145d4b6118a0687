package input

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/table"
)

// folder is a NAME=VALUE part of a file's path, which Hive and its heirs use as a column.
type folder struct {
	name, value string
	// null tells Hive's folder for nulls from the NAME= that DuckDB and Arrow write for empty text.
	null bool
}

func isPartition(name string) bool { return strings.IndexByte(name, '=') > 0 }

// foldersOf lists the folders in a file's name, the innermost first. A null is the empty value.
func foldersOf(file string) (folders []folder) {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	for _, part := range slices.Backward(strings.Split(path.Dir(filepath.ToSlash(file)), "/")) {
		if name, value, _ := strings.Cut(part, "="); isPartition(part) {
			null := value == table.NullFolder
			if null {
				value = ""
			}
			folders = append(folders, folder{unescape(name), unescape(value), null})
		}
	}
	return folders
}

// addFolders makes columns of the file's folders, unless it has columns of those names itself.
func (s *sample) addFolders() {
	for _, f := range foldersOf(s.name) {
		if found, _ := table.NewIndex(s.layout.Names).Same(f.name); found == nil {
			var seen tally
			seen[classifyValue(f.value)]++
			s.layout.Names, s.columns = append(s.layout.Names, f.name), append(s.columns, seen)
		}
	}
}

// folderColumn returns a batch's worth of a folder's value, which is read as a cell of CSV is.
func folderColumn(file, name string) *table.Column {
	folders := foldersOf(file)
	f := folders[slices.IndexFunc(folders, func(f folder) bool { return f.name == name })]
	c := &table.Column{Type: table.Type{Kind: table.Untyped}, Texts: slices.Repeat([]string{f.value}, batchRows), Constant: true}
	if mayBeNull(f.value) && !f.null {
		c.Quoted = upTo(batchRows)
	}
	return c
}

// PartitionFilter keeps the files whose folder of a name has a value that passes.
type PartitionFilter struct {
	Name string
	Keep func(value string) bool
}

// passes reports whether a file is to be read.
func (in Input) passes(f File) (bool, error) {
	for _, filter := range in.Partitions {
		folders := foldersOf(f.Name)
		at := slices.IndexFunc(folders, func(f folder) bool { return table.NewIndex([]string{f.name}).Find(filter.Name) != nil })
		if at < 0 {
			return false, badf("the job chooses partitions by %s, but %s is in no folder named %s=VALUE; move the file into one, or leave it out of the input", table.Show(filter.Name), f.Name, filter.Name)
		} else if !filter.Keep(folders[at].value) {
			return false, nil
		}
	}
	return true, nil
}

// logs names the kinds of tables in which a log says which files are live, by a path in the table's folder.
var logs = [][2]string{
	{"_delta_log", "a Delta table"},
	{".hoodie", "a Hudi table"},
	{"_spark_metadata", "the output of a Spark stream"},
	{"metadata/*.metadata.json*", "an Iceberg table"},
}

func logError(dir, kind string) error {
	return badf("%s is %s, whose log says which files are live; Whorl does not read that log, and would count deleted or unfinished rows. "+
		"Export the table as plain Parquet, or name its live files one by one", dir, kind)
}

// refuseLogsAbove refuses a local file that lies anywhere in a table with a log. Checked remembers the folders that are in none.
func refuseLogsAbove(file string, checked map[string]bool) error {
	for dir := filepath.Dir(file); !checked[dir]; dir = filepath.Dir(dir) {
		checked[dir] = true
		for _, log := range logs {
			if found, _ := fs.Glob(os.DirFS(dir), log[0]); found != nil {
				return logError(dir, log[1])
			}
		}
	}
	return nil
}

// refuseLogsOfBlobs does the same for the chosen ones of all blobs below a prefix.
func refuseLogsOfBlobs(ctx context.Context, blobs storage.Blobs, prefix string, all, chosen []storage.Blob) error {
	dir := strings.TrimSuffix(prefix, "/")
	for strings.Contains(dir, "/") && isPartition(path.Base(dir)) {
		dir = path.Dir(dir)
	}
	dir = strings.TrimSuffix(dir, "/data") // where Iceberg keeps its partitions
	for _, log := range logs {
		inner, pattern, _ := strings.Cut(log[0], "/")
		candidates, checked := all, ""
		if dir+"/" != prefix && len(chosen) > 0 { // the prefix may be one part of a table
			above, err := blobs.List(ctx, dir+"/"+inner+"/")
			if err != nil && !errors.Is(err, storage.ErrDenied) {
				return err
			}
			candidates = slices.Concat(above, all)
		}
		for _, b := range candidates {
			root, rest, found := strings.Cut(b.Name, "/"+inner+"/")
			if matches, _ := path.Match(pattern, rest); !found || pattern != "" && !matches || root == checked {
				continue
			}
			checked = root
			if slices.ContainsFunc(chosen, func(b storage.Blob) bool { return strings.HasPrefix(b.Name, root+"/") }) {
				return logError(root, log[1])
			}
		}
	}
	return nil
}

// isUnfinished reports whether a name is one that only a copy in progress, or a folder's marker, has.
func isUnfinished(name string) bool {
	return hasSuffix(name, "._COPYING_", ".crdownload", ".filepart", ".inprogress", "_$folder$") || hasPrefix(name, "~$")
}

// refuseUnfinished stops at a file that is probably an unfinished copy beside others, but may be data.
func refuseUnfinished(files []File) error {
	suspect := func(f File) bool { return hasSuffix(f.Name, ".tmp", ".part", ".partial") }
	if at := slices.IndexFunc(files, suspect); at >= 0 && slices.ContainsFunc(files, func(f File) bool { return !suspect(f) }) {
		return badf("%s seems to be an unfinished copy; remove it, or name the files to read with a glob or one by one", files[at].Name)
	}
	return nil
}
