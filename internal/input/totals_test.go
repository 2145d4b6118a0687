package input

import (
	"fmt"
	"strings"
	"testing"
)

func TestARowCalledTotalIsDroppedOnlyOnStrongEvidence(t *testing.T) {
	cases := []reading{
		{files: files("n,x\na,1\nb,1\ntotal,2\n"), bad: "--all-rows"},
		{files: files("i,n,x\n1,a,1\n2,b,2\n3,Sum,3\n"), bad: "--all-rows"},
		{files: files("n,c,x\nShell,NL,10\nBP,UK,20\nTotal,FR,30\n"), bad: "--all-rows"},
		{files: files("n,x\na,1\nb,1\n\"Total\",2\n"), want: `{"n":"Total","x":"2"}`},
		{files: files("\"n\",\"x\"\n\"a\",1\n\"b\",1\n\"Total\",2\n"), want: `{"n":"b","x":"1"}`},
	}
	for _, label := range []string{"Gesamtergebnis", "Gesamt", "Insgesamt", "Total général", "Somme", "Suma", "Eindtotaal", "Razem", "Итого", "合计", "総計"} {
		cases = append(cases, reading{files: files("n;c;x\na;p;1,5\nb;q;2,5\n" + label + ";;4\n"), want: `{"c":"q","n":"b","x":"2,5"}`})
	}
	checkReadings[map[string]string](t, append(cases, reading{files: files("n;x\n" + pastSample("a;2") + "Gesamt;2096\n"), bad: "totals"}))
}

func TestQuotesHideNoTotalsWhereAllTextHasThem(t *testing.T) {
	var cases []reading
	for _, text := range []string{
		"n,x,note\n\"Ann\",1000,\n\"Bo\",2000,\n\"Total\",3000,\n", "n,x,\n\"Ann\",1000,\n\"Bo\",2000,\n\"Total\",3000,\n",
		"n,x\n\"Lee, Ann\",1000\n\"Ek, Bo\",2000\n\"Total\",3000\n", "n,x\nAnn,1000\nBo,2000\nTotal,\"3'000\"\n",
	} {
		cases = append(cases, reading{files: files(text), want: `[{"X":1000},{"X":2000}`})
	}
	checkReadings[struct{ X int }](t, append(cases, reading{files: files("n,x,note\n" + pastSample(`"Ann",1,`) + "\"Total\",1048,\n"), bad: "totals"}))
}

func TestTotalAsDataInALargeFile(t *testing.T) {
	rows := func(name func(i int) string, last string) string {
		text := []string{",n,x"}
		for i := range 1100 {
			text = append(text, fmt.Sprintf("%d,%s,%-500d", i, name(i), i%7))
		}
		return strings.Join(append(text, last), "\n") + "\n"
	}
	checkReadings[struct{ X int }](t, []reading{
		{files: files(rows(func(i int) string { return []string{"Male", "Female", "Total"}[i%3] }, "1100,Total,9000")), want: `{"X":9000}`},
		{files: files(rows(func(i int) string { return []string{"Male", "Female", "Total"}[i%3] }, "1100,Grand Total,9000")), bad: "totals"},
		{files: files(rows(func(int) string { return "Shell" }, "1100,Total,3")), want: `{"X":3}`},
	})
}

