package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/whorl-mr/whorl/internal/storage"
)

// echoRoom is left after the last line for the ^C that a terminal prints there.
const echoRoom = 4

// console is standard error: messages and logs, which hold no secret and no
// control character, and on a terminal a last line that is drawn over.
type console struct {
	file *os.File
	// terminal says that there may be such a last line.
	terminal, json, quiet bool

	mu   sync.Mutex
	last string
}

func newConsole(file *os.File) *console {
	return &console{file: file, terminal: term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (c *console) configure(json, quiet bool) {
	c.json, c.quiet, c.terminal = json, quiet, c.terminal && !json && !quiet
}

// Write puts whole lines above the last one.
func (c *console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := io.WriteString(c.file, blank(c.last)+string(lines)+c.last)
	return len(lines), err
}

// blank erases a last line without an escape sequence, which not every console reads.
func blank(line string) string {
	if line == "" {
		return ""
	}
	return "\r" + strings.Repeat(" ", columns(line)+echoRoom) + "\r"
}

// status replaces a terminal's last line.
func (c *console) status(text string) {
	if !c.terminal {
		return
	}
	line := []rune(oneLine(storage.Redact(text)))
	if width, _, err := term.GetSize(int(c.file.Fd())); err == nil && width > 0 {
		for line = line[:min(len(line), width)]; columns(string(line))+echoRoom >= width && len(line) > 0; {
			line = line[:len(line)-1]
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if text = string(line); text != c.last {
		fmt.Fprint(c.file, blank(c.last)+text)
		c.last = text
	}
}

// columns is the most that text takes of a terminal's line.
func columns(text string) (n int) {
	for _, r := range text {
		if n++; r >= 0x1100 { // where the wide characters begin
			n++
		}
	}
	return n
}

// sayf tells the user something.
func (c *console) sayf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.event(text, text)
}

// event tells the user a text, or a program that reads JSON the event's name and fields.
func (c *console) event(text, name string, fields ...any) {
	switch {
	case c.quiet:
	case c.json:
		c.logger(slog.LevelInfo).Info(name, fields...)
	default:
		fmt.Fprintln(c, plain(storage.Redact(text)))
	}
}

// fail reports the error that ends the program, and what to do about it if that is known.
func (c *console) fail(program, message, advice string) {
	if c.json {
		c.logger(slog.LevelError).Error(message, "advice", advice)
		return
	}
	fmt.Fprintln(c, plain(storage.Redact(strings.TrimSpace(program+": "+message+"\n"+advice))))
}

func (c *console) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch kind := attr.Value.Kind(); {
		case attr.Key == slog.LevelKey:
		case kind == slog.KindString, kind == slog.KindAny, kind == slog.KindDuration:
			attr.Value = slog.StringValue(storage.Redact(attr.Value.String()))
		}
		return attr
	}}
	if c.json {
		return slog.New(slog.NewJSONHandler(c, options))
	}
	return slog.New(slog.NewTextHandler(c, options))
}

// plain makes text safe for a terminal. It keeps line breaks and tabs.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
}

// oneLine makes text safe for one cell of a table.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(plain(text), "\n", " "), "\t", " ")
}
