package input

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/whorl-mr/whorl/internal/table"
)

// pageReader decodes the pages of one column chunk in turn.
type pageReader struct {
	file  *parquetFile
	node  *node
	codec format.CompressionCodec
	chunk chunkReader
	src   *bufio.Reader // buffers chunk
	// left counts the entries, which are values or nulls, in the pages still to come.
	left       int64
	dictionary *table.Column
	// passedDictionary is the header of a dictionary that has not been read, and that ends at dictionaryEnd.
	passedDictionary *format.PageHeader
	dictionaryEnd    int64

	// The page in hand has count entries. Its values are in plain, or if it is indexed, at indices in the dictionary.
	count              int
	pageReps, pageDefs []byte
	indexed            bool
	indices            []int32
	plain              table.Column

	packed, copied, unpacked, dictionaryBytes []byte
	widened                                   []int64
}

// chunkReader reads little at a time while it is peeking at the headers of pages that may be passed over.
type chunkReader struct {
	*io.SectionReader
	peeking bool
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if c.peeking {
		p = p[:min(len(p), 1<<10)]
	}
	return c.SectionReader.Read(p)
}

// nextPage decodes the next page of data, after passing over whole pages of up to skip entries. It returns how many it passed.
func (p *pageReader) nextPage(skip int64) (passed int64, err error) {
	for {
		var h format.PageHeader
		p.chunk.peeking = skip > 0
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(p.src)).Decode(&h); err != nil {
			return 0, err
		}
		count := int64(h.DataPageHeader.V.NumValues + h.DataPageHeaderV2.V.NumValues)
		p.left -= count
		if count < 0 || p.left < 0 {
			return 0, errors.New("a page has more values than its column")
		}
		if size := int64(max(h.CompressedPageSize, h.UncompressedPageSize)); p.file.budget > 0 && 2*size > p.file.budget {
			return 0, needsMemory(p.file.name+": a page of column "+printable(p.node.Name), 2*size, p.file.budget, "raise --memory, or write smaller pages")
		}
		isDictionary := h.Type == format.DictionaryPage
		if passed+count <= skip && (skip > 0 || !isDictionary) {
			end, err := p.chunk.Seek(int64(max(int(h.CompressedPageSize), 0)-p.src.Buffered()), io.SeekCurrent)
			if err != nil {
				return 0, err
			}
			if isDictionary {
				p.passedDictionary, p.dictionaryEnd = &h, end
			}
			p.src.Reset(&p.chunk)
			passed += count
			continue
		}
		p.chunk.peeking = false
		if isDictionary {
			if err := p.readDictionary(&h, p.src); err != nil {
				return 0, err
			}
			continue
		}
		if err := cmp.Or(p.fetchDictionary(&h), p.readPage(&h)); err != nil {
			return 0, err
		}
		p.count = int(count)
		return passed, p.decodePage(&h)
	}
}

// fetchDictionary goes back for the dictionary, if that was passed over and a page needs it.
// Writers give up on a dictionary that grows large, so most pages of floats have no use for theirs.
func (p *pageReader) fetchDictionary(page *format.PageHeader) error {
	h := p.passedDictionary
	if h == nil || !isIndexed(page.DataPageHeader.V.Encoding) && !isIndexed(page.DataPageHeaderV2.V.Encoding) {
		return nil
	}
	p.passedDictionary = nil
	size := int64(h.CompressedPageSize)
	return p.readDictionary(h, io.NewSectionReader(p.chunk, p.dictionaryEnd-size, size))
}

func isIndexed(e format.Encoding) bool {
	return e == format.PlainDictionary || e == format.RLEDictionary //nolint:staticcheck // DuckDB still writes the older name
}

// readInto reads a page into a buffer that it may enlarge.
func readInto(buf *[]byte, h *format.PageHeader, r io.Reader) ([]byte, error) {
	*buf = slices.Grow((*buf)[:0], int(h.CompressedPageSize)+64)[:h.CompressedPageSize] // decoders may load past the end
	_, err := io.ReadFull(r, *buf)
	return *buf, err
}

func checkSum(h *format.PageHeader, packed []byte) error {
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(packed) {
		return errors.New("a page's checksum is wrong")
	}
	return nil
}

// packedDictionaries holds buffers that all columns share, since a dictionary is often much larger than a page of data.
var packedDictionaries = sync.Pool{New: func() any { return new([]byte) }}

