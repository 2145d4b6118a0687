package output

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Frame says where the rows lie in a file that holds a table, so that such
// files can be joined into one without decoding a row.
type Frame struct {
	Rows int64
	// Head and Tail count the bytes before and after the rows: a header, or Parquet's indexes and footer.
	Head, Tail int64
	// Width is the number of values in each row of .npy.
	Width int `json:",omitempty"`
}

// Copy writes the parts of one output to w as one file. Damage shows only at
// the end of a part, so after a SourceError what was written must not be trusted.
func Copy(ctx context.Context, store *storage.Store, w io.Writer, parts []File) error {
	if len(parts) > 1 && parts[0].Frame != nil {
		return join(ctx, store.Blobs, w, parts)
	}
	for _, part := range parts {
		if err := part.copyTo(ctx, store.Blobs, w); err != nil {
			return err
		}
	}
	return nil
}

// join writes the first part's head, the rows of all parts, and for Parquet one footer.
func join(ctx context.Context, blobs storage.Blobs, w io.Writer, parts []File) error {
	kind := FormatOf(parts[0].Name)
	var rows int64
	for _, part := range parts {
		rows += part.Frame.Rows
	}
	var footer format.FileMetaData
	var shift int64 // how much later the next part's rows come than in that part
	for i, part := range parts {
		cut := &cutter{rows: w, headSize: part.Frame.Head, rowsSize: part.Size - part.Frame.Head - part.Frame.Tail}
		if i == 0 {
			cut.onHead = func(head []byte) error {
				if kind == NumPy {
					head = withRows(head, rows)
				}
				_, err := w.Write(head)
				return err
			}
		}
		size := cut.rowsSize
		if err := part.copyTo(ctx, blobs, cut); err != nil {
			return err
		}
		if kind == Parquet {
			if err := addRowGroups(&footer, cut.tail, shift); err != nil {
				return fmt.Errorf("the footer of %s: %w", part.Name, err)
			}
		}
		shift += size
	}
	if kind != Parquet {
		return nil
	}
	return WriteParquetFooter(w, &footer)
}

// WriteParquetFooter ends a Parquet file.
func WriteParquetFooter(w io.Writer, footer *format.FileMetaData) error {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), footer)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(data, uint32(len(data))), "PAR1"...))
	}
	return err
}

// cutter takes a part's bytes, passes its rows on, and keeps its head and tail.
type cutter struct {
	rows io.Writer
	// onHead, if set, gets the head once it is complete.
	onHead func([]byte) error
	// headSize and rowsSize count the bytes that are still to come.
	headSize, rowsSize int64
	head, tail         []byte
}

func (c *cutter) Write(data []byte) (int, error) {
	inHead := min(int64(len(data)), c.headSize)
	inRows := min(int64(len(data))-inHead, c.rowsSize)
	c.head = append(c.head, data[:inHead]...)
	c.tail = append(c.tail, data[inHead+inRows:]...)
	c.headSize -= inHead
	c.rowsSize -= inRows
	if inHead > 0 && c.headSize == 0 && c.onHead != nil {
		if err := c.onHead(c.head); err != nil {
			return 0, err
		}
	}
	_, err := c.rows.Write(data[inHead:][:inRows])
	return len(data), err
}

// addRowGroups adds the row groups that a Parquet file's tail describes to footer, moved by shift bytes.
func addRowGroups(footer *format.FileMetaData, tail []byte, shift int64) error {
	end := len(tail) - len("size"+"PAR1")
	var part format.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), tail[end-int(binary.LittleEndian.Uint32(tail[end:])):end], &part); err != nil {
		return err
	}
	for i := range part.RowGroups {
		group := &part.RowGroups[i]
		group.FileOffset += shift
		group.Ordinal = int16(len(footer.RowGroups) + i) // only encrypted files depend on it
		for j := range group.Columns {
			chunk := &group.Columns[j]
			// The indexes of pages were in the tail, and are optional.
			*chunk = format.ColumnChunk{MetaData: chunk.MetaData}
			chunk.MetaData.DataPageOffset += shift
			if chunk.MetaData.DictionaryPageOffset != 0 {
				chunk.MetaData.DictionaryPageOffset += shift
			}
		}
	}
	part.NumRows += footer.NumRows
	part.RowGroups = append(footer.RowGroups, part.RowGroups...)
	*footer = part
	return nil
}

// rowsWidth is the room that a .npy header leaves for its number of rows.
const rowsWidth = 20

// NumPyHeader starts a .npy file of that element type, such as "<f8". With one column the array is a vector.
func NumPyHeader(element string, rows int64, columns int) []byte {
	rest := ""
	if columns != 1 {
		rest = " " + strconv.Itoa(columns)
	}
	// The format asks that the data start at a multiple of 64 bytes, and this header is 128.
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%*d,%s), }", element, rowsWidth, rows, rest)
	return fmt.Appendf(nil, "\x93NUMPY\x01\x00\x76\x00%-117s\n", text)
}

var numPyRows = regexp.MustCompile(`\( *\d+`)

// withRows returns a NumPyHeader with another number of rows.
func withRows(header []byte, rows int64) []byte {
	return numPyRows.ReplaceAll(header, fmt.Appendf(nil, "(%*d", rowsWidth, rows))
}
