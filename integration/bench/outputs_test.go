package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
)

// typedRow has a column of each type. open_outputs.py knows the values that typedRowAt gives.
type typedRow struct {
	ID     int64            `json:"id"`
	Small  int8             `json:"small"`
	Count  uint32           `json:"count"`
	Whole  float64          `json:"whole"`
	Single float32          `json:"single"`
	Maybe  *float64         `json:"maybe"`
	Flag   bool             `json:"flag"`
	Text   string           `json:"text"`
	Price  int64            `json:"price" parquet:",decimal(2:12)"`
	Huge   string           `json:"huge"  parquet:",decimal(3:30)"`
	At     time.Time        `json:"at"`
	Day    time.Time        `json:"day"   parquet:",date"`
	Vector []float64        `json:"vector"`
	Tags   map[string]int64 `json:"tags"`
	Place  *struct {
		X int64 `json:"x"`
	} `json:"place"`
	Group string `json:"group"`
}

func typedRowAt(i int) typedRow {
	at := time.Date(2026, 3, 1, 0, 0, i, 1000, time.UTC)
	row := typedRow{
		ID: 1<<40 + int64(i), Small: int8(-i % 100), Count: 1 << 31, Whole: float64(i), Single: 0.5, Flag: i%2 == 0,
		Text: fmt.Sprint("größe, ", i), Price: int64(i) - 5, Huge: "-12345678901234567890.125", At: at, Day: at,
		Vector: []float64{0.5, float64(i)}, Tags: map[string]int64{"a": int64(i)}, Group: []string{"a/b", "c d"}[i%2],
	}
	if i%2 == 1 {
		row.Maybe, row.Place = new(0.25), &struct {
			X int64 `json:"x"`
		}{int64(i)}
	}
	return row
}

// rowsJob writes so many rows, from three tasks.
func rowsJob[T any](row func(int) T, rows int, options ...whorl.WriteOption) *whorl.Job {
	return whorl.NewJob("rows", func(p *whorl.Plan, _ whorl.NoFlags) error {
		splits := whorl.Range(func(*whorl.Task) int { return 3 })
		whorl.Write(p, whorl.FromSplits(p, "rows", splits, func(_ *whorl.Task, split int, emit func(T)) error {
			for i := range rows / 3 {
				emit(row(split*rows/3 + i))
			}
			return nil
		}), options...)
		return nil
	}).Version("1")
}

func TestPeersOpenEveryOutput(t *testing.T) {
	if os.Getenv("WHORL_TEST_PEERS") == "" {
		t.Skip("needs pandas, DuckDB and Spark: run peers/setup, and set WHORL_TEST_PEERS=1")
	}
	client, err := whorl.Connect(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	dir := t.TempDir()
	write := func(name, format string, job *whorl.Job) {
		submission := whorl.Submission{Output: filepath.Join(dir, name), Format: format}
		if _, err := client.Run(t.Context(), job, submission, whorl.WorkerOptions{}); err != nil {
			t.Fatal(name, err)
		}
	}
	for _, format := range []string{"parquet", "csv", "jsonl", "csv.gz", "jsonl.gz"} {
		write("file."+format, "", rowsJob(typedRowAt, 3000))
		write("folder-"+format, format, rowsJob(typedRowAt, 3000))
		write("partitions-"+format, format, rowsJob(typedRowAt, 3000, whorl.Format("csv"), whorl.FolderPer("group")))
	}
	write("zstd.parquet", "", rowsJob(typedRowAt, 3000, whorl.Compress("zstd")))
	write("gzip.parquet", "", rowsJob(typedRowAt, 3000, whorl.Compress("gzip")))
	write("empty.parquet", "", rowsJob(typedRowAt, 0))
	write("large.parquet", "", rowsJob(func(i int) string { return fmt.Sprint("word", i) }, 600_000))
	write("labels.npy", "", rowsJob(func(i int) int32 { return int32(i) }, 3000))
	write("vectors.npy", "", rowsJob(func(i int) []float32 { return []float32{0.5, float32(i)} }, 3000))

	l, err := newLab(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	args := l.script("open_outputs.py", dir)
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = filepath.Join("..", "..")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
