package input

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gabriel-vasile/mimetype"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	bom = "\xef\xbb\xbf"
	// peekSize is how much of a file decides its kind of line end.
	peekSize = 64 << 10
	// maxWindow is the history that zstd --long=31 keeps, and that its decoder must hold too.
	maxWindow = 1 << 31
)

// stream is a file's content, read from its start.
type stream struct {
	*bufio.Reader
	// recoded says that these are not the file's own bytes, so that it cannot be entered part way.
	recoded bool
	raw     *rangeReader
	file    *bufio.Reader // buffers raw
	closers []func()
}

func (s *stream) Close() {
	for _, f := range slices.Backward(s.closers) {
		f()
	}
}

// consumed returns how many of the file's bytes were decoded, if none are read ahead.
func (s *stream) consumed() int64 { return s.raw.pos.Load() - int64(s.file.Buffered()) }

func (s *stream) recode(r io.Reader) { s.Reader, s.recoded = bufio.NewReaderSize(r, peekSize), true }

// peek returns up to n bytes. An error is returned only here, so the caller must heed it.
func (s *stream) peek(n int) ([]byte, error) {
	head, err := s.Peek(n)
	if ended(err) || errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	}
	return head, err
}

// openContent opens a file and undoes its compression, expecting to use about
// want of its bytes, or all if that is negative.
func openContent(ctx context.Context, in Input, f File, want int64) (*stream, error) {
	raw := &rangeReader{ctx: ctx, store: in.Store, file: f, next: want}
	s := &stream{Reader: bufio.NewReaderSize(raw, int(min(f.Size+1, peekSize))), raw: raw, closers: []func(){raw.Close}}
	s.file = s.Reader
	err := s.decompress(f, want < 0, cmp.Or(in.Budget, maxWindow))
	if err != nil {
		s.Close()
	}
	return s, err
}

func (s *stream) decompress(f File, ahead bool, budget int64) error {
	head, err := s.peek(10)
	if err != nil {
		return err
	}
	z := &inflater{name: f.Name, budget: budget}
	switch magic := string(head); {
	case hasPrefix(magic, "\x1f\x8b"):
		z.format, z.r = "gzip", &gzipMembers{src: s.Reader}
	case hasPrefix(magic, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"):
		var d *zstd.Decoder
		if d, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(min(max(budget, 8<<20), maxWindow)))); err == nil {
			s.closers = append(s.closers, d.Close)
		}
		z.format, z.r = "zstd", d
	case hasPrefix(magic, "BZh") && len(magic) == 10 && hasPrefix(magic[4:], "1AY&SY", "\x17rE8P\x90"):
		z.format, z.r = "bzip2", bzip2.NewReader(s.Reader)
	default:
		return nil
	}
	if err != nil {
		return z.explain(err)
	}
	if ahead && f.Size > blockSize {
		r, stop := readAhead(z)
		s.closers = append(s.closers, stop)
		s.recode(r)
	} else {
		s.recode(z)
	}
	return nil
}

// openText opens a file as UTF-8 whose lines end in LF or CRLF.
func openText(ctx context.Context, in Input, f File, want int64) (*stream, error) {
	s, err := openContent(ctx, in, f, want)
	if err != nil {
		return nil, err
	}
	head, err := s.peek(peekSize)
	if hasPrefix(view(head), "\xff\xfe", "\xfe\xff") && err == nil {
		s.recode(transform.NewReader(s.Reader, unicode.BOMOverride(transform.Nop)))
		head, err = s.peek(peekSize)
	}
	if err == nil && !in.AsText {
		err = refuseBinary(f.Name, head)
	}
	if errors.Is(err, errNotText) && in.HasAsText {
		err = badf("%w; --as-text reads it as it is", err)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if endsInCR(head) {
		s.recode(&crReader{r: s.Reader})
	}
	return s, nil
}

// readHead returns the first n bytes of a file's text, and whether those are the file's own.
func readHead(ctx context.Context, in Input, f File, n int) (head string, plain bool, err error) {
	s, err := openText(ctx, in, f, int64(n))
	if err != nil {
		return "", false, err
	}
	defer s.Close()
	text, err := io.ReadAll(io.LimitReader(s, int64(n)))
	return view(text), !s.recoded, err
}

// endsInCR reports whether lines end in a lone CR: the text has no LF outside quotes.
func endsInCR(head []byte) bool {
	head = bytes.TrimRight(head, "\r\n") // a tool may have added a last LF
	if hasCR := bytes.IndexByte(head, '\r') >= 0; !hasCR || bytes.IndexByte(head, '\n') < 0 {
		return hasCR
	}
	quoted, found := false, false
	for i, c := range head {
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\n' && (!quoted || !found):
			return false
		case c == '\r' && !quoted && i+1 < len(head) && head[i+1] != '\n':
			found = true
		}
	}
	return found
}

// crReader turns CR and CRLF into LF.
type crReader struct {
	r     io.Reader
	wasCR bool
}

func (c *crReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	out := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			out = append(out, '\n')
		} else if b != '\n' || !c.wasCR {
			out = append(out, b)
		}
		c.wasCR = b == '\r'
	}
	return len(out), err
}

