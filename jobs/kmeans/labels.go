package kmeans

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// labelling gives the rows of a table their clusters in a model.
type labelling struct {
	table  whorl.Table
	splits whorl.Splits[*split]
	fitted whorl.Var[model]
	// keeps says that there are --keep columns, and skips that rows may be skipped.
	keeps, skips bool
	// distances adds each row's distance to its centroid.
	distances bool
}

// write adds the step that writes, for each input row, its kept cells, its cluster for each k, and perhaps its distance for each k.
func (l labelling) write(p *whorl.Plan) {
	if p.Format() == "" {
		whorl.WriteWith(p, whorl.FromSplits(p, "labels", l.splits, l.rows), appendLine)
		return
	}
	headings := l.headings(p)
	whorl.Write(p, whorl.FromSplits(p, "labels", l.splits, l.rows), whorl.Headings(headings))
}

// rows emits the cells of each input row. The clusters of a skipped row are nil.
func (l labelling) rows(t *whorl.Task, s *split, emit func([]*string)) error {
	m := l.fitted.Get(t)
	columns, largestK := make([][]int32, len(m.Clusterings)), 0
	var squares [][]float64
	if l.distances {
		squares = make([][]float64, len(columns))
	}
	for i, c := range m.Clusterings {
		largestK = max(largestK, c.K)
		s.Points.Label(&kernel.Centres{Zones: c.Zones, Centroids: slices.Concat(m.centres(c)...)}, func(_ int, labels []int32, least []float64) {
			columns[i] = append(columns[i], labels...)
			if l.distances {
				squares[i] = append(squares[i], least...)
			}
		})
	}
	names := make([]string, largestK)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	cells, distances := make([]*string, s.Input.KeptCols+len(columns)+len(squares)), make([]string, len(squares))
	skipped := 0
	for row := range s.Input.InputRows() {
		clear(cells)
		kept := s.Input.Kept(row)
		for i := range kept {
			if len(s.Input.KeptNull) == 0 || !s.Input.KeptNull[row*len(kept)+i] {
				cells[i] = &kept[i]
			}
		}
		if skipped < len(s.Input.Skipped) && s.Input.Skipped[skipped] == row {
			skipped++
		} else {
			for i, labels := range columns {
				cells[len(kept)+i] = &names[labels[row-skipped]]
			}
			for i, column := range squares {
				distances[i] = string(appendNumber(make([]byte, 0, 32), math.Sqrt(column[row-skipped])))
				cells[len(kept)+len(columns)+i] = &distances[i]
			}
		}
		emit(cells)
	}
	return nil
}

// appendLine writes a row of CSV, which is never a blank line: readers would drop that, and shift all later labels.
func appendLine(buf []byte, cells []*string) []byte {
	if len(cells) == 1 && cells[0] == nil {
		return append(buf, "\"\"\n"...)
	}
	for _, cell := range cells {
		if cell != nil {
			buf = whorl.AppendCSV(buf, *cell)
		}
		buf = append(buf, ',')
	}
	buf[len(buf)-1] = '\n'
	return buf
}

// headings returns the function that names the columns: the kept ones, then cluster and distance, or cluster_K and distance_K for each of several k.
func (l labelling) headings(p *whorl.Plan) func(*whorl.Task) []whorl.Heading {
	asText := l.checkKept(p)
	return func(t *whorl.Task) []whorl.Heading {
		headings, clusterings := l.table.KeptHeadings(t), l.fitted.Get(t).Clusterings
		for i := range headings {
			if strings.HasPrefix(p.Format(), "csv") || slices.Contains(asText.Get(t), i) {
				headings[i] = whorl.HeadingOf[*string](headings[i].Name)
			}
			headings[i].Name = cmp.Or(headings[i].Name, fmt.Sprint("kept", i+1))
		}
		headings = appendHeadings[int32](headings, "cluster", clusterings, l.skips)
		if l.distances {
			headings = appendHeadings[float64](headings, "distance", clusterings, l.skips)
		}
		return distinctNames(headings)
	}
}

// appendHeadings adds a column of type T for each clustering.
func appendHeadings[T any](headings []whorl.Heading, name string, clusterings []clustering, nullable bool) []whorl.Heading {
	for _, c := range clusterings {
		heading := whorl.HeadingOf[T](name)
		if nullable {
			heading = whorl.HeadingOf[*T](name)
		}
		if len(clusterings) > 1 {
			heading.Name = fmt.Sprint(name, "_", c.K)
		}
		headings = append(headings, heading)
	}
	return headings
}

// checkKept adds a step that lists the kept columns which must stay text. A text
// file's types are guessed from its first rows, and a later id may be 007 or A17.
func (l labelling) checkKept(p *whorl.Plan) whorl.Var[[]int] {
	asText := whorl.NewVar(p, "kept-as-text", []int(nil))
	if !l.keeps || strings.HasPrefix(p.Format(), "csv") {
		return asText
	}
	whorl.Fold(p, "kept-types", l.splits,
		func(t *whorl.Task, s *split) (misfits []int, _ error) {
			for i, heading := range l.table.KeptHeadings(t) {
				for row := range s.Input.InputRows() {
					if !heading.Holds(s.Input.Kept(row)[i]) {
						misfits = append(misfits, i)
						break
					}
				}
			}
			return misfits, nil
		},
		func(a, b []int) []int { return slices.Compact(slices.Sorted(slices.Values(append(a, b...)))) },
		func(m *whorl.Merge, misfits []int) error {
			asText.Set(m, misfits)
			return nil
		})
	return asText
}
