package whorl

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/output/encode"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// rowGroupMemory is what a task's open Parquet files may hold together.
	rowGroupMemory = 16 << 20
	// openPartitions is how many partitions a task writes as their records come. It sorts the records of any others first.
	openPartitions = 4
	// idleRows is after how many records of other partitions a part makes way for a new one, as in a table that is sorted by day.
	idleRows = 64 << 10
	// maxPartitions bounds the folders of one task. More come only from a column of ids or times, chosen by mistake.
	maxPartitions = 10_000
)

// memory is what a task needs for writing.
func (s sink) memory() (bytes int64) {
	if s.form.Format == output.Parquet {
		bytes += rowGroupMemory
	}
	if len(s.partitionBy) > 0 {
		bytes += streamMemory
	}
	return bytes
}

func writeTable[T any](p *Plan, in Dataset[T], s sink) {
	if s.headings == nil {
		if _, err := newTableWriter[T](nil, s); err != nil {
			p.steps.Failf("the table that %s writes: %w", p.spec.Name, err)
		}
	}
	records := codecFor[T](p, "the records given to Write")
	addWriter(p, in, s, func(t *Task) ([]plan.Written, error) {
		w, err := newTableWriter[T](t, s)
		if err != nil {
			return nil, Permanent(err)
		}
		w.records = records
		defer w.close()
		if err := in.lend(t, w.write); err != nil {
			return nil, err
		}
		return w.finish()
	})
}

// tableWriter writes one task's records as parts of a table.
type tableWriter[T any] struct {
	sink
	task *Task
	// record is the variable that the columns read. If its columns are the cells of a slice, it must have width of them.
	record  T
	width   int
	columns []encode.Column
	folders encode.Folders

	// open holds the open parts, and rows counts the records so far.
	open    []*tablePart
	rows    int
	written []plan.Written
	// later holds, by partition, the records that found no part open. It is nil until there is one.
	later      *shuffle.Sorter
	records    *codec.Codec[T]
	key, value []byte
}

type tablePart struct {
	partition string
	file      *plan.FileWriter
	rows      encode.Writer
	// used is the number of the latest record that it took.
	used int
}

