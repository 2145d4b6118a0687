package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// Options say how a table is to be read. What they leave open is detected.
type Options struct {
	// Columns, Exclude, Weights and Keep list columns by number, range or name.
	Columns, Exclude, Weights, Keep string
	// Same, if not nil, stands in for Columns: it has the choice made on another input.
	Same []Column
	// Members, if not nil, are the fields of a struct, which each take one column.
	Members []table.Member
	// JSON says that text is JSON Lines, and Whole that each line is one value, whatever its keys.
	JSON, Whole bool
	// Single says that the job reads exactly one column.
	Single bool
	// WholeLists makes one column of a list of numbers, even if all rows have as many.
	WholeLists bool
	// Numbers reads the chosen columns as numbers, and by default chooses the numeric ones.
	Numbers bool
	// Float32 and KeepMissing are the root package's options of those names.
	Float32, KeepMissing bool
	// MissingAdvice tells the user how to get past a missing value.
	MissingAdvice string
	// Unpack lets the plan list files as Packed.
	Unpack bool
	// Edges reads an edge list: with comments, any text as a node, and by default the columns of its ends.
	Edges bool
	// Undirected lets each edge of an edge list run both ways, whatever its file declares.
	Undirected bool

	Header, NoHeader, NoQuotes, SkipBadRows, AllRows bool
	// FirstLine, unless 0, is the line on which each file's table starts, counted from 1.
	FirstLine int
	// HasFlags says that the job's users can pass the flags that messages advise.
	HasFlags bool
	// Separator, Decimal and Escape are 0 where they are to be detected. Escape is a quote or a backslash.
	Separator, Decimal, Escape byte

	// assumesHeader says that the reader set Header, and not the user.
	assumesHeader bool
	// known are names that an earlier file's header had; headless says that it had none.
	known    []string
	headless bool
	// uneven names the lists whose lengths vary in some file.
	uneven []string
}

// names returns the column names that a header is expected to hold.
func (o *Options) names() []string {
	names := slices.Clone(o.known)
	for _, item := range slices.Concat(items(o.Columns), items(o.Exclude), items(o.Weights), items(o.Keep)) {
		if _, _, isRange := parseRange(item); !isRange {
			names = append(names, item)
		}
	}
	for _, c := range o.Same {
		if c.Name != "" {
			names = append(names, c.Name)
		}
	}
	for _, m := range o.Members {
		if !m.Optional && o.Columns == "" {
			names = append(names, m.Name)
		}
	}
	return names
}

// membersAmong counts the fields that would find their column among some names.
func (o *Options) membersAmong(names []string) (n int) {
	index := table.NewIndex(names)
	for _, m := range o.Members {
		if o.Columns == "" && index.Find(m.Names...) != nil {
			n++
		}
	}
	return n
}

// opens reports whether a nested column is to be several columns. For a struct, it is only if a field names a part of it.
func (o *Options) opens(name string) bool {
	opens, name := o.Members == nil || o.Columns != "", table.Letters(name)
	for i := 0; i < len(o.Members) && o.Columns == ""; i++ {
		for _, wanted := range o.Members[i].Names {
			if table.Letters(wanted) == name {
				return false
			}
			opens = opens || strings.HasPrefix(table.Letters(wanted), name)
		}
	}
	return opens
}

// vectorLength returns into how many columns a list of numbers opens, given how often the first rows have each length.
// It returns 0, for one column of JSON, if the lengths vary and the job wants only the list's text.
func (s *sample) vectorLength(name string, lengths map[int]int, opt *Options) int {
	asText := !opt.Numbers && !opt.Edges || table.NewIndex(items(opt.Keep)).Find(name) != nil
	switch {
	case name == "", strings.Contains(opt.Columns+opt.Weights+opt.Keep, "["): // the elements are wanted
	case opt.WholeLists, slices.Contains(opt.uneven, name):
		return 0
	case asText && len(lengths) > 1:
		s.uneven = append(s.uneven, name)
		return 0
	}
	delete(lengths, 0)
	return commonest(lengths)
}

