package shuffle

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"
)

// A run is a series of blocks, each a header and then whole records. The header
// holds a checksum of all that follows it in the block (8 bytes), the stored
// and the raw length of the records (4 each; they differ if compressed), and the version.
const (
	headerSize = 17
	version    = 1
	blockSize  = 64 << 10
	writeSize  = 256 << 10
)

// Run is the stored output of one task.
type Run struct {
	Content
	// Raw is the size of the records before compression, and Block that of the largest block.
	Raw   int64
	Block int
	// Marks lets a reader skip to a key, and samples the keys. A run is whole without them.
	Marks []Mark
}

// Mark is a border between blocks. No key after it is below Key, and all before it are.
type Mark struct {
	Key []byte
	// Tie allows keys before the mark to equal Key.
	Tie bool
	// Offset and Raw count the stored and the raw bytes before the mark.
	Offset, Raw int64
}

// Writer turns records into blocks.
type Writer struct {
	to  io.Writer
	run Run
	// records and payload count what was added.
	records, payload int64
	buf              []byte // blocks not yet written, the open one last
	// block is where the open block starts in buf, or -1.
	block int
	// last is the latest key, in buf while its block is open.
	last, lastCopy []byte

	compress bool
	rest     int // blocks to leave uncompressed before trying again
	packed   []byte

	layout      Layout
	marking     bool
	stride, due int64  // raw bytes between marks, and where the next one is due
	keyBytes    int64  // the length of key that one stride pays for
	group       []byte // the prefix of keys that no mark may part from last
}

var writeBuffers = sync.Pool{New: func() any { return new([writeSize + 2*blockSize]byte) }}

func newWriter(to io.Writer, compress bool) *Writer {
	buf := writeBuffers.Get().(*[writeSize + 2*blockSize]byte)
	return &Writer{to: to, buf: buf[:0], block: -1, compress: compress, due: math.MaxInt64}
}

// WriteRun stores the records that fill adds, as they come.
func WriteRun(env *Env, fill func(*Writer) error) (Run, error) {
	blob := NewBlobWriter(env, false)
	defer blob.Close()
	w := newWriter(blob, !env.Store.Local)
	if err := fill(w); err != nil {
		return Run{}, err
	}
	run, err := w.finish()
	if err == nil {
		run.Content, err = blob.Finish()
	}
	if env.Stored != nil {
		env.Stored(w.records, w.payload)
	}
	return run, err
}

// writeSorted stores about size bytes of sorted records, with the marks of a layout.
func writeSorted(env *Env, layout Layout, size int64, records Records) (Run, error) {
	return WriteRun(env, func(w *Writer) error {
		if w.layout = layout; layout.marked() {
			w.marking, w.due = true, 0
			w.stride, w.keyBytes = layout.spacing(size)
		}
		return w.addAll(records)
	})
}

func (w *Writer) addAll(records Records) error {
	for key, value, ok := records.Next(); ok; key, value, ok = records.Next() {
		if err := w.Add(key, value); err != nil {
			return err
		}
	}
	return records.Err()
}

// Add appends a record.
func (w *Writer) Add(key, value []byte) error {
	size := len(key) + len(value)
	if size > maxRecord {
		return tooLargeError(size)
	}
	if w.run.Raw >= w.due {
		if err := w.mark(key); err != nil {
			return err
		}
	}
	if w.block < 0 {
		w.block = len(w.buf)
		w.buf = append(w.buf, make([]byte, headerSize)...)
	}
	w.records++
	w.payload += int64(size)
	start := len(w.buf)
	w.buf = appendRecord(w.buf, key, value)
	w.last = w.buf[len(w.buf)-size:][:len(key)]
	w.run.Raw += int64(len(w.buf) - start)
	if len(w.buf)-w.block >= blockSize {
		return w.endBlock()
	}
	return nil
}

// mark puts a mark before key, if the layout allows one there.
func (w *Writer) mark(key []byte) error {
	if w.group != nil && bytes.HasPrefix(key, w.group) {
		return nil
	}
	group := key[:w.layout.groupLen(key)]
	if w.layout.Numbered {
		w.group = append(w.group[:0], group...)
		if err := w.endBlock(); err != nil {
			return err
		}
		w.markEnd()
		if n := len(w.run.Marks); n == 0 || !bytes.Equal(w.run.Marks[n-1].Key, group) {
			w.addMark(group, false)
		}
		return nil
	}
	if w.run.Raw == 0 {
		w.addMark(group[:min(len(group), markBytes)], false)
		return nil
	}
	common := shared(w.last, key)
	tie := common >= len(group)
	if tie && !w.layout.Ties {
		if w.layout.GroupLen != nil {
			w.group = append(w.group[:0], group...)
		}
		return nil
	}
	key = key[:min(common+1, len(key))]
	if paid := w.run.Marks[len(w.run.Marks)-1].Raw + w.stride*int64(len(key))/w.keyBytes; w.run.Raw < paid {
		w.due = paid
		return nil
	}
	err := w.endBlock()
	w.addMark(key, tie)
	return err
}

func (w *Writer) addMark(key []byte, tie bool) {
	w.run.Marks = append(w.run.Marks, Mark{Key: bytes.Clone(key), Tie: tie, Offset: w.run.Size, Raw: w.run.Raw})
	w.due = w.run.Raw + w.stride
}

// markEnd puts a mark just above the last key, so that readers of later keys skip it.
func (w *Writer) markEnd() {
	if !w.marking || w.run.Raw == 0 {
		return
	}
	key := bytes.Clone(w.last[:min(w.layout.groupLen(w.last), markBytes)])
	for i := len(key) - 1; i >= 0; i-- {
		if key[i]++; key[i] != 0 {
			if !w.layout.Numbered {
				key = key[:i+1]
			}
			w.addMark(key, false)
			return
		}
	}
}

func (w *Writer) endBlock() error {
	if w.block < 0 {
		return nil
	}
	w.lastCopy = append(w.lastCopy[:0], w.last...)
	w.last = w.lastCopy
	raw := len(w.buf) - w.block - headerSize
	if w.rest--; w.compress && w.rest < 0 {
		w.packed = s2.Encode(w.packed[:cap(w.packed)], w.buf[w.block+headerSize:])
		if len(w.packed) < raw-raw/8 {
			w.buf = append(w.buf[:w.block+headerSize], w.packed...)
		} else if raw >= blockSize/16 {
			w.rest = 15
		}
	}
	block := w.buf[w.block:]
	binary.LittleEndian.PutUint32(block[8:], uint32(len(block)-headerSize))
	binary.LittleEndian.PutUint32(block[12:], uint32(raw))
	block[16] = version
	binary.LittleEndian.PutUint64(block, xxh3.Hash(block[8:]))
	w.run.Size += int64(len(block))
	w.run.Block, w.block = max(w.run.Block, raw), -1
	if len(w.buf) < writeSize {
		return nil
	}
	_, err := w.to.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

func (w *Writer) finish() (Run, error) {
	if err := w.endBlock(); err != nil {
		return Run{}, err
	}
	w.markEnd()
	_, err := w.to.Write(w.buf)
	if cap(w.buf) == writeSize+2*blockSize {
		writeBuffers.Put((*[writeSize + 2*blockSize]byte)(w.buf[:cap(w.buf)]))
	}
	w.buf = nil
	return w.run, err
}
