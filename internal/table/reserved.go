package table

import (
	"slices"
	"strings"
)

// Some words mean more than their text to a reader of CSV: a null, a row of totals or a footnote.
// A writer puts them in quotes where they are data.

// IsReserved reports whether a cell needs quotes to be read as plain text.
func IsReserved(cell string) bool { return IsNullWord(cell) || MayLabelSummary(cell) }

// IsNullWord reports whether a cell is how R, MySQL or PostgreSQL writes a null in a column of text.
func IsNullWord(cell string) bool { return cell == "NA" || cell == "NULL" || cell == `\N` }

// These are the labels of pivot tables, and then all those of spreadsheets, as Letters gives them.
var (
	grandTotals  = []string{"grandtotal", "gesamtergebnis", "totalgénéral", "totalecomplessivo", "totalgeneral", "totalgeral", "eindtotaal"}
	totalsLabels = append([]string{
		"total", "totals", "sum", "summe", "gesamt", "gesamtsumme", "insgesamt", "somme", "totale", "suma", "totaal", "totalt", "summa", "razem",
		"итого", "合计", "总计", "合計", "総計",
	}, grandTotals...)
)

// labelStarts is a hash table of the labels' first three bytes.
var labelStarts = func() (starts [256]uint32) {
	for _, label := range totalsLabels {
		start, slot := startOf(shortWord(label[:3]))
		starts[slot] = start
	}
	return starts
}()

func startOf(word uint64) (start uint32, slot uint8) {
	start = uint32(word) & 0xdfdfdf // upper case
	return start, uint8(start * 0x9E3779B1 >> 24)
}

// MayBeTotalsLabel is a quick test of a cell's first bytes, the first one lowest.
func MayBeTotalsLabel(word uint64) bool {
	start, slot := startOf(word)
	return labelStarts[slot] == start
}

// IsTotalsLabel reports whether a cell is a word such as Total or Summe.
func IsTotalsLabel(cell string) bool {
	return len(cell) >= 3 && len(cell) < 20 && MayBeTotalsLabel(uint64(cell[0])|uint64(cell[1])<<8|uint64(cell[2])<<16) && slices.Contains(totalsLabels, Letters(cell))
}

// MayLabelTotals is IsTotalsLabel, but also takes cells such as East Total and All, which mark a row only if its numbers agree.
func MayLabelTotals(cell string) bool {
	first, _, several := strings.Cut(cell, " ")
	if !several {
		return IsTotalsLabel(cell) || cell == "All" || IsSubtotalLabel(cell)
	}
	last := cell[strings.LastIndexByte(cell, ' ')+1:]
	return IsTotalsLabel(first) || IsTotalsLabel(last) || last == "Ergebnis" || IsSubtotalLabel(first)
}

// MayLabelSummary is MayLabelTotals, but also takes the labels of means.
func MayLabelSummary(cell string) bool { return MayLabelTotals(cell) || IsMeansLabel(cell) }

// IsMeansLabel reports whether a cell is what a spreadsheet calls a row of means.
func IsMeansLabel(cell string) bool {
	switch strings.TrimSuffix(cell, ":") {
	case "Average", "average", "AVERAGE", "Avg", "avg", "AVG", "Mean", "mean", "MEAN", "Mittelwert", "Durchschnitt", "Moyenne", "Promedio", "Gemiddelde":
		return true
	}
	return false
}

// IsStatisticLabel reports whether a cell names a statistic that may stand beside a row of totals or means.
func IsStatisticLabel(cell string) bool {
	return slices.Contains([]string{"min", "minimum", "max", "maximum", "median", "count", "sd", "std", "stdev", "stddev"}, Letters(cell))
}

// IsSubtotalLabel reports whether a cell says that its row adds up a group.
func IsSubtotalLabel(cell string) bool {
	return len(cell) >= len("subtotal") && (strings.EqualFold(cell, "subtotal") || strings.EqualFold(cell, "Zwischensumme"))
}

// IsGrandTotalLabel reports whether a cell is what a pivot table calls its last row.
func IsGrandTotalLabel(cell string) bool {
	return IsTotalsLabel(cell) && slices.Contains(grandTotals, Letters(cell))
}

// StartsNote reports whether a cell starts as footnotes usually do. "Source Code" and "source" are data.
func StartsNote(cell string) bool {
	label, _, _ := strings.Cut(cell, ":")
	starts := []string{"Copyright ", "Generated ", "Exported ", "Downloaded ", "Retrieved ", "Printed ", "Provisional ", "Last update"}
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(cell, start) }) ||
		slices.Contains([]string{"Source", "Data source", "Data Source", "Note", "Footnote", "Updated", "Quelle", "Fuente", "Fonte"}, strings.TrimRight(label, "s "))
}
