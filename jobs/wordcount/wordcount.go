// Package wordcount owns the built-in job that counts words.
package wordcount

import "github.com/whorl-mr/whorl"

// Job writes each word, a tab and its count, sorted by bytes.
var Job = whorl.NewJob("wordcount", plan).Version("1").Help(
	"Count words: runs of characters that are not Unicode white space.",
	"whorl wordcount book.txt\nwhorl wordcount 'logs/*.gz' -o counts")

func plan(p *whorl.Plan, f whorl.TextFlags) error {
	counts := whorl.Aggregate(p, "count", whorl.Text(p, f), words, func(a, b int64) int64 { return a + b })
	whorl.Write(p, counts, whorl.ColumnNames("word", "count"))
	return nil
}
