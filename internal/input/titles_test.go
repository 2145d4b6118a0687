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

func TestAHeaderThatLooksLikeData(t *testing.T) {
	_, err := readNumbers(t, inputOf(t, "state,2022\nAlabama,-29.1\nAlaska,-14.6\nArizona,1331\n"), Options{})
	wantBad(t, err, "--header")
	_, err = readNumbers(t, inputOf(t, "state,1940\nAlabama,-29.1\nAlaska,-14.6\nArizona,13\n"), Options{})
	wantBad(t, err, "--header")
	if got, err := readNumbers(t, inputOf(t, "Ann,2022\nBo,1990\nCy,2001\n"), Options{}); err != nil || got.Rows != 3 {
		t.Errorf("got %v, %v", got.Data, err)
	}
	_, err = readNumbers(t, inputOf(t, "day,users\n1,5\n2,6\n\nhour,sessions\n10,700\n11,800\n"), Options{SkipBadRows: true})
	wantBad(t, err, "several tables")
	checkReadings[map[string]string](t, []reading{
		{files: files("Contacts,,,\nname,phone,,note\nAnn,,,\nBo,,,\nCy,,,\n"), bad: "--first-line 2"},
		{files: files("Guests,2024,\nname,table,note\nAnn,red,\nBo,blue,\nCy,red,\n"), bad: "--first-line 2"},
		{files: files("t,n,x\nA,Ann,1\nA,Bo,2\n,,\nB,Cy,absent\nB,Di,4\nB,Ed,5\n"), want: `{"n":"Ed","t":"B","x":"5"}`},
		{files: files("Ann,,\n\nBo,Rome,late\nCy,Oslo,\nDee,Lima,\n"), opt: Options{NoHeader: true, Columns: "1"}, want: `[{"1":"Ann"},{"1":"Bo"},{"1":"Cy"},{"1":"Dee"}`},
		{files: files("name,note\nAnn,hi\nBo,\nCy,\n"), want: `{"name":"Cy","note":""}`},
		{files: files("a,b\n1,2\n"), opt: Options{FirstLine: 3}, bad: "ends before"},
		{files: files("", "title\na,b\n1,2\n"), opt: Options{FirstLine: 2}, want: `{"a":"1","b":"2"}`},
	})
	checkReadings[struct{ Name string }](t, []reading{{files: files("Mar,3\n"), bad: "--no-header"}})
}

