package sqlstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback sends a range of f to the disk without waiting for it, so
// that a later Sync has little left to do. It is only a hint.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
