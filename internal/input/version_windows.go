package input

import (
	"io/fs"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// identity tells a file from another that was moved into its place, as far as its listing can.
func identity(info fs.FileInfo) uint64 {
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		return uint64(data.CreationTime.Nanoseconds())
	}
	return 0
}

// changeTime returns when the file was last touched in any way, or 0 if that is unknown.
func changeTime(path string) int64 {
	handle, err := windows.Open(path, windows.O_RDONLY, 0)
	if err != nil {
		return 0
	}
	defer windows.Close(handle) //nolint:errcheck // nothing was written
	var basic struct{ created, accessed, written, changed, attributes int64 }
	_ = windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	return basic.changed
}
