package table

import "testing"

func TestTheQuickTestPassesEachLabelOfTotals(t *testing.T) {
	for _, label := range totalsLabels {
		if !IsTotalsLabel(label) {
			t.Errorf("%s shares its slot with another label; change the hash", label)
		}
	}
}
