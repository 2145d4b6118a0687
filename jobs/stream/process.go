package stream

import (
	"os"
	"os/exec"

	"github.com/whorl-mr/whorl/jobs/internal/child"
)

// process is a running command, with our ends of its pipes.
type process struct {
	cmd                   *exec.Cmd
	group                 *child.Group
	stdin, stdout, stderr *os.File
}

func start(c command) (*process, error) {
	var read, write [3]*os.File
	for i := range read {
		var err error
		if read[i], write[i], err = os.Pipe(); err != nil {
			closeAll(append(read[:i], write[:i]...)...)
			return nil, err
		}
	}
	defer closeAll(read[0], write[1], write[2])
	p := &process{cmd: child.Shell(c.text), stdin: write[0], stdout: read[1], stderr: read[2]}
	p.cmd.Dir, p.cmd.Env = c.dir, c.env
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = read[0], write[1], write[2]
	var err error
	if p.group, err = child.Start(p.cmd); err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	return p, nil
}

// closeAll closes pipes, which hold back no data and may be closed already.
func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}