func (p *pageReader) readDictionary(h *format.PageHeader, r io.Reader) error {
	buf, _ := packedDictionaries.Get().(*[]byte)
	defer packedDictionaries.Put(buf)
	if p.codec == format.Uncompressed {
		buf = &p.dictionaryBytes
	}
	data, err := readInto(buf, h, r)
	if err := cmp.Or(err, checkSum(h, data)); err != nil {
		return err
	}
	if data, err = p.decompress(&p.dictionaryBytes, data, int(h.UncompressedPageSize)); err != nil {
		return err
	}
	values, err := p.decode(format.Plain, data, int(h.DictionaryPageHeader.V.NumValues))
	values.Interned = values.Kind == table.Text
	p.dictionary = &values
	p.widened = nil // the dictionary may have kept it
	return err
}

// readPage sets packed. Bytes that are only to be decompressed stay in the buffer.
func (p *pageReader) readPage(h *format.PageHeader) (err error) {
	size := int(h.CompressedPageSize)
	if size <= p.src.Buffered() && p.codec != format.Uncompressed && h.Type != format.DataPageV2 {
		p.packed, _ = p.src.Peek(size)
		_, err = p.src.Discard(size)
		return err
	}
	p.packed, err = readInto(&p.copied, h, p.src)
	return err
}

func (p *pageReader) decodePage(h *format.PageHeader) (err error) {
	if err := checkSum(h, p.packed); err != nil {
		return err
	}
	var data, reps, defs []byte
	encoding := h.DataPageHeader.V.Encoding
	if v2 := &h.DataPageHeaderV2.V; h.Type == format.DataPageV2 {
		start := int(v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength)
		encoding, reps, defs, data = v2.Encoding, p.packed[:v2.RepetitionLevelsByteLength], p.packed[v2.RepetitionLevelsByteLength:start], p.packed[start:]
		if (v2.IsCompressed.V || !v2.IsCompressed.Valid) && len(data) > 0 {
			data, err = p.decompress(&p.unpacked, data, int(h.UncompressedPageSize)-start)
		}
	} else if data, err = p.decompress(&p.unpacked, p.packed, int(h.UncompressedPageSize)); err == nil {
		reps, data = cutLevels(data, p.node.rep, h.DataPageHeader.V.RepetitionLevelEncoding)
		defs, data = cutLevels(data, p.node.def, h.DataPageHeader.V.DefinitionLevelEncoding)
	}
	var repErr, defErr error
	p.pageReps, repErr = decodeLevels(p.pageReps, reps, p.node.rep, p.count)
	p.pageDefs, defErr = decodeLevels(p.pageDefs, defs, p.node.def, p.count)
	if err := cmp.Or(err, repErr, defErr); err != nil {
		return err
	}
	present := p.present(0, p.count)
	p.indexed = isIndexed(encoding)
	if !p.indexed {
		p.plain, err = p.decode(encoding, data, present)
		return err
	}
	if p.dictionary == nil && present > 0 {
		return errors.New("a column lacks its dictionary")
	}
	p.indices, err = parquet.RLEDictionary.DecodeInt32(slices.Grow(p.indices[:0], min(present, 1<<20)+256), data)
	if err == nil && len(p.indices) < present {
		err = io.ErrUnexpectedEOF
	}
	return err
}

// present counts the values among some of the page's entries.
func (p *pageReader) present(from, to int) int {
	if p.node.def == 0 {
		return to - from
	}
	return bytes.Count(p.pageDefs[from:to], []byte{p.node.def})
}

// cutLevels takes the levels off the front of a page of the first version.
func cutLevels(data []byte, most byte, encoding format.Encoding) (levels, rest []byte) {
	if most == 0 {
		return nil, data
	} else if encoding != format.RLE {
		panic("its levels have the obsolete encoding " + encoding.String())
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:]
}

func decodeLevels(buf, data []byte, most byte, count int) ([]byte, error) {
	if most == 0 {
		return buf[:0], nil
	}
	buf, err := (&rle.Encoding{BitWidth: bits.Len8(most)}).DecodeLevels(buf, data)
	if err == nil && len(buf) < count {
		err = io.ErrUnexpectedEOF
	}
	return buf[:min(count, len(buf))], err
}

// first returns the first n values, and panics if there are fewer.
func first[T any](values []T, n int) []T { return slices.Clip(values)[:n] }

// cast views little-endian bytes as numbers.
func cast[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(*new(T))))
}

// decodeNumbers decodes n numbers. Plain ones stay where they are.
func decodeNumbers[T any](encoding format.Encoding, decode func([]T, []byte) ([]T, error), data []byte, n int) ([]T, error) {
	if encoding == format.Plain {
		return first(cast[T](data), n), nil
	}
	values, err := decode(nil, data)
	if err != nil {
		return nil, err
	}
	return first(values, n), nil
}

func widen[T int8 | int16 | int32 | uint8 | uint16 | uint32](to []int64, from []T) []int64 {
	to = slices.Grow(to[:0], len(from))[:len(from)]
	for i, n := range from {
		to[i] = int64(n)
	}
	return to
}