func TestTotalsOfOtherShapes(t *testing.T) {
	const rows = "web,6200,0.5\nmail,2100,0.4\nads,900,0.3\n"
	const east = "East,1,5\nEast,2,6\nEast Total,3,11\n"
	checkReadings[map[string]string](t, []reading{
		{files: files("n,x,r\n" + rows + "Total,9200,0.45\n"), bad: "line 5: the row"},
		{files: files("n,x,r\nTotal,9200,0.45\n" + rows), bad: "line 2: the row"},
		{files: files("n,x,r\n" + rows + "All,9200,1.2\n"), bad: "line 5: the row"},
		{files: files("n,x,r\n" + rows + ",9200,1.2\n"), bad: "line 5: the row"},
		{files: files("n,x,r\n" + rows + "All,7,0.2\n"), want: `{"n":"All","r":"0.2","x":"7"}`},
		{files: files("n,x,r\n" + rows + "Total Wine,7,0.2\n"), want: `{"n":"Total Wine","r":"0.2","x":"7"}`},
		{files: files("n,age,member\n,34,1\nBo,30,0\nCy,40,1\nDee,22,0\n"), want: `{"age":"22","member":"0","n":"Dee"}`},
		{files: files("n,year,won\nAlien,1979,1\nHeat,1995,0\nTotal Recall,1990,1\n"), want: `{"n":"Total Recall","won":"1","year":"1990"}`},
		{files: files("n,x\nAll,6\nNA,1\nof,5\n"), want: `{"n":"of","x":"5"}`},
		{files: files("n,x\nBurger,1\nDim Sum,1\nPizza,1\nSushi,1\n"), want: `{"n":"Sushi","x":"1"}`},
		{files: files("n,x\nShell,1\nBP,1\nTotal Energies,2\nEni,1\n"), want: `{"n":"Eni","x":"1"}`},
		{files: files("n,x\nN Total,3\nN,1\nN,2\nS Total,9\nS,4\nS,5\n"), opt: Options{SkipBadRows: true, Columns: "x"}, want: `[{"x":"1"},{"x":"2"},{"x":"4"},{"x":"5"}`},
		{files: files("n,x\nEast,30\na,10\nb,20\nWest,31\na,10\nb,21\nGrand Total,61\n"), opt: Options{SkipBadRows: true}, bad: "subtotals"},
		{files: files("n,x\nMale,1\nFemale,2\nTotal,3\nMale,4\nFemale,5\nTotal,9\nMale,1\nFemale,1\nTotal,2\n"), want: `{"n":"Total","x":"2"}`},
		{files: files("n,x,y\n" + east + "West,4,7\nWest Total,4,7\nGrand Total,7,18\n"), opt: Options{SkipBadRows: true, Columns: "x"}, want: `[{"x":"1"},{"x":"2"},{"x":"4"}`},
		{files: files("n,x,y\n" + east + pastSample("West,4,7")), opt: Options{SkipBadRows: true}, bad: "--all-rows"},
	})
}

func TestSubtotalsThatAllHaveOneLabel(t *testing.T) {
	const people = "n,x\nAnn,10\nBo,20\nTotal,30\nCy,40\nTotal,40\nDee,10\nEd,15\nTotal,25\n"
	products := "r,n,x\n" + strings.Repeat("East,nuts,1\nEast,bolts,2\n,Total,3\n", 3)
	checkReadings[map[string]string](t, []reading{
		{files: files(people), bad: "line 4: the row"},
		{files: files(people), opt: Options{SkipBadRows: true, Columns: "x"}, want: `[{"x":"10"},{"x":"20"},{"x":"40"},{"x":"10"},{"x":"15"}`},
		{files: files(products), bad: "line 4: the row"},
		{files: files(people + pastSample("Flo,1")), opt: Options{SkipBadRows: true}, bad: "and all like it"},
		{files: files("n,x\nBP,1\nEni,2\nTotal,3\nShell,5\nBP,2\nTotal,4\nEsso,3\nShell,3\nTotal,2\nBP,2\n"), want: `{"n":"BP","x":"2"}`},
	})
}

