package shuffle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// Spool holds values to be read several times, on local disk if they are many.
type Spool struct {
	env  *Env
	buf  []byte // the latest values, each after its length
	file *os.File
	size int64 // of the file's values
}

// NewSpool returns an empty spool that the caller must Close.
func NewSpool(env *Env) *Spool { return &Spool{env: env} }

// Add copies a value.
func (s *Spool) Add(value []byte) (err error) {
	s.buf = append(binary.AppendUvarint(s.buf, uint64(len(value))), value...)
	if int64(len(s.buf)) < s.env.Memory/16 {
		return nil
	}
	if s.file == nil {
		if s.file, err = tempFile(s.env); err != nil {
			return err
		}
	}
	if s.env.Spilled != nil {
		s.env.Spilled(int64(len(s.buf)))
	}
	_, err = s.file.WriteAt(s.buf, s.size)
	s.buf, s.size = s.buf[:0], s.size+int64(len(s.buf))
	return err
}

// Each passes the values to yield in order, until that returns false.
func (s *Spool) Each(yield func([]byte) bool) error {
	if s.size > 0 {
		r := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.size), blockSize)
		for value := []byte(nil); ; {
			size, err := binary.ReadUvarint(r)
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			value = slices.Grow(value[:0], int(size))[:size]
			if _, err := io.ReadFull(r, value); err != nil || !yield(value) {
				return err
			}
		}
	}
	for rest := s.buf; len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if !yield(rest[n:][:size]) {
			break
		}
		rest = rest[n:][size:]
	}
	return nil
}

// Reset empties the spool.
func (s *Spool) Reset() { s.buf, s.size = s.buf[:0], 0 }

// Close releases the spool.
func (s *Spool) Close() {
	if s.file != nil {
		discard(s.file)
	}
}
