// Package pagecache lets benchmarks time reads that come from the disk.
package pagecache

// Drop evicts a file, which must have been synced, from this machine's page cache.
// Its error is errors.ErrUnsupported on systems other than Linux.
func Drop(path string) error { return drop(path) }