// decode returns n values of the logical type. Strings get memory of their own, since a view may keep them.
func (p *pageReader) decode(encoding format.Encoding, data []byte, n int) (c table.Column, err error) {
	switch decoder, physical := parquet.LookupEncoding(encoding), p.node.element.Type.V; {
	case n == 0:
	case physical == format.Boolean:
		data, err = decoder.DecodeBoolean(nil, data)
		for i := 0; i < n && err == nil; i++ {
			c.Ints = append(c.Ints, int64(data[i/8]>>(i%8)&1))
		}
	case physical == format.Int32 && encoding == format.DeltaBinaryPacked:
		// DuckDB writes differences of 33 bits, which the library's 32-bit decoder misreads without an error.
		c.Ints, err = decodeNumbers(encoding, decoder.DecodeInt64, data, n)
		for i, wide := range c.Ints {
			c.Ints[i] = int64(int32(wide))
		}
	case physical == format.Int32:
		var narrow []int32
		narrow, err = decodeNumbers(encoding, decoder.DecodeInt32, data, n)
		p.widened = widen(p.widened, narrow)
		c.Ints = p.widened
	case physical == format.Int64:
		c.Ints, err = decodeNumbers(encoding, decoder.DecodeInt64, data, n)
	case physical == format.Float:
		c.Float32s, err = decodeNumbers(encoding, decoder.DecodeFloat, data, n)
	case physical == format.Double:
		c.Float64s, err = decodeNumbers(encoding, decoder.DecodeDouble, data, n)
	case physical == format.ByteArray:
		var offsets []uint32
		data, offsets, err = decoder.DecodeByteArray(make([]byte, 0, len(data)), data, make([]uint32, 0, min(n, len(data))+1))
		c.Texts = make([]string, min(n, len(offsets)))
		for i := 0; i < n && err == nil; i++ {
			c.Texts[i] = view(data[offsets[i]:offsets[i+1]])
		}
	default:
		size := int(p.node.element.TypeLength.V)
		if physical == format.Int96 {
			size = 12
		}
		if encoding == format.Plain { // fastparquet pads its pages
			data = first(data, n*size)
		}
		data, err = decoder.DecodeFixedLenByteArray(nil, data, size)
		for i := 0; i < n && err == nil; i++ {
			c.Texts = append(c.Texts, view(data)[i*size:(i+1)*size])
		}
	}
	c.Type, c.Len = p.node.Type, n
	if err == nil {
		toLogical(&c, p.node.element)
	}
	return c, err
}

// zstdPages is made at the start. The library's decoders are pooled, and their channels
// would pass from one run of whorltest to the next, which testing/synctest forbids.
var zstdPages, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))

// decompress puts its result in a buffer that it may enlarge, unless the data is not compressed.
func (p *pageReader) decompress(buf *[]byte, data []byte, size int) (out []byte, err error) {
	if p.codec == format.Uncompressed {
		return data, nil
	}
	*buf = slices.Grow((*buf)[:0], size+64)
	out = (*buf)[:size]
	switch {
	case p.codec == format.LZO:
		return nil, badf("%s is compressed with LZO, which Whorl cannot read; write it with snappy or zstd", p.file.name)
	case p.codec == format.Snappy && p.node.element.Type.V == format.Int64 && unsnapIntegers(out, data):
	case p.codec == format.Lz4 && decodeHadoopLZ4(out, data):
	case p.codec == format.Lz4, p.codec == format.Lz4Raw: // some writers gave bare blocks the older name
		var n int
		n, err = lz4.UncompressBlock(data, out)
		out = out[:n]
	case p.codec == format.Zstd:
		out, err = zstdPages.DecodeAll(data, out[:0])
	default:
		out, err = parquet.LookupCompressionCodec(p.codec).Decode(out, data)
	}
	if err == nil && len(out) != size {
		err = fmt.Errorf("a page has %d bytes, not %d", len(out), size)
	}
	return out, err
}

// decodeHadoopLZ4 reports whether data fills out in Hadoop's framing: each frame
// has its decoded size, and then blocks that each start with their own size.
func decodeHadoopLZ4(out, data []byte) bool {
	for frame := 0; len(data) >= 4; {
		size := int(binary.BigEndian.Uint32(data))
		data = data[4:]
		if frame <= 0 {
			frame = size
			continue
		}
		n, err := lz4.UncompressBlock(data[:min(size, len(data))], out)
		if err != nil || size > len(data) {
			return false
		}
		data, out, frame = data[size:], out[n:], frame-n
	}
	return len(data) == 0 && len(out) == 0
}
