package input

import (
	"bytes"
	"context"
	"io"
	"strings"
	"unicode"

	"github.com/whorl-mr/whorl/internal/table"
)

// lineBlocks passes on the split's lines in blocks, which never change unless they are borrowed.
func (r *Reader) lineBlocks(ctx context.Context, use func([]byte) error) error {
	return r.eachPiece(ctx, func(p piece) error {
		return r.blocks(ctx, p, scan{frame: frameLines, from: p.start - 1, reuse: r.Borrow}, use)
	})
}

// Lines passes on each line, without its end. The pointer is valid during the call.
func (r *Reader) Lines(ctx context.Context, emit func(*string) error) error {
	var held string
	return r.lineBlocks(ctx, func(block []byte) error {
		for text, i := view(block), 0; i < len(text); {
			line := text[i:]
			line = line[:strings.IndexByte(line, '\n')]
			r.at, i = i, i+len(line)+1
			r.Rows++
			if n := len(line) - 1; n >= 0 && line[n] == '\r' {
				line = line[:n]
			}
			if r.sampler != nil && !r.sampler.draw() {
				continue
			}
			held = line
			if err := emit(&held); err != nil {
				return err
			}
		}
		return nil
	})
}

// Text passes on blocks of whole lines, each of which ends in LF.
func (r *Reader) Text(ctx context.Context, emit func(string) error) error {
	r.coarse = true
	return r.lineBlocks(ctx, func(block []byte) error {
		if bytes.IndexByte(block, '\r') >= 0 {
			block = bytes.ReplaceAll(block, []byte("\r\n"), []byte("\n"))
		}
		r.Rows += bytes.Count(block, []byte("\n"))
		if r.sampler != nil {
			block = r.sampleLines(block, r.base <= int64(len(bom)))
		}
		if len(block) == 0 {
			return nil
		}
		return emit(view(block))
	})
}

// maxDocument bounds a file that is read as one record.
const maxDocument = 1 << 30

// Documents passes on the whole of each file, with its compression undone.
func (r *Reader) Documents(ctx context.Context, emit func(name string, data []byte) error) error {
	return r.eachPiece(ctx, func(p piece) error {
		r.Rows++
		if !r.sampler.draw() {
			return nil
		}
		f := r.fileOf(p)
		s, err := openContent(ctx, r.Input, f, -1)
		if err != nil {
			return err
		}
		defer s.Close()
		data := bytes.NewBuffer(make([]byte, 0, min(f.Size, maxDocument)+bytes.MinRead))
		if _, err := data.ReadFrom(io.LimitReader(s, maxDocument+1)); err != nil {
			return err
		}
		r.base = wholeFile
		r.advance(0)
		if data.Len() > maxDocument {
			return r.fail(ctx, 0, "a file that is read whole may hold at most 1 GiB; cut it into smaller files, or read it by lines")
		}
		return emit(f.Name, data.Bytes())
	})
}

func frameFASTA(text string, limit int, eof bool) (int, *framingError) {
	if limit <= len(text) {
		if i := strings.Index(text[limit-1:], "\n>"); i >= 0 {
			return limit + i, nil
		}
	}
	if eof {
		return len(text), nil
	}
	return strings.LastIndex(text, "\n>") + 1, nil
}

// FASTA passes on each sequence, with its letters as they are written, less white space.
func (r *Reader) FASTA(ctx context.Context, emit func(id, description, letters string) error) error {
	return r.eachPiece(ctx, func(p piece) error {
		return r.blocks(ctx, p, scan{frame: frameFASTA, from: p.start - 1, reuse: true}, func(block []byte) error {
			for text := view(block); text != ""; {
				n, _ := frameFASTA(text, 1, true)
				r.at = len(block) - len(text)
				if err := r.sequence(ctx, text[:n], emit); err != nil {
					return err
				}
				text = text[n:]
			}
			return nil
		})
	})
}

// sequence reads one FASTA record, or what stands before a file's first.
func (r *Reader) sequence(ctx context.Context, record string, emit func(id, description, letters string) error) error {
	start, title, titled := r.at, "", record[0] == '>'
	letters := make([]byte, 0, len(record))
	for line := range strings.Lines(record) {
		switch text := trimBlanks(line); {
		case titled && r.at == start:
			title = strings.Clone(trimBlanks(text[1:]))
			if title == "" {
				return r.fail(ctx, 0, "the sequence has no id after its >; give it one")
			}
		case text == "" || text[0] == ';':
		case !titled:
			return r.fail(ctx, 0, "this is not FASTA, whose records start with >: "+table.Show(text)+"; add a title line above, or convert the file")
		default:
			for _, c := range []byte(text) {
				if 'a' <= c|0x20 && c|0x20 <= 'z' || c == '*' || c == '-' || c == '.' {
					letters = append(letters, c)
				} else if !isBlank(c) {
					return r.fail(ctx, 0, table.Show(string([]byte{c}))+" is not a letter of a sequence; remove it, since only letters and * - . are")
				}
			}
		}
		r.at += len(line)
	}
	r.at = start
	if !titled {
		return nil
	}
	r.Rows++
	if !r.sampler.draw() {
		return nil
	}
	id := title
	if i := strings.IndexFunc(title, unicode.IsSpace); i >= 0 {
		id = title[:i]
	}
	return emit(id, strings.TrimSpace(title[len(id):]), view(letters))
}
