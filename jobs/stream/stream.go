// Package stream owns the stream job, which runs shell commands as mapper,
// combiner and reducer under the contract of Hadoop Streaming.
package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"strings"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/child"
)

// Job is the stream command.
var Job = whorl.NewJob("stream", plan).Version("1").RunsCommands().Help(
	"Run commands as mapper and reducer, as Hadoop Streaming does.",
	`whorl stream logs/ --mapper 'grep -o "status=[0-9]*" || true' --reducer 'uniq -c'
whorl stream books/ --mapper map.py --combiner sum.py --reducer sum.py --file map.py --file sum.py --reducers 8 -o counts
whorl stream visits.tsv --mapper cat --reducer cat -D stream.num.map.output.key.fields=2 -D mapreduce.partition.keycomparator.options='-k1,1 -k2,2nr'
whorl stream queries.txt --mapper 'grep -F -f - reference.txt || true' --file reference.txt`)

type flags struct {
	Mapper   string       `required:"" placeholder:"CMD" help:"Shell command that reads the input's lines."`
	Combiner string       `placeholder:"CMD" help:"Shell command that may shorten sorted runs of the mapper's lines."`
	Reducer  string       `placeholder:"CMD" help:"Shell command that reads the mappers' lines, sorted by the text before the first tab. One runs, unless --reducers says more. Without it the lines are sorted only if --reducers is given. NONE never sorts."`
	File     []whorl.Tree `sep:"none" placeholder:"PATH" help:"File or folder to put in the commands' working folder. Repeat it for more."`
	Env      []string     `sep:"none" placeholder:"NAME=VALUE" help:"Environment variable for the commands. Repeat it for more."`
	Define   []string     `short:"D" sep:"none" placeholder:"NAME=VALUE" help:"Hadoop property, such as stream.num.map.output.key.fields=2. Repeat it for more."`

	Partitioner    string `placeholder:"CLASS" help:"Accepted for Hadoop's KeyFieldBasedPartitioner, whose -D options also work without it."`
	RepeatHeader   bool   `xor:"header" help:"Cut tables into splits, and give each mapper its file's first line first. By default one mapper reads all of a file that may have a header."`
	NoRepeatHeader bool   `xor:"header" help:"Cut tables into splits, and repeat no line, as Hadoop does."`
	NoTitle        bool   `help:"With --repeat-header: the first line is the whole header, even where it could be a title."`
	whorl.TextFlags
}

func (f flags) check() error {
	if strings.TrimSpace(f.Mapper) == "" {
		return errors.New("--mapper needs a command")
	}
	if f.Combiner != "" && f.Reducer == "" {
		return errors.New("--combiner needs a --reducer")
	}
	if f.NoTitle && !f.RepeatHeader {
		return errors.New("--no-title needs --repeat-header")
	}
	for _, text := range []string{f.Mapper, f.Combiner, f.Reducer} {
		if strings.HasPrefix(text, "org.apache.hadoop.") {
			return fmt.Errorf("%s is a class, and Whorl runs no Java; give a shell command, such as cat to pass lines on unchanged", text)
		}
	}
	for _, v := range f.Env {
		if strings.IndexByte(v, '=') < 1 {
			return fmt.Errorf("--env takes NAME=VALUE, not %q", v)
		}
	}
	return child.CheckFiles(f.File)
}

// job is the flags and what their properties say.
type job struct {
	flags
	settings
}

// record is a line, less its end, cut after its key. With an order by fields, it is a shuffle key and the whole line.
type record = whorl.Pair[string, string]

