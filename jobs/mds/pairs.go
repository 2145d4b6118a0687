package mds

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

// peekedRows is one more than a matrix of three columns can have, with its labels.
const peekedRows = 5

// numeric matches a number in any style, and the usual marks for a missing one.
var numeric = regexp.MustCompile(`^(?i:[-+.,' 0-9]+(e[-+]?\d+)?|NA|NaN|)$`)

// holdsPairs reports whether a table's first rows are those of id, id, distance, and not of a matrix.
func holdsPairs(rows [][]string) bool {
	if len(rows) == 0 || len(rows[0]) != 3 {
		return false
	}
	var names idList
	pairs := map[[2]string]bool{}
	for _, row := range rows {
		names = names.add(row[:2])
		if row[0] != row[1] {
			pairs[[2]string{min(row[0], row[1]), max(row[0], row[1])}] = true
		}
	}
	// A short table must have words where a matrix has numbers, or else list each pair of its ids once.
	hasWords := !numeric.MatchString(rows[len(rows)-1][1])
	return len(rows) == peekedRows || hasWords || len(pairs) == len(rows) && len(pairs) == pairsAmong(len(names))
}

func pairsAmong(n int) int { return n * (n - 1) / 2 }

// idList holds ids in the order in which they first appear.
type idList []string

func (l idList) add(more []string) idList {
	known := l.numbers()
	for _, id := range more {
		if _, ok := known[id]; !ok {
			known[id], l = 0, append(l, id)
		}
	}
	return l
}

func (l idList) numbers() map[string]int32 {
	numbers := make(map[string]int32, len(l))
	for i, id := range l {
		numbers[id] = int32(i)
	}
	return numbers
}

// census is what the first pass over the pairs finds.
type census struct {
	IDs  idList
	Rows int
	// Whole counts the distances that are whole numbers.
	Whole int
}

func (c census) add(next census) census {
	return census{c.IDs.add(next.IDs), c.Rows + next.Rows, c.Whole + next.Whole}
}

func takeCensus(_ *whorl.Task, rows iter.Seq[[]string]) (c census, _ error) {
	seen := map[string]bool{}
	for row := range rows {
		c.Rows++
		if n, err := strconv.ParseFloat(row[2], 64); err == nil && n == math.Trunc(n) {
			c.Whole++
		}
		for _, id := range row[:2] {
			if !seen[id] {
				id = strings.Clone(id)
				seen[id], c.IDs = true, append(c.IDs, id)
			}
		}
	}
	return c, nil
}

// scoreCheck returns the function that refuses what align writes without --distance.
// Those scores are high where distances are low, so they would give a map that is inside out.
func scoreCheck(p *whorl.Plan, flags whorl.TableFlags) func(*whorl.Task, census) error {
	if flags.Columns != "" { // the user has said which column holds the distances
		return func(*whorl.Task, census) error { return nil }
	}
	const advice = "Run align with --distance. If these really are distances, say so with --columns 1,2,3"
	flags.Columns = "score"
	named := whorl.Peek(p, 1, flags, whorl.Deferred())
	tabbed := whorl.Peek(p, 1, whorl.TableFlags{Separator: "tab", NoHeader: true, NoQuotes: true}, whorl.Deferred())
	return func(t *whorl.Task, c census) error {
		if len(named.Get(t)) > 0 {
			return errors.New(`the table has a column "score", and mds needs distances, which are low for similar points. ` + advice)
		}
		// Without a header only the layout shows it: tabs, each pair once, and whole numbers. Align gives every distance a decimal point.
		first := tabbed.Get(t)
		isBare := len(first) == 1 && len(first[0]) == 3 && strings.Trim(first[0][2], "0123456789") == ""
		if isBare && c.Rows == pairsAmong(len(c.IDs)) && c.Whole == c.Rows {
			return errors.New("the third column holds only whole numbers, like the scores of align, and mds needs distances. " + advice)
		}
		return nil
	}
}

// cell is one entry of the matrix.
type cell struct {
	Row, Column int32
	Distance    float64
}

// bandHeight gives about eight bands, of between 512 KiB and 16 MiB.
func bandHeight(n int) int { return min(max((n+7)/8, 1<<16/n+1), 1<<21/n+1) }

// cellsPerRecord is how many cells a task gathers for a band before it passes them on.
const cellsPerRecord = 512

