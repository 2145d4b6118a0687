package embedded

// SuspendSafely does nothing, since Windows has no Ctrl-Z.
func SuspendSafely() {}