func TestARowOfMeans(t *testing.T) {
	const rows = "n,x,y\na,10,1.5\nb,20,2.5\nc,60,5\n"
	const data = `[{"x":"10"},{"x":"20"},{"x":"60"}`
	skip := Options{SkipBadRows: true, Columns: "x"}
	checkReadings[map[string]string](t, []reading{
		{files: files(rows + "All,22.5,2.75\n"), bad: "line 5: the row"},
		{files: files(rows + "Average,30,3\n"), bad: "line 5: the row"},
		{files: files(rows + "Total,90,9\nAverage,30,3\n"), opt: skip, want: data},
		{files: files(rows + "mean,30,3\nMin,10,1.5\nMax,60,5\n"), opt: skip, want: data},
		{files: files(rows + "Max,60,5\nAverage,30,3\n"), opt: skip, want: data},
		{files: files("n,x,y,Total\na,1,3,2\nb,5,7,6\nTotal,3,5,4\n"), bad: "line 4: the row"},
		{files: files("n,x\na,1\nb,2\nc,2\nAverage,1.67\n"), bad: "line 5: the row"},
		{files: files("n,x\na,1\nb,2\nc,2\nMax,2\n"), want: `{"n":"Max","x":"2"}`},
		{files: files(rows + "Median,30,3\nAverage:,30,3\n"), opt: skip, want: data},
		{files: files("n,x\nTotal,90\nAverage,30\na,10\nb,20\nc,60\n"), opt: skip, want: data},
		{files: files("i,n,x\n1,a,10\n2,b,20\n3,c,60\n,Average,30\n"), opt: skip, want: data},
		{files: files(rows + "Total,90,9\nTotal debt,900,1\n"), opt: skip, want: `{"x":"60"},{"x":"900"}`},
		{files: files(",a,b,Total\na,1.0,0.2,0.7\nb,0.2,1.0,0.5\nTotal,0.7,0.5,1.0\n"), want: `{"1":"Total","Total":"1.0","a":"0.7","b":"0.5"}`},
		{files: files("n,x\nKids,5\nAdults,12\nSeniors,8\nAll,10\n"), want: `{"n":"All","x":"10"}`},
		{files: files("n,x\nThur,2.7\nFri,2.8\nSat,3.3\nAll,2.99827868\n"), bad: "line 5: the row"},
		{files: files(rows + "Mean,30,3\nTotal,90,9\n"), opt: skip, want: data},
		{files: files(rows + "\"All\",22.5,2.75\n"), want: `{"n":"All","x":"22.5","y":"2.75"}`},
		{files: files(rows + "Average,30,7\n"), want: `{"n":"Average","x":"30","y":"7"}`},
		{files: files("n,x\nGood,5\nAverage,3\nPoor,1\nAverage,3\n"), want: `{"n":"Average","x":"3"}`},
	})
}

func TestAverageAsACategory(t *testing.T) {
	checkReadings[map[string]string](t, []reading{
		{files: files("g,r,x\nE,Good,10\nE,Average,20\nE,Poor,5\nE Total,,35\nW,Good,30\nW,Average,50\nW,Poor,1\nW Total,,81\n"), bad: "line 5: the row"},
		{files: files("r,x\nExcellent,5\nGood,30\nAverage,40\nAll,75\n"), bad: "line 5: the row"},
		{files: files("r,x\nExcellent,5\nGood,30\nAverage,20\nAll,55\n"), opt: Options{SkipBadRows: true}, want: `{"r":"Average","x":"20"}`},
		{files: files("r,x\nAverage,2\nHigh,3\nLow,1\n"), want: `{"r":"Low","x":"1"}`},
		{files: files("r,x\nAverage,20\nExcellent,12\nGood,30\nPoor,5\n"), want: `{"r":"Poor","x":"5"}`},
		{files: files("n,age,r\nAnn,20,Good\nBo,40,Poor\nCy,30,Good\nDee,30,Average\n"), want: `{"age":"30","n":"Dee","r":"Average"}`},
		{files: files("i,s,g,x\n1,fall,Men,100\n3,fall,Women,300\n2,fall,All,200\n"), want: `{"g":"All","i":"2","s":"fall","x":"200"}`},
	})
}

