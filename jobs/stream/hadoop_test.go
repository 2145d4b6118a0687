//go:build unix

package stream

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/whorl-mr/whorl/whorltest"
)

// addresses, and the orders that the next two tests expect, are the examples of Hadoop Streaming's manual.
const addresses = "11.12.1.2\n11.14.2.3\n11.11.4.1\n11.12.1.1\n11.14.2.2\n"

func withDots(more ...string) whorltest.Case {
	return lines(addresses, append([]string{
		"--mapper", "cat", "--reducer", "cat", "-D", "stream.map.output.field.separator=.",
		"-D", "stream.num.map.output.key.fields=4", "-D", "map.output.key.field.separator=.",
	}, more...)...)
}

func TestPartitionerOptions(t *testing.T) {
	r := whorltest.Run(t, Job, withDots("-D", "mapreduce.partition.keypartitioner.options=-k1,2", "-D", "mapreduce.job.reduces=12",
		"--partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"))
	// Java's "11.11".hashCode() is 46758062, which leaves 2 when divided by 12.
	for part, want := range map[string]string{
		"part-00002": "11.11.4.1\n", "part-00003": "11.12.1.1\n11.12.1.2\n", "part-00005": "11.14.2.2\n11.14.2.3\n",
	} {
		if r.Files[part] != want {
			t.Errorf("%s should be %q: %q", part, want, r.Files)
		}
	}
}

func TestComparatorOptions(t *testing.T) {
	expect(t, withDots("-D", "mapreduce.partition.keycomparator.options=-k2,2nr",
		"-D", "mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"),
		"11.14.2.3\n11.14.2.2\n11.12.1.2\n11.12.1.1\n11.11.4.1\n")
}

func TestSecondarySortWithACombiner(t *testing.T) {
	c := lines("b\t9\tx\na\t-1.5\ty\nb\t10\tz\na\t2\tw\nb\t9\tv\n", "--mapper", "cat", "--combiner", "cat", "--reducer", "cat",
		"-D", "stream.num.map.output.key.fields=2", "-D", "mapred.text.key.partitioner.options=-k1,1",
		"-D", "mapred.text.key.comparator.options=-k1,1 -k2,2nr")
	c.Reducers = 2
	expect(t, c, "b\t10\tz\nb\t9\tx\nb\t9\tv\na\t2\tw\na\t-1.5\ty\n")
}

func TestATabReplacesTheSeparatorAfterTheKey(t *testing.T) {
	commas := []string{"--mapper", "cat", "-D", "stream.map.output.field.separator=,", "-D", "stream.num.map.output.key.fields=2"}
	for want, more := range map[string][]string{
		"b,1\tx,y\na,2\tz\nc\n": {"--reducer", "NONE"},
		"a,2\tz\nb,1\tx,y\nc\n": {"-D", "mapreduce.job.reduces=1"},
		"a,2:z\nb,1:x,y\nc\n":   {"--combiner", "cat", "--reducer", "cat", "-D", "stream.reduce.input.field.separator=:"},
		"a\t2\nb\t1\nc\n":       {"--reducer", "cut -f1", "-D", "stream.reduce.output.field.separator=,"},
	} {
		c := lines("b,1,x,y\na,2,z\nc\n", slices.Concat(commas, more)...)
		c.Quick = true
		expect(t, c, want)
	}
}

func TestNoReducerAndPropertiesAsVariables(t *testing.T) {
	expect(t, lines("b\na\n", "--mapper", `sed "s/$/$my_suffix/"`, "--reducer", "false", "-D", "mapred.reduce.tasks=0", "-D", "my.suffix=,x"), "b,x\na,x\n")
}

func TestPropertiesThatCannotBeHonoured(t *testing.T) {
	for _, property := range []string{
		"stream.map.output=typedbytes", "mapreduce.job.output.key.comparator.class=My", "mapreduce.partition.keycomparator.options=-k0",
		"stream.num.map.output.key.fields=0", "mapreduce.output.textoutputformat.separator=,",
		"mapreduce.partition.keycomparator.options=-k1,1 -k2,2n", "mapreduce.partition.keypartitioner.options=-k2,2",
	} {
		name, _, _ := strings.Cut(property, "=")
		if _, err := whorltest.Try(t, Job, lines("a\n", "--mapper", "cat", "-D", property)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", property, err)
		}
	}
}

func TestPartsOfKeys(t *testing.T) {
	for options, want := range map[string]string{
		"-k2": "cde::f", "-k2,2": "cde", "-k 2.2,2.2": "d", "-k1.2,2.1": "b:c", "-k3,3": "", "-k4,9": "f", "-k2,1": "", "-r": "ab:cde::f", "-k5": "none", "-k4.2": "none",
	} {
		specs, err := parseKeySpecs(options)
		if err != nil {
			t.Fatal(err)
		}
		if got, found := (order{separator: ":"}).part("ab:cde::f", specs[0]); found != (want != "none") || found && got != want {
			t.Errorf("%s selects %q, %v; want %q", options, got, found, want)
		}
	}
}

func TestShuffleKeysSortAsTheirFieldsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pick := func(n int, from ...string) (s string) {
		for range n {
			s += from[r.IntN(len(from))]
		}
		return s
	}
	specs, _ := parseKeySpecs("-k1,1r -k2,2n")
	o := order{separator: "\t", sortBy: specs}
	random := func() (string, *big.Rat, string) {
		text, number := pick(r.IntN(3), "\x00", "\x01", "\xff"), pick(1, "", "-")+pick(1+r.IntN(3), "0", "1", "9")+pick(1, "", ".0", ".05", ".50", ".5")
		value, _ := new(big.Rat).SetString(strings.TrimSuffix(number, ".0") + "e0")
		return text, value, o.shuffleKey(text+"\t"+number, 1)
	}
	for range 5000 {
		textA, a, keyA := random()
		textB, b, keyB := random()
		if want := cmp.Or(cmp.Compare(textB, textA), a.Cmp(b)); cmp.Compare(keyA, keyB) != want {
			t.Fatalf("%q %v against %q %v should compare as %d", textA, a, textB, b, want)
		}
	}
}

func FuzzKeySpecs(f *testing.F) {
	f.Add("-k1.2,3.4nr -r", "a\t-1.5\t")
	f.Fuzz(func(t *testing.T, options, key string) {
		specs, _ := parseKeySpecs(options)
		if part := partitionOf(order{"\t", specs, specs}.shuffleKey(key, 7), 7); part < 0 || part >= 7 {
			t.Errorf("partition %d", part)
		}
	})
}

func TestCRLFFromACommand(t *testing.T) {
	const toCRLF = `awk '{ printf "%s\r\n", $0 }'`
	expect(t, lines("a\tx\na\n", "--mapper", toCRLF, "--reducer", `tr '\r' R | `+toCRLF), "a\tx\na\n")
	var got []byte
	err := toBlocks(func(block []byte) { got = append(got, block...) })(iotest.OneByteReader(strings.NewReader("a\r\nb\rc\r\r\nd\r")))
	if err != nil || string(got) != "a\nb\rc\r\nd\n" {
		t.Errorf("a byte at a time: %q, %v", got, err)
	}
}

func TestFileTakesAFolderWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pkg")
	if err := os.CopyFS(dir, fstest.MapFS{"__init__.py": {}, ".env": {Data: []byte("x")}, "sub/__init__.py": {Data: []byte("y")}}); err != nil {
		t.Fatal(err)
	}
	expect(t, lines("a\n", "--mapper", "cat pkg/__init__.py pkg/.env pkg/sub/__init__.py", "--file", dir+"/"), "xy\n")
}

func TestRepeatHeader(t *testing.T) {
	c := whorltest.Case{
		Files: map[string]string{}, SplitSize: 50,
		Args: []string{"--repeat-header", "--mapper", `awk 'NR == 1 { header = $0; next } { print header "=" $0 }'`},
	}
	var want string
	for i, rows := range []int{1, 0, 70, 2, 40} {
		name := fmt.Sprint("file", i)
		c.Files[name] = "\uFEFF" + name + "\r\n"
		for row := range rows {
			c.Files[name], want = c.Files[name]+fmt.Sprint(row, "\r\n"), want+fmt.Sprint(name, "=", row, "\n")
		}
	}
	expect(t, c, want)
}

