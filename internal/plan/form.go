package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Content is what a step has to write.
type Content int

// The kinds of content.
const (
	Bytes       Content = iota // whatever the job's own code makes
	CSVRows                    // rows of CSV whose columns have no names
	JSONObjects                // maps, whose keys may differ from one to the next
	Lines                      // text, which is a table of one column only if the user asks for that
	Records                    // values with named columns
)

// Form says how the parts of an output are stored.
type Form struct {
	// Format is that of a table, and "" for content that is written as it is.
	Format      string
	Compression string
	// Extension ends the parts' names.
	Extension string
}

// compressionSuffixes lists the compressions of whole files. Parquet has these and snappy for its pages.
var compressionSuffixes = map[string]string{"": "", "none": "", "gzip": ".gz", "zstd": ".zst"}

// ChooseForm settles an output's form: the user's -o and --format come before the job's own wish.
func (p *Plan) ChooseForm(spec *ledger.Spec, folder string, content Content, wish Form) Form {
	form, err := chooseForm(spec, folder, content, wish)
	if err != nil {
		p.Failf("%s: %w", spec.Name, err)
	}
	p.results.formatted = p.results.formatted || form.Format != "" || content == JSONObjects
	return form
}

func chooseForm(spec *ledger.Spec, folder string, content Content, wish Form) (Form, error) {
	if content == JSONObjects && wish.Format == output.JSONLines { // maps are written that way anyway
		wish.Format, wish.Extension = "", "."+output.JSONLines
	}
	if err := wish.check(content); err != nil {
		return Form{}, err
	}
	form := wish
	asked := cmp.Or(output.FormatOf(spec.Destination()), spec.Format)
	format, suffix, _ := strings.Cut(asked, ".")
	binary := format == output.Parquet || format == output.NumPy
	switch {
	case format == "":
	case content == Records, content == Lines && (spec.Format != "" || wish.Format != "" || binary):
		form.Format = format
	case content == JSONObjects && format == output.JSONLines,
		spec.Format == "" && content == CSVRows && format == output.CSV,
		spec.Format == "" && (content == Bytes || content == Lines) && !binary:
		form.Extension = "." + format
	case folder != "": // only the main output must follow --format
		asked, suffix = "", ""
	default:
		return Form{}, fmt.Errorf("its result has no named columns, so it cannot be written as %s; leave --format out, and give -o a folder", format)
	}
	if form.Format != "" {
		form.Extension = "." + form.Format
	}
	switch {
	case form.Format == output.Parquet:
		return form, nil
	case suffix != "" || form.Format == output.NumPy || asked != "" && (spec.OneFile || wish.Compression == "snappy"):
		form.Compression = map[string]string{"gz": "gzip", "zst": "zstd"}[suffix]
	}
	form.Extension += compressionSuffixes[form.Compression]
	return form, nil
}

// check refuses what a job asks for in vain.
func (f Form) check(content Content) error {
	_, compresses := compressionSuffixes[f.Compression]
	switch {
	case f.Format != "" && !slices.Contains([]string{output.CSV, output.JSONLines, output.Parquet, output.NumPy}, f.Format):
		return fmt.Errorf("the option Format takes csv, jsonl, parquet or npy, not %q", f.Format)
	case f.Format != "" && content < Lines:
		return errors.New("the option Format needs records with named columns: give Write a struct, or WriteCSV the option ColumnNames")
	case !compresses && (f.Compression != "snappy" || f.Format != output.Parquet):
		return fmt.Errorf("the option Compress takes gzip, zstd or none, and snappy for Parquet, not %q", f.Compression)
	case f.Extension != "" && (f.Format != "" || f.Extension[0] != '.' || strings.ContainsAny(f.Extension, `/\:`)):
		return fmt.Errorf("the option Extension takes a name such as .fasta for parts that have no Format, not %q", f.Extension)
	}
	return nil
}
