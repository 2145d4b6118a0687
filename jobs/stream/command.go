package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"
)

// command is a shell command and the place where it runs.
type command struct {
	role, text string
	dir        string
	env        []string
	reporter   reporter
}

// stderrGrace bounds the wait for a process that left the command's group but kept its standard error.
const stderrGrace = 5 * time.Second

// run starts the command, and writes its input while drain reads its
// output. It returns when both are done and no process of the command is left.
func (c command) run(ctx context.Context, input iter.Seq[string], drain func(io.Reader) error) error {
	p, err := start(c)
	if err != nil {
		return fmt.Errorf("starting the %s: %w", c.role, err)
	}
	// The first failure is the cause, and ends the processes and the transfers.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ended := make(chan struct{})
	context.AfterFunc(ctx, func() {
		p.group.End()
		closeAll(p.stdin, p.stdout)
		_ = p.stderr.SetReadDeadline(time.Now().Add(stderrGrace)) // where pipes have no deadlines, nothing leaves a group
		close(ended)
	})
	tail := make(chan string, 1)
	go func() {
		defer closeAll(p.stderr)
		tail <- readStderr(p.stderr, c.reporter)
	}()

	var parts sync.WaitGroup
	var panics [2]any
	for i, transfer := range []func() error{
		func() error { return drain(p.stdout) },
		func() error {
			for block := range input {
				if _, err := p.stdin.WriteString(block); err != nil {
					break // it stopped reading, and its exit status says whether that was a failure
				}
			}
			closeAll(p.stdin)
			return nil
		},
	} {
		parts.Go(func() {
			defer func() {
				if panics[i] = recover(); panics[i] != nil {
					fail(nil)
				}
			}()
			if err := transfer(); err != nil {
				fail(err)
			}
		})
	}
	exit := p.cmd.Wait()
	if exit != nil {
		fail(exit)
	}
	closeAll(p.stdin)
	parts.Wait()
	err = context.Cause(ctx)
	fail(nil)
	<-ended
	lastWords := <-tail
	for _, v := range panics {
		if v != nil {
			panic(v) // on the task's goroutine, where it fails the attempt and not the worker
		}
	}
	if exit != nil && errors.Is(err, exit) {
		return fmt.Errorf("%s `%s` failed: %w%s", c.role, c.text, exit, lastWords)
	}
	return err
}