func TestFirstLineKeepsAGraphsDirection(t *testing.T) {
	if got, err := readEdges(t, inputOf(t, "# Undirected graph\n# a b\n1 2\n"), Options{FirstLine: 3}); err != nil || fmt.Sprint(got) != "1>2 2>1" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARowThatFitsIsNoComment(t *testing.T) {
	checkReadings[map[string]string](t, []reading{
		{files: files("% change,1\nb,2\nc,3\n"), opt: Options{NoHeader: true}, want: `[{"1":"% change","2":"1"},{"1":"b","2":"2"},{"1":"c","2":"3"}`},
		{files: files("//host/a,1\nb,2\n"), opt: Options{NoHeader: true}, want: `[{"1":"//host/a","2":"1"},{"1":"b","2":"2"}`},
		{files: files("% 2\nb 2\nc 3\n"), opt: Options{NoHeader: true}, want: `[{"1":"b","2":"2"},{"1":"c","2":"3"}`},
		{files: files("%rows,2\n1,2\n2,3\n"), opt: Options{NoHeader: true}, want: `[{"1":"1","2":"2"},{"1":"2","2":"3"}`},
	})
}

func TestACommaInATitleSplitsNoNumber(t *testing.T) {
	for _, text := range []string{"3 May, lab 2\n10;1,5\n20;2,5\n30;3,5\n", "Weight, kg\n" + strings.Repeat("10\t1,5\n", 40), "Sales, 2024\nShop;Sales, EUR\nNorth;10,5\nEast;20,5\n"} {
		_, err := readNumbers(t, inputOf(t, text), Options{})
		wantBad(t, err, "--separator")
	}
}

func TestTrailingSeparatorsMakeNoTitles(t *testing.T) {
	checkReadings[map[string]string](t, []reading{
		{files: files("name,\nAnn,\nBo,\n"), want: `[{"name":"Ann"},{"name":"Bo"}`},
		{files: files("price,,\n1.5,,\n2.5,,\n"), want: `[{"price":"1.5"},{"price":"2.5"}`},
		{files: files("name,\nAnn,\nBo,checked\nCy,\n"), want: `[{"2":"","name":"Ann"},{"2":"checked","name":"Bo"},{"2":"","name":"Cy"}`},
	})
	if got, err := readNumbers(t, inputOf(t, "Ann,10,\nBo,20,\nCy,30,\n"), Options{}); err != nil || fmt.Sprint(got.Data) != "[10 20 30]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestATitleIsNoHeaderAndAHeaderNoComment(t *testing.T) {
	for text, want := range map[string]string{
		"\t#n\tx\n0\t5\t6\n1\t7\t8\n":          "[5 6 7 8]",
		"Report\n\n\"5\"|\"6\"\n\"7\"|\"8\"\n": "[5 6 7 8]",
		"Report\n\nPrice ($)\n5\n6\n":          "[5 6]",
	} {
		if got, err := readNumbers(t, inputOf(t, text), Options{}); err != nil || fmt.Sprint(got.Data) != want {
			t.Errorf("%q: got %v, %v", text, got.Data, err)
		}
	}
	checkReadings[map[string]string](t, []reading{
		{files: files("Sales\t\n\t\nname\tnote\na\t\nb\t\n"), want: `[{"name":"a","note":""},{"name":"b","note":""}`},
		{files: files("Sales, March\n1;2;Ray, Bo\n3;4;Lee, Ann\n"), bad: "--separator ';'"},
	})
}

func TestASecondHeaderRowAboveText(t *testing.T) {
	const survey = "Respondent ID,Likes it?,Why?\n,Response,Open-Ended Response\n114,Yes,cheap\n115,No,slow\n"
	checkReadings[map[string]string](t, []reading{
		{files: files(survey), bad: "line 2: the row seems to be a second row of the header"},
		{files: files(survey), opt: Options{SkipBadRows: true, Columns: "2"}, want: `[{"Likes it?":"Yes"},{"Likes it?":"No"}`},
		{files: files("id,Likes?,Age,\n,Response,> 60,old\n114,Yes,> 60,\n115,No,,old\n116,No,,old\n"), bad: "line 2: the row seems to be a second row"},
		{files: files("u,kind,n\n,Response,3\nann,Request,4\nbo,Response,5\n"), want: `{"kind":"Response","n":"5","u":"bo"}`},
		{files: files("id,Likes?,Rank,,\n,Response,1,2,3\n114,Yes,1,,\n115,No,,2,\n116,No,,,3\n117,No,1,2,3\n"), bad: "line 2: the row seems to be a second row"},
		{files: files("name,address,\n,street,city\nAnn,Via Po,Rome\nBo,Storgata,Oslo\n"), bad: "line 2: the row seems to be a second row"},
		{files: files("id,name\n,Ann\n2,Bo\n3,Cy\n"), want: `[{"id":"","name":"Ann"},{"id":"2","name":"Bo"},{"id":"3","name":"Cy"}`},
	})
}

func TestOneColumnOfDecimalCommasWithNoHeader(t *testing.T) {
	const text = "3,25\n3,05\n12,5\n"
	_, err := readNumbers(t, inputOf(t, text), Options{})
	wantBad(t, err, "one number or two")
	for want, opt := range map[string]Options{"[[3.25] [3.05] [12.5]]": {Decimal: ','}, "[[3 25] [3 5] [12 5]]": {Separator: ','}} {
		if got, err := readNumbers(t, inputOf(t, text), opt); err != nil || got.String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}

func TestPartsWithNoHeaderMayLeaveTheLastColumnEmpty(t *testing.T) {
	opt := Options{NoHeader: true}
	checkReadings[map[string]string](t, []reading{
		{files: files("a,1,\nb,2,\n", "c,3,x\n"), opt: opt, want: `{"1":"b","2":"2","3":""},{"1":"c","2":"3","3":"x"}`},
		{files: files("c,3,x\n", "a,1,\nb,2,\n"), opt: opt, want: `{"1":"b","2":"2","3":""}`},
		{files: files("c,3,x\n", "a,1\nb,2\n"), opt: opt, bad: "it has 2 columns"},
	})
}

func TestBareRowLabelsAboveOneName(t *testing.T) {
	const text = "city\nAnn;Rome\nBo;Oslo\nCy;Rome\n"
	checkReadings[struct{ City string }](t, []reading{
		{files: files(text), bad: "a row's label"},
		{files: files(text), opt: Options{Separator: ';'}, want: `[{"City":"Rome"},{"City":"Oslo"},{"City":"Rome"}`},
		{files: files(text), opt: Options{Separator: ','}, want: `{"City":"Cy;Rome"}`},
		{files: files(text + "Lima\n"), want: `{"City":"Lima"}`},
	})
}
