package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// fromKit returns an input that the kit's gen makes. The flags come in pairs.
func (l *lab) fromKit(kind, file string, flags ...any) string {
	args := strings.Fields(kind + " " + fmt.Sprintln(flags...))
	return l.input(strings.ReplaceAll(strings.Join(args, "-"), "--", ""), file, func(dir string) error {
		return l.do(append(append([]string{filepath.Join(kit, "gen")}, args...), "--dir", dir)...)
	})
}

// points returns a table for k-means and its first centroids.
func (l *lab) points(rows, columns, k int) (table, init string) {
	flags := []any{"--rows", max(rows, 2*k), "--dims", columns, "-k", k}
	return l.fromKit("points", "points.csv", flags...), l.fromKit("points", "points.init.csv", flags...)
}

// asParquet returns a copy of a table, beside it.
func (l *lab) asParquet(table string) string {
	path := strings.TrimSuffix(table, ".csv") + ".parquet"
	l.makers[path] = func() error {
		if err := l.need(table); err != nil {
			return err
		}
		if err := l.do(l.python("to_parquet", table, path+".partial")...); err != nil {
			return err
		}
		return os.Rename(path+".partial", path)
	}
	return path
}

func (l *lab) text(mb int) string { return l.fromKit("text", "text.txt", "--mb", l.scaled(mb)) }

// generator writes an input of size n. Its writer keeps the first error for whoever flushes it.
type generator func(w io.Writer, r *rand.Rand, n int)

// generated returns a seeded input. The file's name must be its generator's alone.
func (l *lab) generated(file string, n int, g generator) string {
	return l.input(fmt.Sprint(file, "-", n), file, func(dir string) error {
		return writeFile(filepath.Join(dir, file), func(w io.Writer) error {
			g(w, seeded(), n)
			return nil
		})
	})
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	return errors.Join(cmp.Or(write(w), w.Flush()), f.Close())
}

func normals(r *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = r.NormFloat64()
	}
	return values
}

// cells returns numbers as CSV, with six decimals.
func cells(values []float64) []byte {
	var text []byte
	for _, x := range values {
		text = append(strconv.AppendFloat(text, x, 'f', 6, 64), ',')
	}
	return text[:len(text)-1]
}

// distances writes the distances between n points in five dimensions.
func distances(w io.Writer, r *rand.Rand, n int) {
	const dims = 5
	points, row := normals(r, n*dims), make([]float64, n)
	for i := range n {
		for j := range row {
			var square float64
			for k := range dims {
				d := points[i*dims+k] - points[j*dims+k]
				square += d * d
			}
			row[j] = math.Sqrt(square)
		}
		fmt.Fprintf(w, "%s\n", cells(row))
	}
}

// plane writes n points in two dimensions.
func plane(w io.Writer, r *rand.Rand, n int) {
	for range n {
		fmt.Fprintf(w, "%s\n", cells(normals(r, 2)))
	}
}

// classes writes n rows of 20 features and a class that depends on them.
func classes(w io.Writer, r *rand.Rand, n int) {
	weights := normals(r, 20)
	for range n {
		row, z, class := normals(r, len(weights)), r.NormFloat64(), 0
		for j, x := range row {
			z += weights[j] * x
		}
		if z > 0 {
			class = 1
		}
		fmt.Fprintf(w, "%s,%d\n", cells(row), class)
	}
}

// genes writes n DNA sequences of 300 to 1,500 letters, in families of ten that differ in a fifth of their letters.
func genes(w io.Writer, r *rand.Rand, n int) {
	var ancestor string
	for i := range n {
		if i%10 == 0 {
			ancestor = letters(r, "ACGT", 1500)
		}
		gene := []byte(ancestor[:300+r.IntN(1201)])
		for range len(gene) / 10 {
			gene[r.IntN(len(gene))] = "ACGT"[r.IntN(4)]
		}
		fmt.Fprintf(w, ">%d\n%s\n", i, gene)
	}
}

func letters(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}
