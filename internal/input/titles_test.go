package input

import (
	"fmt"
	"strings"
	"testing"
)

func TestARemarkBesideAListMakesNoTitles(t *testing.T) {
	const all = `[{"E":"a@x"},{"E":"b@x"},{"E":"c@x"},{"E":"d@x"}`
	checkReadings[struct{ E string }](t, []reading{{files: files("Report,,\ne,note,x\na@x,,\nb@x,,\nc@x,,\nd@x,,\n"), want: all}})
	checkReadings[map[string]string](t, []reading{
		{files: files("e,,\na@x,,\nb@x,,bounced\nc@x,,\nd@x,,\n"), opt: Options{Columns: "1"}, want: strings.ToLower(all)},
		{files: files("e,,\na@x,,\nb@x,bounced,twice\nc@x,,\nd@x,,\n"), bad: "pass --first-line 3"},
		{files: files("e,,\na@x,,\nb@x,bounced,twice\nc@x,,\nd@x,,\n"), opt: Options{Columns: "1", FirstLine: 1}, want: strings.ToLower(all)},
		{files: files("Report,,\ne,note,x\na@x,,\nb@x,,\nc@x,,\nd@x,,\n"), opt: Options{Columns: "1", FirstLine: 2}, want: strings.ToLower(all)},
	})
}

func TestAPreambleWithNumbers(t *testing.T) {
	const lab = "Sample\tA1\nOperator\tBob\nPoints\t2\n\nnm\tAbs\n400\t0.1\n401\t0.2\n402\t0.3\n"
	checkReadings[map[string]string](t, []reading{
		{files: files(lab), bad: "pass --first-line 5"},
		{files: files(lab), opt: Options{FirstLine: 5}, want: `[{"Abs":"0.1","nm":"400"},{"Abs":"0.2","nm":"401"},{"Abs":"0.3","nm":"402"}`},
		{files: files(lab), opt: Options{FirstLine: 10}, bad: "--first-line 10"},
		{files: files("day,users\n1,5\n2,6\n\nchannel,sessions\nweb,7\n"), bad: "line 5: the row"},
		{files: files("day,users\n1,5\n2,6\n\n3,7\n"), want: `{"day":"3","users":"7"}`},
	})
	checkReadings[struct{ Abs float64 }](t, []reading{{files: files(lab), want: `[{"Abs":0.1},{"Abs":0.2},{"Abs":0.3}`}})
	checkReadings[struct{ Name *string }](t, []reading{
		{files: files("Sorted by,Name,\n\nName,City,Zip\nAnn,Rome,x\nBo,Oslo,y\n"), bad: "pass --first-line 3"},
		{files: files("\"Statement\"\n\"Account:\" 12345\n\"Name\",\"Amount\"\n\"Ann\",1\n\"Bo\",2\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
		{files: files("name,\"size, cm\",tags\nAnn,20,1;2;3\nBo,30,4;5;6\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
		{files: files("name,x,y\nAnn Lee,2,3\nBo Ek,4,5\n"), opt: Options{Decimal: ','}, want: `[{"Name":"Ann Lee"},{"Name":"Bo Ek"}`},
	})
}

func TestACommentMayBeIndentedWithATab(t *testing.T) {
	if got, err := readNumbers(t, inputOf(t, "# made by x\n\t# second line\n1.5\t2.5\n3.5\t4.5\n"), Options{}); err != nil || fmt.Sprint(got.Data) != "[1.5 2.5 3.5 4.5]" {
		t.Errorf("got %v, %v", got.Data, err)
	}
}
