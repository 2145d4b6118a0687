// Command plain does the work of examples/words, logistic and als without
// Whorl, on all cores, in memory: plain words|logistic|als INPUT OUTPUT.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

func main() {
	jobs := map[string]func(chunks []string, w io.Writer) error{"words": words, "logistic": logistic, "als": als}
	if len(os.Args) != 4 || jobs[os.Args[1]] == nil {
		log.Fatal("usage: plain words|logistic|als INPUT OUTPUT")
	}
	data, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	out, err := os.Create(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	w := bufio.NewWriter(out)
	text := unsafe.String(unsafe.SliceData(data), len(data)) // data is never changed
	if err := errors.Join(jobs[os.Args[1]](cut(text, runtime.GOMAXPROCS(0)), w), w.Flush(), out.Close()); err != nil {
		log.Fatal(err)
	}
}

// cut divides text into n runs of whole lines.
func cut(text string, n int) (chunks []string) {
	for ; n > 1; n-- {
		end := strings.LastIndexByte(text[:len(text)/n], '\n') + 1
		chunks, text = append(chunks, text[:end]), text[end:]
	}
	return append(chunks, text)
}

func inParallel[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = f(item) })
	}
	running.Wait()
	return results
}

func words(chunks []string, w io.Writer) error {
	counts := inParallel(chunks, func(chunk string) map[string]int {
		counts := map[string]int{}
		for word := range strings.FieldsSeq(chunk) {
			counts[word]++
		}
		return counts
	})
	all := counts[0]
	for _, more := range counts[1:] {
		for word, n := range more {
			all[word] += n
		}
	}
	for _, word := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(w, "%s\t%d\n", word, all[word])
	}
	return nil
}

type table struct {
	cells []float64
	err   error
}

func parse(chunk string, columns int) table {
	cells := make([]float64, 0, columns*strings.Count(chunk, "\n"))
	for line := range strings.Lines(chunk) {
		for cell := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), ",") {
			x, err := strconv.ParseFloat(cell, 64)
			if err != nil {
				return table{err: err}
			}
			cells = append(cells, x)
		}
	}
	return table{cells: cells}
}

// logistic has the example's defaults: steps of 1, at most 100, until the gradient is under 1e-6.
func logistic(chunks []string, w io.Writer) error {
	first, _, _ := strings.Cut(chunks[len(chunks)-1], "\n")
	columns, rows := strings.Count(first, ",")+1, 0
	tables := inParallel(chunks, func(chunk string) table { return parse(chunk, columns) })
	for _, t := range tables {
		if rows += len(t.cells) / columns; t.err != nil {
			return t.err
		}
	}
	weights := make([]float64, columns)
	for i, norm := 0, 1.0; i < 100 && norm >= 1e-6; i++ {
		sums := inParallel(tables, func(t table) []float64 { return gradient(weights, t.cells) })
		norm = 0
		for j := range weights {
			var sum float64
			for _, part := range sums {
				sum += part[j]
			}
			weights[j] -= sum / float64(rows)
			norm = math.Hypot(norm, sum/float64(rows))
		}
	}
	_, err := fmt.Fprintln(w, weights)
	return err
}

func gradient(weights, cells []float64) []float64 {
	sum, last := make([]float64, len(weights)), len(weights)-1
	for ; len(cells) > 0; cells = cells[len(weights):] {
		features, z := cells[:last], weights[last]
		for j, x := range features {
			z += weights[j] * x
		}
		miss := 1/(1+math.Exp(-z)) - cells[last]
		for j, x := range features {
			sum[j] += miss * x
		}
		sum[last] += miss
	}
	return sum
}