// readPairs adds the steps that turn rows of id, id, distance into the bands of a matrix. It sets names to the ids.
func readPairs(p *whorl.Plan, flags whorl.TableFlags, names whorl.Var[[]string]) matrix {
	columns := strings.Split(flags.Columns, ",")
	if len(columns) != 3 {
		columns = []string{"1", "2", "3"}
	}
	rows := whorl.Fields(p, columns[0]+","+columns[1], flags, whorl.Weights(columns[2]), whorl.ReuseRows(), whorl.Deferred())
	firstRows := whorl.NewVar(p, "band-rows", []int{})
	refuseScores := scoreCheck(p, flags)
	whorl.FoldRecords(p, "ids", rows, takeCensus, census.add,
		func(m *whorl.Merge, c census) error {
			n := len(c.IDs)
			if c.Rows < pairsAmong(n) {
				return whorl.Permanent(fmt.Errorf("read as rows of id, id, distance, the table has %d ids, and so needs %d pairs, but has %d. "+
					"Give every pair, or a square matrix", n, pairsAmong(n), c.Rows))
			}
			if err := refuseScores(m.Task, c); err != nil {
				return whorl.Permanent(err)
			}
			var first []int
			for row := 0; row < n; row += bandHeight(n) {
				first = append(first, row)
			}
			names.Set(m, c.IDs)
			firstRows.Set(m, append(first, n))
			return nil
		})
	cells := whorl.MapSplit(p, "cells", rows, func(t *whorl.Task, rows iter.Seq[[]string], emit func(whorl.Pair[int, []cell])) error {
		return toCells(names.Get(t), rows, emit)
	})
	byBand := whorl.Exchange(p, "by-band", cells, func(t *whorl.Task) int { return len(firstRows.Get(t)) - 1 })
	bands := whorl.Parse(p, "bands", byBand, func(t *whorl.Task, cells iter.Seq[[]cell]) (*whorl.Matrix, error) {
		first := firstRows.Get(t)[t.Index():]
		band, err := fillBand(names.Get(t), first[0], first[1], cells)
		if err != nil {
			return nil, whorl.Permanent(err)
		}
		return band, nil
	})
	return checkMatrix(p, bands, firstRows)
}

// toCells sends each distance to the bands of both its ids.
func toCells(ids idList, rows iter.Seq[[]string], emit func(whorl.Pair[int, []cell])) error {
	numbers, height := ids.numbers(), bandHeight(len(ids))
	waiting := make([][]cell, (len(ids)+height-1)/height)
	for row := range rows {
		a, b := numbers[row[0]], numbers[row[1]]
		distance, err := strconv.ParseFloat(row[2], 64)
		if err != nil {
			return err
		}
		for _, c := range [2]cell{{a, b, distance}, {b, a, distance}} {
			band := int(c.Row) / height
			waiting[band] = append(waiting[band], c)
			if len(waiting[band]) == cellsPerRecord {
				emit(whorl.Pair[int, []cell]{Key: band, Value: waiting[band]})
				waiting[band] = make([]cell, 0, cellsPerRecord)
			}
		}
	}
	for band, cells := range waiting {
		emit(whorl.Pair[int, []cell]{Key: band, Value: cells})
	}
	return nil
}

// fillBand makes the matrix's rows from first up to end. Where a pair is repeated, its first distance counts.
func fillBand(ids []string, first, end int, records iter.Seq[[]cell]) (*whorl.Matrix, error) {
	const missing = -1
	n := len(ids)
	m := &whorl.Matrix{Rows: end - first, Cols: n, Data: slices.Repeat([]float64{missing}, (end-first)*n)}
	for cells := range records {
		for _, c := range cells {
			switch entry := &m.Row(int(c.Row) - first)[c.Column]; {
			case *entry == missing:
				*entry = c.Distance
			case math.Abs(*entry-c.Distance) > asymmetry*c.Distance:
				return nil, fmt.Errorf("the pair of %q and %q has two distances, %g and %g; do two points share an id?",
					ids[c.Row], ids[c.Column], *entry, c.Distance)
			}
		}
	}
	for i := first; i < end; i++ {
		row := m.Row(i - first)
		if row[i] > diagonalRoundoff*slices.Max(row) {
			return nil, fmt.Errorf("the distance of %q to itself is %g and not 0; are these similarities, or do two points share an id?", ids[i], row[i])
		}
		row[i] = 0
		if j := slices.Index(row, missing); j >= 0 {
			return nil, fmt.Errorf("the pair of %q and %q has no distance, and every pair needs one", ids[i], ids[j])
		}
	}
	return m, nil
}
