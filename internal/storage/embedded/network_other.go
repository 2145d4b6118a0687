//go:build !linux

package embedded

// networkFileSystem recognises network file systems only on Linux.
func networkFileSystem(string) string { return "" }
