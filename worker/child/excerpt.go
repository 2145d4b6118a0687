package child

import "sync"

// logLimit is how much of an Excerpt is kept at each end.
const logLimit = 12 << 10

// Excerpt keeps the beginning and the end of what a process prints, or an attempt logs. It is safe for concurrent use.
type Excerpt struct {
	mu         sync.Mutex
	head, tail []byte
	cut        bool
}

func (l *Excerpt) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := min(len(p), logLimit-len(l.head))
	l.head, l.tail = append(l.head, p[:n]...), append(l.tail, p[n:]...)
	if extra := len(l.tail) - logLimit; extra > 0 {
		l.tail, l.cut = l.tail[extra:], true
	}
	return len(p), nil
}

func (l *Excerpt) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		return string(l.head) + "\n[...]\n" + string(l.tail)
	}
	return string(l.head) + string(l.tail)
}