func plan(p *whorl.Plan, f flags) error {
	s, err := f.settings()
	if err := cmp.Or(f.check(), err); err != nil {
		return err
	}
	if p.Reducers() > 0 {
		if s.reducers == 0 {
			return errors.New("--reducers contradicts --reducer NONE or mapreduce.job.reduces=0; leave one of them out")
		}
		s.reducers = p.Reducers()
	}
	read := []whorl.ReadOption{f.TextFlags}
	if !f.NoRepeatHeader {
		read = append(read, whorl.KeepWhole(f.whyNotCut), whorl.SampleHeaders(f.headerLines))
	}
	j, input := job{f, s}, whorl.Text(p, read...)
	var headers whorl.Var[map[string]string]
	if f.RepeatHeader {
		headers = readHeaders(p, input)
	}
	mapSplit := func(t *whorl.Task, blocks iter.Seq[string], drain func(io.Reader) error) error {
		if !f.RepeatHeader {
			return j.runMapper(t, blocks, drain)
		}
		var quotes quoting
		err := j.runMapper(t, withHeader(t, headers.Get(t), blocks, &quotes), drain)
		return cmp.Or(err, quotes.check(t.InputFile()))
	}
	var output whorl.Dataset[[]byte]
	if s.reducers == 0 || s.reducers < 0 && f.Reducer == "" && !s.order.byFields() {
		output = whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func([]byte)) error {
			return mapSplit(t, blocks, toResult(s.mapOutput, emit))
		})
	} else {
		mapped := whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func(record)) error {
			return mapSplit(t, blocks, j.toRecords(s.mapOutput, func(key, rest string) { emit(record{Key: key, Value: rest}) }))
		})
		output = whorl.MapSplit(p, "reduce", whorl.Shuffle(p, "shuffle", mapped, j.shuffleOptions()...), j.reduce)
	}
	whorl.WriteWith(p, output, func(buf, block []byte) []byte { return append(buf, block...) })
	return nil
}

// partitions is 1 unless an option says more. Scripts written for Hadoop count on that, for totals and top tens.
func (j job) partitions() int { return max(j.reducers, 1) }

func (j job) shuffleOptions() []whorl.ShuffleOption {
	partition := whorl.HashPartition()
	if j.order.byFields() {
		partition = whorl.PartitionBy(partitionOf)
	}
	options := []whorl.ShuffleOption{partition, whorl.Reducers(j.partitions())}
	if j.Combiner == "" {
		return options
	}
	return append(options, whorl.RunCombiner(func(t *whorl.Task, sorted iter.Seq2[string, string], emit func(string, string)) error {
		return j.runSorted(t, combiner, j.Combiner, j.toLines(sorted), j.toRecords(j.sortedKeys(), emit))
	}))
}

// sortedKeys finds the keys of the lines that a combiner or a reducer reads, in which the key's last separator has been replaced.
func (j job) sortedKeys() keyFields {
	if j.mapOutput.separator != j.reduceInput {
		return keyFields{j.reduceInput, 1}
	}
	return j.mapOutput
}

func (j job) reduce(t *whorl.Task, records iter.Seq[record], emit func([]byte)) error {
	blocks := j.toLines(func(yield func(string, string) bool) {
		records(func(r record) bool { return yield(r.Key, r.Value) })
	})
	if j.Reducer != "" {
		return j.runSorted(t, reducer, j.Reducer, blocks, toResult(j.reduceOutput, emit))
	}
	for block := range blocks {
		emit([]byte(block))
	}
	return nil
}

// runMapper gives blocks of lines to the mapper, which starts again for each file that has any.
func (j job) runMapper(t *whorl.Task, blocks iter.Seq[string], drain func(io.Reader) error) error {
	next, stop := iter.Pull(blocks)
	defer stop()
	for block, more := next(); more; {
		file := t.InputFile()
		input := func(yield func(string) bool) {
			for more && t.InputFile() == file && yield(block) {
				block, more = next()
			}
		}
		if err := j.run(t, mapper, j.Mapper, input, drain); err != nil {
			return whorl.InFile(file, err) // the reader may be a file further on
		}
		for range input { //nolint:revive // skips what the mapper left unread
		}
	}
	return nil
}

// runSorted gives blocks of sorted lines to a command, which starts only if there are any.
// A command reads ahead, so its failure names the range of keys that it had been given.
func (j job) runSorted(t *whorl.Task, role, text string, blocks iter.Seq[string], drain func(io.Reader) error) error {
	next, stop := iter.Pull(blocks)
	defer stop()
	first, more := next()
	if !more {
		return nil
	}
	last := first
	err := j.run(t, role, text, func(yield func(string) bool) {
		for block := first; more; block, more = next() {
			if last = block; !yield(block) {
				return
			}
		}
	}, drain)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		return err
	}
	first, _, _ = strings.Cut(first, "\n")
	last = strings.TrimSuffix(last, "\n")
	from, _ := j.sortedKeys().cut(first, "")
	to, _ := j.sortedKeys().cut(last[strings.LastIndexByte(last, '\n')+1:], "")
	if from == to {
		return fmt.Errorf("key %.200q: %w", from, err)
	}
	return fmt.Errorf("keys %.200q to %.200q: %w", from, to, err)
}
