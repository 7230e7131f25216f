package platform

// GetOpenFileLimit returns how many handles a process may have open.
func GetOpenFileLimit() int { return 1 << 24 }