var (
	errParquet = errors.New("a Parquet file, which only a reader of tables takes; export it as text for this job")
	errNumPy   = errors.New("a NumPy array, which only a reader of tables takes; export it as text for this job")
	errNotText = errors.New("not text")
)

// refuseBinary refuses a file by its start if that has control characters which text
// has not: any, if it is of a known type, and otherwise more than a stray few.
func refuseBinary(name string, head []byte) error {
	switch {
	case hasPrefix(view(head), "PAR1\x15"):
		return badf("%s is %w", name, errParquet)
	case hasPrefix(view(head), "\x93NUMPY"):
		return badf("%s is %w", name, errNumPy)
	}
	// Text has tabs, line ends, bells, backspaces, escapes, Hive's separators from 1 to 3, and ASCII's from 28 to 31.
	const odd = 1 | 0b111<<4 | (1<<13-1)<<14
	controls, inQuotes, quoted := 0, 0, false
	for _, c := range head {
		switch {
		case c == '"': // a quoted cell may hold anything, if it is closed
			quoted, inQuotes = !quoted, 0
		case c < ' ' && quoted:
			inQuotes += odd >> c & 1
		case c < ' ':
			controls += odd >> c & 1
		}
	}
	controls += inQuotes
	if controls == 0 {
		return nil
	}
	switch kind := mimetype.Detect(head); {
	case kind.Extension() != "" && !hasPrefix(kind.String(), "text/"):
		return badf("%s is %w, but a %s file (%s); unpack it, or export it as text or Parquet", name, errNotText, kind.Extension(), kind)
	case controls*500 > len(head):
		return badf("%s is %w: it has control characters such as NUL, so it is binary, compressed with another codec than gzip, zstd or bzip2, "+
			"or UTF-16 without a byte-order mark; save it as UTF-8 without them", name, errNotText)
	}
	return nil
}

// gzipMembers reads an archive's members in turn, and passes over the zeros with which tapes and devices pad them.
type gzipMembers struct {
	src    *bufio.Reader
	member gzip.Reader
	open   bool
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !g.open {
			for c := byte(0); c == 0; {
				if c, err = g.src.ReadByte(); err != nil {
					return 0, err
				}
			}
			if err := errors.Join(g.src.UnreadByte(), g.member.Reset(g.src)); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err = g.member.Read(p)
		g.open = !ended(err)
		if !g.open {
			err = nil
		}
	}
	return n, err
}

// inflater tells a damaged archive from a failure to fetch it.
type inflater struct {
	r            io.Reader
	name, format string
	budget       int64
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.r.Read(p)
	if err != nil && !ended(err) {
		err = z.explain(err)
	}
	return n, err
}

func (z *inflater) explain(err error) error {
	switch {
	case errors.As(err, new(sourceError)):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return badf("%s: the %s archive is truncated; copy it again", z.name, z.format)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) && z.budget < maxWindow:
		return needsMemory(z.name+": the window of zstd --long", maxWindow, z.budget, "raise --memory, or compress it with a shorter window")
	case strings.Contains(err.Error(), "randomized"):
		return badf("%s has randomised bzip2 blocks, as Hadoop writes them, which Whorl cannot read; unpack it with bunzip2", z.name)
	default:
		return badf("%s: the %s archive is damaged (%w); copy it again", z.name, z.format, err)
	}
}

// readAhead reads r on another goroutine, a block ahead, until stop returns.
func readAhead(r io.Reader) (_ io.Reader, stop func()) {
	from, to := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		block := bufio.NewWriterSize(to, blockSize)
		_, err := block.ReadFrom(r)
		to.CloseWithError(cmp.Or(block.Flush(), err))
	})
	return bufio.NewReaderSize(from, blockSize), func() {
		_ = from.Close() // it cannot fail
		reading.Wait()
	}
}

// fill is io.ReadFull, but reports an end as io.EOF wherever it falls.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var m int
		m, err = r.Read(p[n:])
		n += m
	}
	return n, err
}

// rangeReader reads from pos to the file's end: next bytes in one request, and more in growing ones.
type rangeReader struct {
	ctx         context.Context
	store       *storage.Store
	file        File
	pos         atomic.Int64 // the task reads it while another goroutine unpacks
	next, extra int64
	body        io.ReadCloser
}

func (r *rangeReader) Read(p []byte) (int, error) {
	for {
		if r.body == nil {
			if r.pos.Load() >= r.file.Size {
				return 0, io.EOF
			}
			body, err := r.file.Open(r.ctx, r.store, r.pos.Load(), r.next)
			if err != nil {
				return 0, err
			}
			r.extra = min(max(4*r.extra, peekSize), 1<<30)
			r.body, r.next = body, r.extra
		}
		n, err := r.body.Read(p)
		r.pos.Add(int64(n))
		if !ended(err) {
			return n, err
		}
		r.Close()
		if n > 0 {
			return n, nil
		}
	}
}

func (r *rangeReader) Close() {
	if r.body != nil {
		_ = r.body.Close() // nothing was written
		r.body = nil
	}
}

// ended reports a clean end. An error that wraps io.EOF, such as a broken connection, is none.
func ended(err error) bool { return err == io.EOF } //nolint:errorlint // as stated