func TestATableReachesOneMapperWhole(t *testing.T) {
	for _, c := range []struct {
		name, first, row string
		args             []string
		whole            bool
	}{
		{"in.CSV", "A title", "ann,3", nil, true},
		{"in", "\uFEFFname,city\r", "ann,\"Oslo, Norway\"\r", nil, true},
		{"in", "country\t2019\t2020", "Peru\t3\t9", nil, true},
		{"in", "x y", "1.5 -2", nil, true},
		{"in", "value", "7", nil, true},
		{"in", "Sales\nname,age", "ann,3", nil, true},
		{"in", "# Sales, 2024\n# By name\n\nname\tcity", "ann\tOslo", nil, true},
		{"in", "Sales in 2024\nx y", "1.5 -2", nil, true},
		{"in", "Sales\nname,city", "ann,Oslo", []string{"--repeat-header"}, true},
		{"in", "Sales,,\nname,city,land", "ann,Oslo,Norway", []string{"--repeat-header"}, true},
		{"in", "Sales, north\nname,age", "ann,3", []string{"--repeat-header"}, true},
		{"in", "Sales, north\n\nname,city", "ann,Oslo", []string{"--repeat-header"}, true},
		{"in", "Sales\nvalue", "7", []string{"--repeat-header"}, true},
		{"in", "name,note\nann,\"two\nlines\"", "bob,one", []string{"--repeat-header"}, true},
		{"in", "\"Sales 2026\",\"\"\nname,2026", "ann,Oslo", []string{"--repeat-header"}, true},
		{"in", "Sales 2026,,\nname,city,", "ann,Oslo,", []string{"--repeat-header"}, true},
		{"in", "Sales,north\nname,city", "ann,Oslo", []string{"--repeat-header"}, true},
		{"in", "Sales,north,all\nname,2025,2026", "ann,3,9", []string{"--repeat-header"}, true},
		{"in", "Sales\nname", "ann", []string{"--repeat-header"}, true},
		{"in", "name,city\nbob,Rome", "ann,Oslo", []string{"--repeat-header", "--no-title"}, false},
		{"in", "name,city\nbob,Oslo", "ann,Oslo", []string{"--repeat-header"}, false},
		{"in", "name,city", "ann,\"Oslo, Norway\"", []string{"--repeat-header"}, false},
		{"in", "name\tsize", "nail\t5\"", []string{"--repeat-header"}, false},
		{"in", "review", "good and cheap", []string{"--repeat-header"}, false},
		{"in.csv", "name,age", "ann,3", []string{"--no-repeat-header"}, false},
		{"in", "ann\t3", "bob\t4", nil, false},
		{"in", `{"a":"b","c":"d"}`, `{"a":"b","c":"d"}`, nil, false},
		{"in", "to be or", "not to be", nil, false},
		{"in", "A long title\n1. Chapter", "not to be", nil, false},
	} {
		r := whorltest.Run(t, Job, whorltest.Case{
			Files: map[string]string{c.name: c.first + "\n" + strings.Repeat(c.row+"\n", 40)}, SplitSize: 60, Quick: true,
			Args: append(c.args, "--mapper", "awk 'END { print NR - 1 }'"),
		})
		noted := strings.Contains(strings.Join(r.Notes, ""), "--repeat-header")
		if (strings.Count(r.Output, "\n") == 1) != c.whole || noted != c.whole {
			t.Errorf("%s, which starts with %q: the mappers counted %q rows, with the notes %q", c.name, c.first, r.Output, r.Notes)
		}
	}
}

func TestATitleAsWideAsTheTable(t *testing.T) {
	var rows string
	for i := range 200 {
		rows += fmt.Sprintf("n%d,%s,%d,%d.5\n", i, []string{"Oslo", "Rome"}[i%2], i*37%101, i)
	}
	rows += "name,city,7,1.5\n"
	for second, isHeader := range map[string]bool{
		"name,city,mass,size": true, // two names come again
		"name,Oslo,mass,size": true,
		"name,city,15,30":     true, // no number below is whole in the last column
		"name,city,4000,2.5":  true,
		"name,city,1.5,2.5":   true,
		"ann,Oslo,15,2.5":     false,
		"ann,Bern,,2.5":       false,
	} {
		head := "Sales,north,all,final\n" + second + "\n" + rows
		if why := (flags{RepeatHeader: true}).whyNotCut("in", head); strings.Contains(why, "--no-title") != isHeader {
			t.Errorf("%s: got %q", second, why)
		}
	}
	for _, head := range []string{
		"Sales,north,all,final\nname,10,20,30\n" + strings.Repeat("a,12,20,15\nb,10,11,30\n", 20),
		"Sales,north\nname,city\nann,city\n" + strings.Repeat("bob,Oslo\n", 40),
		"Sales,north,all\nname,2020,2010\nann,4711,1234\nbob,3000,5678\ncy,9876,1000\n",
		"Sales,north\nname,15\n" + strings.Repeat("bob,20\n", 40),
	} {
		if (flags{RepeatHeader: true}).whyNotCut("in", head) == "" {
			t.Errorf("%.40q is cut", head)
		}
	}
}

func TestARepeatedHeaderBelowEmptyLines(t *testing.T) {
	c := lines("\n\nname\n"+strings.Repeat("row\n", 20), "--repeat-header", "--mapper", "grep . | sed -n 1p")
	c.Quick, c.SplitSize = true, 32
	expect(t, c, "name\nname\nname\n")
}

func TestACutWithinAQuotedCellIsAnError(t *testing.T) {
	c := lines("name,note\n"+strings.Repeat("ann,\"a \"\"b\"\"\"\n", 10_000)+"bob,\""+strings.Repeat("long\n", 30_000)+"\"\n", "--repeat-header", "--mapper", "true")
	c.Quick, c.SplitSize = true, 200_000
	if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), "in.txt: a quoted cell") {
		t.Errorf("got %v", err)
	}
}