func TestSmallTotalsAndRollUps(t *testing.T) {
	checkReadings[map[string]string](t, []reading{
		{files: files("n,x,y,z\na,1,3,4\nb,1,4,5\nAll,2,7,9\n"), bad: "line 4: the row"},
		{files: files("n,share,score\nA,0.2,55\nB,0.3,70\nC,0.5,90\nTotal,1.0,77\n"), bad: "line 5: the row"},
		{files: files("r,n,x\nE,a,10\nE,b,20\nE,,30\nW,a,5\nW,b,7\nW,,12\n,,42\n"), bad: "subtotals"},
		{files: files("r,n,x,m\nE,a,10,1.5\nE,b,20,2.5\nE,,30,2.2\nW,a,5,1.5\nW,b,7,1.5\nW,,12,1.5\n,a,15,1.5\n,b,27,2.2\n,,42,2.1\n"), bad: "subtotals"},
		{files: files("c,x\nA,10\nB,12\nC,7\nD,9\nE,14\nF,8\n,20\n"), want: `{"c":"","x":"20"}`},
		{files: files("n,w,l,z\nA,1,3,50\nB,2,2,60\nC,3,1,70\nTotal,6,6,60\n"), bad: "line 5: the row"},
		{files: files("r,n,x\nE,a,10\nE,b,20\nE,,30\nW,a,15\nW,b,25\nW,,40\nTotal,,70\n"), bad: "subtotals"},
		{files: files("n,x\nEast,30\na,10\nb,20\nWest,40\nc,15\nd,25\nTotal,70\n"), bad: "subtotals"},
		{files: files("r,n,x\nE,a,10\nE,b,20\nE,NULL,30\nW,a,5\nW,b,7\nW,NULL,12\nNULL,NULL,42\n"), bad: "subtotals"},
		{files: files("n,x,r\nCA,10,0.1\nNY,20,0.2\nSD,60,0.9\nGrand Total,90,0.4\n"), opt: Options{SkipBadRows: true}, want: `{"n":"SD","r":"0.9","x":"60"}`},
		{files: files("n,a,b,c\nAnn,1,0,1\nBo,0,1,1\nCy,0,0,1\n,1,1,0\n"), want: `{"a":"1","b":"1","c":"0","n":""}`},
		{files: files("r,n,x\n,,42\nE,a,10\nE,b,20\nE,,30\nW,a,5\nW,b,7\nW,,12\n"), bad: "subtotals"},
		{files: files("r,n,x\n" + strings.Repeat("E,a,10\nE,b,20\nE,Total,30\n", 3) + "Total,Total,90\n"), bad: "--all-rows"},
	})
}

func TestARowOfMeansEndsALargeFile(t *testing.T) {
	rows := "n,x\n" + pastSample("a,1") + strings.Repeat("b,2\n", 100)
	checkReadings[map[string]string](t, []reading{
		{files: files(rows + "Average,1.1\n"), bad: "summary"},
		{files: files(rows + "Average,1.1\nMax,2\n"), opt: Options{SkipBadRows: true}, want: `{"n":"b","x":"2"}`},
		{files: files(rows + "Average,1.1\n"), opt: Options{AllRows: true}, want: `{"n":"Average","x":"1.1"}`},
		{files: files(rows + "Average,3\nb,2\nAverage,3\n"), want: `{"n":"Average","x":"3"}`},
		{files: files(rows + "mean,2\n"), bad: "summary"},
		{files: files(rows + "mean,999\n"), want: `{"n":"mean","x":"999"}`},
		{files: files(rows + "Max,2\n"), want: `{"n":"Max","x":"2"}`},
	})
}

func TestANodeCalledMeanMayEndALargeFile(t *testing.T) {
	if got, err := readEdges(t, inputOf(t, "from,to\n"+pastSample("a,1")+strings.Repeat("b,2\n", 100)+"Mean,2\n"), Options{}); err != nil || !strings.HasSuffix(got, "Mean>2") {
		t.Errorf("got %s, %v", got[max(len(got)-20, 0):], err)
	}
}