// PlanTable detects the layout of each file of a table, chooses its columns and plans the splits.
func PlanTable(ctx context.Context, in Input, opt Options) (*Plan, error) {
	p, err := newPlan(in)
	if err != nil {
		return nil, err
	}
	p.SkipBadRows, p.AllRows, p.HasFlags, p.Numbers = opt.SkipBadRows, opt.AllRows, opt.HasFlags, opt.Numbers
	p.NullRows = opt.AllRows && !opt.Numbers && !opt.Edges && !slices.ContainsFunc(opt.Members, func(m table.Member) bool { return !m.Optional })
	samples, lead, err := p.sampleFiles(ctx, in, opt)
	for i := 0; i < len(samples) && err == nil; i++ {
		opt.uneven = append(opt.uneven, samples[i].uneven...)
	}
	if opt.uneven != nil && len(samples) > 1 { // those must be one column in every file
		samples, lead, err = p.sampleFiles(ctx, in, opt)
	}
	switch {
	case err != nil:
		return nil, err
	case lead == nil && opt.Numbers:
		return nil, noRows(samples)
	case lead == nil && slices.ContainsFunc(samples, func(s *sample) bool { return s.isLoneRow(&opt) }):
		return nil, noRows(samples)
	case lead == nil:
		p.Layouts = []Layout{{}}
		return p, p.cut(in)
	}
	agreeOnEscapes(samples)
	all := unite(lead, samples)
	if err := p.choose(all, &opt); err != nil {
		return nil, badf("%s: %w", lead.name, err)
	}
	p.Float32, p.KeepMissing, p.MissingAdvice = opt.Float32, opt.KeepMissing, opt.MissingAdvice
	seen, choice := map[string]int{}, p.Notes
	p.Notes = nil
	var styled []*sample
	for _, s := range samples {
		switch l := &s.layout; {
		case s.rows > 0:
			if err := s.adopt(all, &opt); err != nil {
				return nil, badf("%s: %w", s.name, err)
			}
			if opt.Decimal == 0 && l.Format == Delimited && (len(s.numeric) > 0 || opt.Members != nil) {
				styled = append(styled, s)
			}
		case l.Format == Delimited && l.Header && (!all.layout.Header || slices.Max(all.layout.match(l)[:l.Width]) < 0):
			return nil, badf("%s holds neither rows of data nor just the header of %s; remove it, or name the files to read with a glob", s.name, lead.name)
		default:
			s.layout = Layout{} // nothing to read
		}
	}
	if err := chooseStyles(styled); err != nil {
		return nil, err
	}
	for i, s := range samples {
		p.Float32 = p.Float32 && s.layout.storesFloat32()
		key := fmt.Sprintf("%#v", s.layout)
		if _, ok := seen[key]; !ok {
			seen[key], p.Layouts = len(p.Layouts), append(p.Layouts, s.layout)
			if len(p.Layouts) <= 5 && s.rows > 0 && (opt.Members == nil && !opt.Whole || s.layout.Format == Delimited) {
				p.Notes = append(p.Notes, s.describe())
			}
		}
		if s.source.End > 0 && len(p.Notes) < 10 {
			p.Notes = append(p.Notes, s.name+": left out the last row, which holds totals")
		}
		p.Sources[i] = s.source
		p.Sources[i].Layout = seen[key]
	}
	agreeOnNodes(p.Layouts)
	p.Notes = append(p.Notes, choice...)
	if opt.Unpack {
		p.findPacked(in)
	}
	return p, p.cut(in)
}

func noRows(samples []*sample) error {
	switch {
	case len(samples) != 1:
		return badf("none of the input's %d files has a row of numbers; check what wrote them", len(samples))
	case samples[0].layout.Width == 0:
		return badf("%s is empty; check what wrote it", samples[0].name)
	default:
		return badf("%s has a header but no rows of data; if that row is data, pass --no-header", samples[0].name)
	}
}

