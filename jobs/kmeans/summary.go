package kmeans

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// The summary shows at most so many rows and columns of centroids.
const maxSummaryRows, maxSummaryColumns = 30, 8

// summary returns a table for people to read: the clusters, or for several k a row for each.
func (m model) summary() string {
	var rows [][]string
	if len(m.Clusterings) > 1 {
		rows = [][]string{{"k", "inertia", "silhouette", "iterations", "smallest", "largest"}}
		for _, c := range m.Clusterings {
			rows = append(rows, strings.Fields(fmt.Sprintf("%d %.6g %s %d %d %d",
				c.K, c.Inertia, c.silhouetteText(), c.Iterations, slices.Min(c.Sizes), slices.Max(c.Sizes))))
		}
	} else {
		rows = m.clusterRows()
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows[:min(len(rows), 1+maxSummaryRows)] {
		fmt.Fprintln(w, strings.Join(row, "\t")+"\t")
	}
	_ = w.Flush() // a Builder takes everything
	if more := len(rows) - 1 - maxSummaryRows; more > 0 {
		fmt.Fprintf(&text, "  and %d more\n", more)
	}
	return text.String()
}

// clusterRows returns a heading, and each cluster's size and first coordinates.
func (m model) clusterRows() [][]string {
	c, shown := m.Clusterings[0], min(len(m.Columns), maxSummaryColumns)
	rows := [][]string{{"cluster", "size"}}
	for _, heading := range m.headings()[:shown] {
		rows[0] = append(rows[0], fmt.Sprintf("%.24s", strings.Join(strings.Fields(heading.Name), " ")))
	}
	if more := len(m.Columns) - shown; more > 0 {
		rows[0] = append(rows[0], fmt.Sprintf("and %d more", more))
	}
	for i, centroid := range c.Centroids {
		row := []string{strconv.Itoa(i), strconv.FormatInt(c.Sizes[i], 10)}
		for _, x := range centroid[:shown] {
			row = append(row, strconv.FormatFloat(x, 'g', 6, 64))
		}
		rows = append(rows, row)
	}
	return rows
}

func (c clustering) silhouetteText() string {
	if c.Silhouette == nil {
		return "none"
	}
	return strconv.FormatFloat(*c.Silhouette, 'f', 3, 64)
}
