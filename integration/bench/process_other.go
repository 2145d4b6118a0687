//go:build !linux

package main

import (
	"errors"
	"os"
	"time"
)

func peakRSS(*os.ProcessState) float64 { return 0 }

func settle() {}

func suspend(*os.Process, time.Duration) error { return errors.ErrUnsupported }
