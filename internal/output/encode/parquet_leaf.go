package encode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	pageSize = 128 << 10
	// maxDictionary is the size past which a column's texts are written plainly.
	maxDictionary = 256 << 10
	// maxBound is the longest text that a column's statistics may hold.
	maxBound = 256
)

// leafWriter writes the chunks of one leaf column. It uses version 1 pages, and
// plain or dictionary values, since those are what every reader takes.
type leafWriter struct {
	parquet.LeafColumn
	physical format.Type
	// width is the bytes of a number. A boolean takes one until its page ends.
	width int

	// The open page has so many entries. Its values are plain, unless there is a dictionary.
	entries                  int
	repetitions, definitions []byte
	values                   []byte
	indices                  []int32

	// dictionary numbers the chunk's texts until it is full, and words has them in plain form.
	dictionary map[string]int32
	words      []byte
	wordCount  int32
	// recent has some of its short texts by their hash, which is quicker than the map.
	recent [256]shortText

	// pages holds the chunk's finished pages, which chunk describes.
	pages []byte
	chunk format.ColumnMetaData
	// least and most are the chunk's bounds in plain form, unless it is unbounded.
	least, most []byte
	unbounded   bool
}

type shortText struct {
	// word is its bytes below a bit that marks its start.
	word  uint64
	index int32
}

// idleLeaves keeps writers for their buffers, since a task may write many small files.
var idleLeaves = sync.Pool{New: func() any { return new(leafWriter) }}

func newLeafWriter(column parquet.LeafColumn) *leafWriter {
	l, _ := idleLeaves.Get().(*leafWriter)
	*l = leafWriter{
		LeafColumn: column, physical: *column.Node.Type().PhysicalType(),
		definitions: l.definitions[:0], values: l.values[:0], indices: l.indices[:0], pages: l.pages,
	}
	l.width = map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8}[l.physical]
	l.startChunk()
	return l
}

func (l *leafWriter) startChunk() {
	l.chunk = format.ColumnMetaData{Type: l.physical, PathInSchema: l.Path, Encoding: []format.Encoding{format.Plain, format.RLE}}
	l.pages, l.words, l.wordCount, l.least, l.most, l.unbounded = l.pages[:0], l.words[:0], 0, nil, nil, false
	if l.Node.Encoding() == &parquet.RLEDictionary {
		l.dictionary, l.recent = map[string]int32{}, [256]shortText{}
	}
}

func (l *leafWriter) addLevels(repetition, definition int) {
	l.entries++
	if l.MaxRepetitionLevel > 0 {
		l.repetitions = append(l.repetitions, byte(repetition))
	}
	if l.MaxDefinitionLevel > 0 {
		l.definitions = append(l.definitions, byte(definition))
	}
}

// addKnown adds a text if the dictionary has it.
func (l *leafWriter) addKnown(text string) bool {
	word := uint64(1)
	for i := 0; i < len(text) && len(text) < 8; i++ {
		word = word<<8 | uint64(text[i])
	}
	recent := &l.recent[word*0x9E3779B97F4A7C15>>56]
	if recent.word != word || word == 1 || l.dictionary == nil {
		index, known := l.dictionary[text]
		if !known {
			return false
		}
		*recent = shortText{word, index}
	}
	l.indices = append(l.indices, recent.index)
	return true
}

func (l *leafWriter) addText(text string) {
	switch {
	case l.addKnown(text):
		return
	case l.dictionary == nil:
		l.values = appendSized(l.values, text)
	default:
		l.dictionary[strings.Clone(text)], l.indices = l.wordCount, append(l.indices, l.wordCount)
		l.words, l.wordCount = appendSized(l.words, text), l.wordCount+1
	}
	l.unbounded = l.unbounded || len(text) > maxBound || text == "" // the footer cannot hold an empty bound
	if !l.unbounded && (l.least == nil || text < string(l.least)) {
		l.least = append(l.least[:0], text...)
	}
	if !l.unbounded && text > string(l.most) {
		l.most = append(l.most[:0], text...)
	}
}

func appendSized[S string | []byte](buf []byte, text S) []byte {
	return append(binary.LittleEndian.AppendUint32(buf, uint32(len(text))), text...)
}

func (l *leafWriter) openSize() int { return len(l.values) + 4*len(l.indices) + len(l.definitions) }

func (l *leafWriter) isFull() bool {
	return l.openSize() >= pageSize || l.dictionary != nil && len(l.words) > maxDictionary
}

// size is about the memory that the chunk holds.
func (l *leafWriter) size() int64 { return int64(len(l.pages) + l.openSize() + 2*len(l.words)) }