func newTableWriter[T any](t *Task, s sink) (_ *tableWriter[T], err error) {
	w := &tableWriter[T]{sink: s, task: t}
	if w.columns, err = w.bindColumns(); err != nil {
		return nil, err
	}
	for _, name := range s.partitionBy {
		i := slices.IndexFunc(w.columns, func(c encode.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 || w.columns[i].Nested() {
			return nil, fmt.Errorf("FolderPer needs a column of single values, and %q is not one among (%s)", name, encode.Describe(w.columns))
		}
		if strings.IndexAny(name, "_.") == 0 {
			return nil, fmt.Errorf("FolderPer cannot use %q, since readers skip folders that start with _ or a dot; rename the column", name)
		}
		w.folders.Columns = append(w.folders.Columns, w.columns[i])
		w.columns = slices.Delete(w.columns, i, i+1)
	}
	return w, encode.Check(w.columns, s.form.Format)
}

// bindColumns returns the record's columns, under the names and types that the options give.
func (w *tableWriter[T]) bindColumns() (columns []encode.Column, err error) {
	var headings []Heading
	if w.headings != nil {
		headings = w.headings(w.task)
	}
	record, count := reflect.ValueOf(&w.record).Elem(), max(len(headings), len(w.names))
	switch any(w.record).(type) {
	case []string, []*string:
		w.width = count
	}
	if w.width > 0 {
		columns = encode.Cells(record, count)
	} else if columns, err = encode.Columns(record, w.form.Format); err != nil {
		return nil, err
	}
	if w.named() && count != len(columns) {
		return nil, fmt.Errorf("%d names are given for the columns (%s)", count, encode.Describe(columns))
	}
	for i, name := range w.names {
		columns[i].Name = name
	}
	for i, heading := range headings {
		heading.field.Name = heading.Name
		err = cmp.Or(err, columns[i].Declare(heading.field))
	}
	return columns, err
}

func (w *tableWriter[T]) write(record *T) (err error) {
	w.record = *record
	if w.width > 0 {
		if cells := reflect.ValueOf(&w.record).Elem().Len(); cells != w.width {
			return Permanent(fmt.Errorf("a row has %d cells, and the table has %d columns", cells, w.width))
		}
	}
	partition, err := w.folders.Name()
	if err != nil {
		return err
	}
	w.rows++
	for _, part := range w.open {
		if part.partition == partition {
			part.used = w.rows
			return part.rows.Write()
		}
	}
	// Once records wait, no part opens for their partition, since its later records would overtake them.
	if idle := slices.IndexFunc(w.open, func(part *tablePart) bool { return w.rows-part.used > idleRows }); idle >= 0 && w.later == nil && len(w.open) == openPartitions {
		if err := w.store(w.open[idle : idle+1]); err != nil {
			return err
		}
		w.open = slices.Delete(w.open, idle, idle+1)
	}
	if len(w.open) < openPartitions {
		part, err := w.start(partition)
		if err != nil {
			return err
		}
		return part.rows.Write()
	}
	if w.later == nil {
		w.later = shuffle.NewSorter(w.task.env(rowGroupMemory))
	}
	w.key, w.value = append(w.key[:0], partition...), w.records.Append(w.value[:0], &w.record)
	return w.later.Add(w.key, w.value)
}

func (w *tableWriter[T]) start(partition string) (_ *tablePart, err error) {
	if len(w.written) >= maxPartitions {
		return nil, Permanent(fmt.Errorf("FolderPer(%q) gives over %d folders, such as %s; choose a column with fewer values", w.partitionBy, maxPartitions, partition))
	}
	options := encode.Options{Format: w.form.Format, Compression: w.form.Compression, GroupSize: rowGroupMemory, Env: w.task.env(0)}
	if len(w.partitionBy) > 0 {
		options.GroupSize /= openPartitions
	}
	part := &tablePart{partition: partition, file: w.create(w.task), used: w.rows}
	w.open = append(w.open, part)
	part.rows, err = encode.NewWriter(part.file, w.columns, options)
	return part, err
}

// store ends some parts. Each is stored while the next is encoded, since that mostly waits for a disk or a network.
func (w *tableWriter[T]) store(parts []*tablePart) error {
	var stores errgroup.Group
	written := make([]plan.Written, len(parts))
	for i, part := range parts {
		frame, err := part.rows.Close()
		if err != nil {
			return cmp.Or(stores.Wait(), err)
		}
		stores.Go(func() error {
			defer part.file.Close()
			file, err := part.file.Finish()
			file.Frame = &frame
			w.task.rt.Measure(ledger.Volume{RecordsOut: frame.Rows, BytesOut: file.Size})
			written[i] = plan.Written{File: file, Output: w.folder, Partition: part.partition, Extension: w.form.Extension}
			return err
		})
	}
	err := stores.Wait()
	w.written = append(w.written, written...)
	return err
}

// finishOpen stores the open parts.
func (w *tableWriter[T]) finishOpen() error {
	err := w.store(w.open)
	if err == nil {
		w.open = nil
	}
	return err
}

func (w *tableWriter[T]) finish() ([]plan.Written, error) {
	columns := slices.Concat(w.columns, w.folders.Columns)
	// If no task has a row, the first one's empty part shows the columns. It lies in no partition, so it has those of the folders too.
	if len(w.open) == 0 && w.task.Index() == 0 {
		if w.form.Format != output.NumPy {
			w.columns = columns
		}
		if _, err := w.start(""); err != nil {
			return nil, err
		}
	}
	if err := w.finishOpen(); err != nil {
		return nil, err
	}
	if w.later != nil {
		if err := w.later.Each(w.writeSorted); err != nil {
			return nil, err
		}
	}
	err := w.finishOpen()
	description := encode.Describe(columns)
	for i := range w.written {
		w.written[i].Columns = description
	}
	return w.written, err
}

// writeSorted writes a record that has waited in w.later. Those of a partition come together.
func (w *tableWriter[T]) writeSorted(partition, value []byte) error {
	if len(w.open) == 0 || w.open[0].partition != string(partition) {
		if err := w.finishOpen(); err != nil {
			return err
		}
		if _, err := w.start(string(partition)); err != nil {
			return err
		}
	}
	if _, err := w.records.Decode(value, &w.record); err != nil {
		return err
	}
	return w.open[0].rows.Write()
}

func (w *tableWriter[T]) close() {
	for _, part := range w.open {
		part.file.Close()
	}
	if w.later != nil {
		w.later.Close()
	}
}
