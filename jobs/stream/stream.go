// Package stream owns the stream job, which runs shell commands as mapper,
// combiner and reducer under the contract of Hadoop Streaming.
package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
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
	Reducer  string       `placeholder:"CMD" help:"Shell command that reads the mappers' lines, sorted by the text before the first tab. One runs, unless --reducers says more. NONE runs none."`
	File     []whorl.Tree `sep:"none" placeholder:"PATH" help:"File or folder to put in the commands' working folder. Repeat it for more."`
	Env      []string     `sep:"none" placeholder:"NAME=VALUE" help:"Environment variable for the commands. Repeat it for more."`
	Define   []string     `short:"D" sep:"none" placeholder:"NAME=VALUE" help:"Hadoop property, such as stream.num.map.output.key.fields=2. Repeat it for more."`

	Partitioner    string `placeholder:"CLASS" help:"Accepted for Hadoop's KeyFieldBasedPartitioner, whose -D options also work without it."`
	RepeatHeader   bool   `xor:"header" help:"Cut tables into splits, and give each mapper its file's first line first. By default one mapper reads all of a file that may have a header."`
	NoRepeatHeader bool   `xor:"header" help:"Cut tables into splits, and repeat no line, as Hadoop does."`
	whorl.TextFlags
}

func (f flags) check() error {
	if strings.TrimSpace(f.Mapper) == "" {
		return errors.New("--mapper needs a command")
	}
	if f.Combiner != "" && f.Reducer == "" {
		return errors.New("--combiner needs a --reducer")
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
	read := []whorl.ReadOption{f.TextFlags}
	if !f.RepeatHeader && !f.NoRepeatHeader {
		read = append(read, whorl.KeepWhole(whyNotCut))
	}
	if !f.NoRepeatHeader {
		read = append(read, whorl.SampleHeaders(func(name, head string) bool { return f.RepeatHeader || whyNotCut(name, head) != "" }))
	}
	j, input := job{f, s}, whorl.Text(p, read...)
	var headers whorl.Var[map[string]string]
	if f.RepeatHeader {
		headers = readHeaders(p, input)
	}
	runMapper := func(t *whorl.Task, blocks iter.Seq[string], drain func(io.Reader) error) error {
		if f.RepeatHeader {
			blocks = withHeader(t, headers.Get(t), blocks)
		}
		return j.run(t, mapper, f.Mapper, blocks, drain)
	}
	var output whorl.Dataset[[]byte]
	if s.reducers == 0 || s.reducers < 0 && f.Reducer == "" && !s.order.byFields() {
		output = whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func([]byte)) error {
			return runMapper(t, blocks, toResult(s.mapOutput, emit))
		})
	} else {
		mapped := whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func(record)) error {
			return runMapper(t, blocks, j.toRecords(t, s.mapOutput, func(key, rest string) { emit(record{Key: key, Value: rest}) }))
		})
		output = whorl.MapSplit(p, "reduce", whorl.Shuffle(p, "shuffle", mapped, j.shuffleOptions()...), j.reduce)
	}
	whorl.WriteWith(p, output, func(buf, block []byte) []byte { return append(buf, block...) })
	return nil
}

// defaultReducers is 1 unless a property says more. Scripts written for Hadoop count on that, for totals and top tens.
func (j job) defaultReducers() int { return max(j.reducers, 1) }

func (j job) shuffleOptions() []whorl.ShuffleOption {
	partition := whorl.HashPartition()
	if j.order.byFields() {
		partition = whorl.PartitionBy(partitionOf)
	}
	options := []whorl.ShuffleOption{partition, whorl.DefaultReducers(j.defaultReducers())}
	if j.Combiner == "" {
		return options
	}
	// A combiner writes lines like those that it reads, in which the key's last separator has been replaced.
	keys := j.mapOutput
	if keys.separator != j.reduceInput {
		keys = keyFields{j.reduceInput, 1}
	}
	return append(options, whorl.RunCombiner(func(t *whorl.Task, sorted iter.Seq2[string, string], emit func(string, string)) error {
		return j.run(t, combiner, j.Combiner, j.toLines(sorted), j.toRecords(t, keys, emit))
	}))
}

func (j job) reduce(t *whorl.Task, records iter.Seq[record], emit func([]byte)) error {
	blocks := j.toLines(func(yield func(string, string) bool) {
		records(func(r record) bool { return yield(r.Key, r.Value) })
	})
	if j.Reducer != "" {
		return j.run(t, reducer, j.Reducer, blocks, toResult(j.reduceOutput, emit))
	}
	for block := range blocks {
		emit([]byte(block))
	}
	return nil
}

// run gives blocks of lines to a command, which starts only if there are any. A mapper starts again for each file.
func (j job) run(t *whorl.Task, role, text string, blocks iter.Seq[string], drain func(io.Reader) error) error {
	file := func() string { return "" }
	if role == mapper {
		file = t.InputFile
	}
	next, stop := iter.Pull(blocks)
	defer stop()
	for block, more := next(); more; {
		c, err := j.command(t, role, text)
		if err != nil {
			return err
		}
		current := file()
		input := func(yield func(string) bool) {
			for more && file() == current && yield(block) {
				block, more = next()
			}
		}
		if err := c.run(t.Context(), input, drain); err != nil || role != mapper {
			return whorl.InFile(current, err) // the reader may be a file further on
		}
		for range input { //nolint:revive // skips what the mapper left unread
		}
	}
	return nil
}
