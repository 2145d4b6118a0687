package stream

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// settings is what Hadoop's properties, given by -D, say about a job.
type settings struct {
	mapOutput, reduceOutput keyFields
	// reduceInput stands between a key and its value in a reducer's input.
	reduceInput string
	order       order
	// reducers is -1 unless an option gives it.
	reducers int
	// env holds the properties as Hadoop shows them to commands.
	env []string
}

// keyFields says where the key of a line ends: at the count-th separator.
type keyFields struct {
	separator string
	count     int
}

// cut returns a line's key, and the rest with joiner in place of the separator. A line with too few separators is all key.
func (k keyFields) cut(line, joiner string) (key, rest string) {
	end := -len(k.separator)
	for range k.count {
		next := strings.Index(line[end+len(k.separator):], k.separator)
		if next < 0 {
			return line, ""
		}
		end += len(k.separator) + next
	}
	if joiner == k.separator {
		return line[:end], line[end:]
	}
	return line[:end], joiner + line[end+len(k.separator):]
}

var (
	// unsupported matches the other properties that would change a result, and so cannot be ignored.
	unsupported = lazyRegexp(`^stream\.|^textinputformat\.|\.class$|textoutputformat|^mapred\.output\.compress$|fileoutputformat\.compress$|\.fieldsel\.`)
	notInName   = lazyRegexp(`[^A-Za-z0-9]`)
)

func (f flags) settings() (settings, error) {
	tab := keyFields{"\t", 1}
	s := settings{mapOutput: tab, reduceOutput: tab, reduceInput: "\t", order: order{separator: "\t"}, reducers: -1}
	if f.Partitioner != "" && !strings.HasSuffix(f.Partitioner, "KeyFieldBasedPartitioner") && !strings.HasSuffix(f.Partitioner, "HashPartitioner") {
		return s, fmt.Errorf("--partitioner takes KeyFieldBasedPartitioner or HashPartitioner; Whorl runs no Java, and so not %s", f.Partitioner)
	}
	for _, property := range f.Define {
		name, value, ok := strings.Cut(property, "=")
		if !ok || name == "" {
			return s, fmt.Errorf("-D takes NAME=VALUE, not %q", property)
		}
		if err := s.set(name, value); err != nil {
			return s, fmt.Errorf("-D %s: %w", name, err)
		}
		s.env = append(s.env, notInName().ReplaceAllString(name, "_")+"="+value)
	}
	if f.Reducer == "NONE" {
		s.reducers = 0
	}
	return s, cmp.Or(
		s.checkInKey("mapreduce.partition.keypartitioner.options", s.order.partitionBy),
		s.checkInKey("mapreduce.partition.keycomparator.options", s.order.sortBy))
}

// checkInKey refuses a field that no key can have. Hadoop takes it for empty, and so silently leaves the lines unsorted.
func (s *settings) checkInKey(property string, specs []keySpec) error {
	if s.reducers == 0 || s.order.separator != s.mapOutput.separator {
		return nil
	}
	for _, spec := range specs {
		if spec.firstField > s.mapOutput.count {
			return fmt.Errorf("-D %s names field %d, but the key ends with field %d; add -D stream.num.map.output.key.fields=%[2]d",
				property, spec.firstField, s.mapOutput.count)
		}
	}
	return nil
}

// set takes a property under its present name or its older one.
func (s *settings) set(name, value string) (err error) {
	separator := cmp.Or(strings.ReplaceAll(value, `\t`, "\t"), "\t")
	switch name {
	case "stream.map.output.field.separator":
		s.mapOutput.separator = separator
	case "stream.num.map.output.key.fields":
		s.mapOutput.count, err = atLeast(1, value)
	case "stream.reduce.input.field.separator":
		s.reduceInput = separator
	case "stream.reduce.output.field.separator":
		s.reduceOutput.separator = separator
	case "stream.num.reduce.output.key.fields":
		s.reduceOutput.count, err = atLeast(1, value)
	case "mapreduce.map.output.key.field.separator", "map.output.key.field.separator":
		s.order.separator = separator
	case "mapreduce.partition.keypartitioner.options", "mapred.text.key.partitioner.options":
		s.order.partitionBy, err = parseKeySpecs(value)
	case "num.key.fields.for.partition":
		s.order.partitionBy, err = parseKeySpecs("-k1," + value)
	case "mapreduce.partition.keycomparator.options", "mapred.text.key.comparator.options":
		s.order.sortBy, err = parseKeySpecs(value)
	case "mapreduce.job.output.key.comparator.class", "mapred.output.key.comparator.class":
		if !strings.HasSuffix(value, "KeyFieldBasedComparator") {
			err = fmt.Errorf("the only comparator is KeyFieldBasedComparator; Whorl runs no Java, and so not %s", value)
		}
	case "mapreduce.job.reduces", "mapred.reduce.tasks":
		s.reducers, err = atLeast(0, value)
	default:
		if unsupported().MatchString(name) {
			err = errors.New("this property is not supported, and ignoring it could change the result")
		}
	}
	return err
}

func atLeast(least int, value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least {
		return 0, fmt.Errorf("it takes a whole number from %d up, not %q", least, value)
	}
	return n, nil
}

// lazyRegexp compiles a pattern when it is first used, so that other commands do not pay for it at their start.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
