//go:build unix

package input

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// identity tells a file from another that was moved into its place.
func identity(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

// changeTime returns when the file was last touched in any way. Unlike the time of modification, no program can set it back.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // a file that has just gone is reported when it is read
	return stat.Ctim.Nano()
}