func (l *leafWriter) endPage(e *pageEncoder) error {
	if l.entries == 0 {
		return nil
	}
	header := format.DataPageHeader{NumValues: int32(l.entries), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
	header.Statistics.NullCount = int64(len(l.definitions) - bytes.Count(l.definitions, []byte{byte(l.MaxDefinitionLevel)}))
	l.chunk.NumValues += int64(l.entries)
	l.chunk.Statistics.NullCount += header.Statistics.NullCount
	e.plain = e.plain[:0]
	err := cmp.Or(e.addLevels(l.repetitions, l.MaxRepetitionLevel), e.addLevels(l.definitions, l.MaxDefinitionLevel))
	switch {
	case err != nil:
	case len(l.indices) > 0:
		header.Encoding = format.RLEDictionary
		err = e.addIndices(l.indices, l.wordCount)
	case l.physical == format.Boolean:
		e.addBits(l.values)
	default:
		l.widenBounds()
		e.plain = append(e.plain, l.values...)
	}
	if err != nil {
		return err
	}
	l.entries, l.repetitions, l.definitions, l.values, l.indices = 0, l.repetitions[:0], l.definitions[:0], l.values[:0], l.indices[:0]
	if len(l.words) > maxDictionary {
		l.dictionary = nil
	}
	l.pages, err = e.appendPage(l.pages, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, &l.chunk)
	return err
}

// widenBounds takes in the numbers of the open page.
func (l *leafWriter) widenBounds() {
	integer, _ := logicalTypeOf(l.Node).Value.(*format.IntType)
	switch unsigned := integer != nil && !integer.IsSigned; {
	case l.physical == format.Int32 && unsigned:
		widenBounds[uint32](l)
	case l.physical == format.Int64 && unsigned:
		widenBounds[uint64](l)
	case l.physical == format.Int32:
		widenBounds[int32](l)
	case l.physical == format.Int64:
		widenBounds[int64](l)
	case l.physical == format.Float:
		widenBounds[float32](l)
	case l.physical == format.Double:
		widenBounds[float64](l)
	}
}

func widenBounds[T int32 | int64 | uint32 | uint64 | float32 | float64](l *leafWriter) {
	if len(l.values) == 0 {
		return
	}
	if l.least == nil {
		l.least, l.most = slices.Clone(l.values[:l.width]), slices.Clone(l.values[:l.width])
	}
	leastAt, mostAt := (*T)(unsafe.Pointer(&l.least[0])), (*T)(unsafe.Pointer(&l.most[0]))
	least, most := *leastAt, *mostAt
	for _, x := range unsafe.Slice((*T)(unsafe.Pointer(&l.values[0])), len(l.values)/l.width) {
		least, most = min(least, x), max(most, x)
	}
	*leastAt, *mostAt, l.unbounded = least, most, math.IsNaN(float64(least))
}

// endChunk writes the chunk, and returns its description.
func (l *leafWriter) endChunk(e *pageEncoder, file *counter) (format.ColumnMetaData, error) {
	defer l.startChunk()
	err := l.endPage(e)
	var dictionary []byte
	if l.wordCount > 0 && err == nil {
		e.plain = append(e.plain[:0], l.words...)
		header := format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: l.wordCount})}
		dictionary, err = e.appendPage(nil, header, &l.chunk)
		l.chunk.DictionaryPageOffset, l.chunk.Encoding = file.size, append(l.chunk.Encoding, format.RLEDictionary)
	}
	if !l.unbounded {
		l.chunk.Statistics.MinValue, l.chunk.Statistics.MaxValue = l.least, l.most
	}
	l.chunk.Codec, l.chunk.DataPageOffset = e.codec.CompressionCodec(), file.size+int64(len(dictionary))
	for _, data := range [][]byte{dictionary, l.pages} {
		if err == nil && len(data) > 0 {
			_, err = file.Write(data)
		}
	}
	return l.chunk, err
}

// pageEncoder builds one page at a time in plain, and then compresses it.
type pageEncoder struct {
	codec          compress.Codec
	plain, scratch []byte
}

func (e *pageEncoder) addLevels(levels []byte, most int) (err error) {
	if most > 0 {
		e.scratch, err = (&rle.Encoding{BitWidth: bits.Len(uint(most))}).EncodeLevels(e.scratch, levels)
		e.plain = appendSized(e.plain, e.scratch)
	}
	return err
}

func (e *pageEncoder) addIndices(indices []int32, words int32) (err error) {
	width := max(bits.Len32(uint32(words-1)), 1)
	e.scratch, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.scratch, indices)
	e.plain = append(append(e.plain, byte(width)), e.scratch...)
	return err
}

func (e *pageEncoder) addBits(values []byte) {
	for eight := range slices.Chunk(values, 8) {
		var packed byte
		for i, bit := range eight {
			packed |= bit << i
		}
		e.plain = append(e.plain, packed)
	}
}

// appendPage appends the page with its header, and counts their sizes in the chunk.
func (e *pageEncoder) appendPage(to []byte, header format.PageHeader, chunk *format.ColumnMetaData) (_ []byte, err error) {
	e.scratch, err = e.codec.Encode(e.scratch, e.plain)
	if err != nil {
		return nil, err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.plain)), int32(len(e.scratch))
	header.CRC = int32(crc32.ChecksumIEEE(e.scratch))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	chunk.TotalUncompressedSize += int64(len(head) + len(e.plain))
	chunk.TotalCompressedSize += int64(len(head) + len(e.scratch))
	return append(append(to, head...), e.scratch...), err
}
