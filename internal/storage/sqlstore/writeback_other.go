//go:build !linux

package sqlstore

import "os"

func startWriteback(*os.File, int64, int64) {}