// sampleFiles samples every file that is to be read. The lead is the first with rows.
func (p *Plan) sampleFiles(ctx context.Context, in Input, opt Options) (samples []*sample, lead *sample, err error) {
	samples = make([]*sample, len(in.Files))
	take := func(ctx context.Context, i, size int) (err error) {
		samples[i] = (&sample{name: in.Files[i].Name, source: p.Sources[i]})
		if !p.Sources[i].Skipped {
			samples[i], err = takeSample(ctx, in, in.Files[i], size, &opt)
		}
		return err
	}
	next := 0
	for ; next < len(samples) && lead == nil; next++ {
		if err := take(ctx, next, sampleSize); err != nil {
			return nil, nil, err
		}
		if s := samples[next]; s.rows > 0 {
			lead, opt.headless = s, !s.layout.Header
			opt.known = slices.DeleteFunc(slices.Clone(s.layout.Names[:s.layout.Width]), isEmpty)
		}
	}
	if err := eachFile(ctx, in.Files[next:], func(ctx context.Context, i int, _ File) error { return take(ctx, next+i, peekSize) }); err != nil {
		return nil, nil, err
	}
	agreeOnWidth(samples)
	for i, s := range samples {
		if !p.Sources[i].Skipped && !opt.Whole {
			s.addFolders()
		}
	}
	return samples, lead, nil
}

// agreeOnWidth gives a file without a header back its last columns, if they are empty there and another file fills them.
func agreeOnWidth(samples []*sample) {
	widest := 0
	for _, s := range samples {
		widest = max(widest, s.layout.Width)
	}
	for _, s := range samples {
		if l := &s.layout; !l.Header && l.Width < widest && widest <= s.cells {
			l.Names, s.columns = append(l.Names, make([]string, widest-l.Width)...), append(s.columns, make([]tally, widest-l.Width)...)
			l.Width = widest
		}
	}
}

// isLoneRow reports whether all that a file holds was taken for a header, although it has a number and none of the job's fields.
func (s *sample) isLoneRow(opt *Options) bool {
	return opt.assumesHeader && opt.Members != nil && opt.Columns == "" && s.layout.Format == Delimited && hasNumber(s.layout.Names) && opt.membersAmong(s.layout.Names) == 0
}

// union is the table that all files make: the lead's columns, and after its Width those of folders and later files.
type union struct {
	sample
	// origins has, for each column, the first file that has it.
	origins []origin
}

type origin struct {
	*sample
	column int
}

func (o origin) isFolder() bool {
	return o.column >= o.layout.Width && o.layout.stored(o.column) == nil
}

func unite(lead *sample, samples []*sample) *union {
	u := &union{sample: *lead}
	u.layout.Names, u.columns = slices.Clone(lead.layout.Names), slices.Clone(lead.columns)
	for c := range lead.layout.Names {
		u.origins = append(u.origins, origin{lead, c})
	}
	for _, s := range samples {
		if s == lead || s.rows == 0 {
			continue
		}
		for c, at := range u.layout.match(&s.layout) {
			if at >= 0 {
				u.columns[at].add(s.columns[c])
			} else if name := s.layout.Names[c]; name != "" && !slices.Contains(u.layout.Names, name) {
				u.layout.Names, u.columns, u.origins = append(u.layout.Names, name), append(u.columns, s.columns[c]), append(u.origins, origin{s, c})
			}
		}
	}
	return u
}

