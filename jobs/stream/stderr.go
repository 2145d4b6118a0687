package stream

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"strconv"
	"strings"
)

// reporter receives what a command says on standard error.
type reporter interface {
	Count(counter string, n int64)
	Logger() *slog.Logger
}

const (
	// maxMessage is where a line of standard error is cut.
	maxMessage = 4096
	// maxLogged is how many lines of one command reach the log.
	maxLogged = 1000
	// maxCounters is how many counters one command may have. Hadoop allows 120.
	maxCounters = 1000
	tailLines   = 10
)

// readStderr acts on a command's reporter lines and logs the others. It returns the last few, to end an error.
func readStderr(stderr io.Reader, to reporter) string {
	var tail []string
	counters, logged := map[string]*int64{}, 0
	log := func(kind, text string) {
		if logged++; logged <= maxLogged {
			to.Logger().Info(text, "from", kind)
		}
	}
	for r := bufio.NewReaderSize(stderr, maxMessage); ; {
		line, more, err := r.ReadLine()
		if err != nil {
			break
		}
		if name, n, ok := parseCounter(line); ok && !more && (len(counters) < maxCounters || counters[string(name)] != nil) {
			if counters[string(name)] == nil {
				counters[string(name)] = new(int64)
			}
			*counters[string(name)] += n
		} else if status, ok := bytes.CutPrefix(line, []byte("reporter:status:")); ok {
			log("status", string(bytes.TrimSpace(status)))
		} else if len(line) > 0 {
			tail = append(tail[max(len(tail)+1-tailLines, 0):], string(line))
			log("stderr", tail[len(tail)-1])
		}
		for more && err == nil {
			_, more, err = r.ReadLine()
		}
	}
	for name, n := range counters {
		to.Count(strings.Replace(name, ",", ".", 1), *n)
	}
	if logged > maxLogged {
		to.Logger().Warn("more lines of standard error were left out", "lines", logged-maxLogged)
	}
	if len(tail) == 0 {
		return ""
	}
	return "; its standard error ended with:\n  " + strings.Join(tail, "\n  ")
}

// parseCounter reads reporter:counter:GROUP,NAME,AMOUNT, and returns GROUP,NAME and the amount.
func parseCounter(line []byte) (name []byte, amount int64, ok bool) {
	line, ok = bytes.CutPrefix(line, []byte("reporter:counter:"))
	if line = bytes.TrimSpace(line); !ok || bytes.Count(line, []byte(",")) != 2 {
		return nil, 0, false
	}
	last := bytes.LastIndexByte(line, ',')
	amount, err := strconv.ParseInt(string(bytes.TrimSpace(line[last+1:])), 10, 64)
	return line[:last], amount, err == nil
}