// choose settles the columns, in the union's terms.
func (p *Plan) choose(all *union, opt *Options) error {
	l := &all.layout
	if opt.Edges && l.Width < 2 {
		return errors.New("an edge list needs two columns, and it has one; name what separates them with --separator")
	}
	var errs [4]error
	var excluded []int
	l.Use, errs[0] = l.find(opt.Columns)
	l.Weight, errs[1] = l.find(opt.Weights)
	l.Keep, errs[2] = l.find(opt.Keep)
	excluded, errs[3] = l.find(opt.Exclude)
	err, out := errors.Join(errs[:]...), setOf(excluded)
	switch {
	case err != nil:
	case len(l.Weight) > 1:
		err = errors.New("--weights names several columns; choose one")
	case opt.Columns != "":
	case opt.Members != nil:
		err = all.chooseMembers(opt)
	case opt.Same != nil:
		l.Use, err = all.sameColumns(opt.Same, out)
	case opt.Edges:
		err = p.chooseEnds(all, out)
	case opt.Numbers:
		err = p.chooseFeatures(all, out)
	default: // delimited files declare no column as optional, so there the first file decides
		isLate := func(c int) bool { return c >= l.Width && !all.mayLack(c) }
		l.Use = slices.DeleteFunc(upTo(len(l.Names)), isLate)
		if late := slices.DeleteFunc(upTo(len(l.Names)), func(c int) bool { return !isLate(c) || out[c] }); len(late) > 0 {
			p.Notes = append(p.Notes, "left out the columns that "+all.name+" lacks: "+l.labels(late))
		}
	}
	l.Use = slices.DeleteFunc(l.Use, func(c int) bool { return out[c] })
	switch {
	case err != nil:
		return err
	case len(l.Use) == 0:
		return errors.New("it has no column that is left to read; leave fewer out with --exclude")
	case opt.Members != nil && len(l.Use) != len(opt.Members):
		return fmt.Errorf("--columns and --exclude leave %s, but the job reads %d; list that many", plural(len(l.Use), "column"), len(opt.Members))
	case opt.Single && len(l.Use) > 1:
		return fmt.Errorf("it has %d columns, but the job reads single values; choose one with --columns, or read a struct", len(l.Use))
	case opt.Edges && len(l.Use) < 2:
		return errors.New("--columns must name two columns, the source and the target")
	}
	for _, c := range l.Use {
		p.Columns = append(p.Columns, Column{Name: l.Names[c], Number: c + 1})
		if all.columns[c][boolean] > 0 && opt.Numbers {
			l.Booleans = append(l.Booleans, c)
		}
	}
	for _, c := range l.Keep {
		p.Kept = append(p.Kept, table.Field{Name: l.Names[c], Type: all.typeOf(c), Nullable: true})
	}
	return nil
}

// mayLack reports whether a column is of a kind that older files may simply not have.
func (u *union) mayLack(c int) bool {
	return u.origins[c].layout.Format != Delimited || u.origins[c].isFolder()
}

// holder returns a file that holds one of the chosen columns, or nil.
func (u *union) holder() *sample {
	for _, c := range u.layout.Use {
		if o := u.origins[c]; o.column < o.layout.Width {
			return o.sample
		}
	}
	return nil
}

// typeOf returns the type that the files declare for a column, or else the one that their samples suggest.
func (u *union) typeOf(c int) table.Type {
	o := u.origins[c]
	if stored := o.layout.stored(o.column); stored != nil && o.layout.Format != JSONLines {
		return stored.Type
	}
	return u.columns[c].guessType()
}

// chooseMembers finds each field's column: by name, or without a header in order.
func (u *union) chooseMembers(opt *Options) error {
	l := &u.layout
	index := table.NewIndex(l.Names)
	for i, m := range opt.Members {
		c, err := l.named(index, m.Names...)
		switch {
		case err == nil:
		case !l.Header && i < l.Width:
			c = i
		case l.Format == JSONLines && m.Optional: // a later row may have the key
			c = len(l.Names)
			l.Names, u.columns, u.origins = append(l.Names, m.Name), append(u.columns, tally{}), append(u.origins, origin{&u.sample, c})
		case l.Format == JSONLines:
			return fmt.Errorf("%w. If the key is rare, make the field %s a pointer or tag it omitempty", err, m.Go.Name)
		default:
			return err
		}
		l.Use = append(l.Use, c)
	}
	return nil
}

// adopt carries the choice of columns over to this file.
func (s *sample) adopt(all *union, opt *Options) error {
	l, chosen := &s.layout, &all.layout
	if (!l.Header || !chosen.Header) && l.Width != chosen.Width && !opt.Edges {
		return fmt.Errorf("it has %s, but %s has %d, and only headers could match them; give both files a header, or the same columns", plural(l.Width, "column"), all.name, chosen.Width)
	}
	places, own := l.match(chosen), map[int]bool{}
	for i, m := range opt.Members {
		if c := chosen.Use[i]; places[c] < 0 && !m.Optional && l.Format == JSONLines {
			return fmt.Errorf("its first rows lack the key %s, which %s has. If rows may lack it, make the field %s a pointer or tag it omitempty",
				chosen.labels([]int{c}), all.origins[c].name, m.Go.Name)
		}
	}
	for c, at := range places {
		own[c] = at >= 0 && at < l.Width
		if o := all.origins[c]; at < 0 && l.Format == JSONLines && o.layout.Format == JSONLines && o.layout.vectorAt(o.column) == nil {
			places[c], s.columns = len(l.Names), append(s.columns, tally{}) // a sample cannot show that a key is absent
			l.addStored(chosen.Names[c], Stored{Path: cmp.Or(o.layout.stored(o.column), &Stored{Path: chosen.Names[c : c+1]}).Path})
		}
	}
	for i, c := range slices.Concat(chosen.Use, chosen.Weight, chosen.Keep) {
		optional := all.mayLack(c) && (i >= len(chosen.Use)+len(chosen.Weight) || !opt.Numbers && !opt.Edges)
		if i < len(opt.Members) {
			optional = opt.Members[i].Optional
		}
		if places[c] < 0 && (!optional || slices.Contains(l.Names, chosen.Names[c])) {
			return fmt.Errorf("it lacks the column %s of %s, or has it twice; give it that column once, or read only the columns that all files have", chosen.labels([]int{c}), all.origins[c].name)
		}
		if o := all.origins[c]; opt.Numbers && i < len(chosen.Use)+len(chosen.Weight) && l.unitOf(places[c]) != o.layout.unitOf(o.column) {
			return fmt.Errorf("its column %s counts time in another unit than that of %s; save all files with one unit, or leave the column out with --exclude", chosen.labels([]int{c}), o.name)
		}
	}
	if other := all.holder(); other != nil && l.Width > 0 && !slices.ContainsFunc(chosen.Use, func(c int) bool { return own[c] }) &&
		!slices.ContainsFunc(other.layout.match(l)[:l.Width], func(c int) bool { return c >= 0 && c < other.layout.Width }) {
		return fmt.Errorf("it shares no column with %s; give it that file's header, or name the files to read with a glob", other.name)
	}
	here := func(columns []int) (found []int) {
		for _, c := range columns {
			found = append(found, places[c])
		}
		return found
	}
	l.Use, l.Weight, l.Keep = here(chosen.Use), here(chosen.Weight), here(chosen.Keep)
	l.Guessed, l.Empty, l.Text, l.Booleans = chosen.Guessed, here(chosen.Empty), here(chosen.Text), here(chosen.Booleans)
	if l.Format == Parquet { // its types hold for every row
		l.Empty, l.Text = nil, nil
	}
	if opt.Edges {
		s.adoptGraph(opt.Undirected)
	}
	s.numeric = slices.Clone(l.Weight)
	for i, c := range l.Use {
		if opt.Numbers || opt.Members != nil && isNumeric(opt.Members[i].Kind) && c >= 0 {
			s.numeric = append(s.numeric, c)
		}
	}
	if opt.Decimal != 0 {
		l.Style = table.Style{Comma: opt.Decimal == ',', Grouped: true}
	}
	return nil
}
