package h5

import (
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// FileOption changes how a file is created or opened.
type FileOption func(*fileOptions)

type fileOptions struct {
	store.Options
	readWrite   bool
	maxWriters  int
	cacheGrowth int
	limits      Limits
	outside     []string
	err         error
}

// Parallel shares the file among the ranks of c, all of which make the call.
func Parallel(c *comm.Comm) FileOption {
	return func(o *fileOptions) {
		if o.Comm = c; c == nil {
			o.err = errs.Invalid("Parallel was given a nil Comm")
		}
	}
}

// ReadWrite lets Open's caller change the file. A second writer is refused.
func ReadWrite() FileOption { return func(o *fileOptions) { o.readWrite = true } }

// NoSync keeps Flush and Close from waiting for the disk. What they publish still survives a kill
// and a full disk, but not a power cut.
func NoSync() FileOption { return func(o *fileOptions) { o.NoSync = true } }

// Storage puts the file in fs rather than where vfs.Default would.
func Storage(fs vfs.FS) FileOption { return func(o *fileOptions) { o.FS = fs } }

// Align starts data of at least half that many bytes on a multiple of bytes, such as a stripe size.
// Across several nodes the default is the file system's block size.
func Align(bytes int) FileOption {
	return func(o *fileOptions) {
		if o.Align = bytes; bytes < 0 || bytes > 1<<32 {
			o.err = errs.Invalid("an alignment of %d bytes is not between 0 and 4 GiB", bytes)
		}
	}
}

// MaxWriters lets at most n ranks write contiguous or unfiltered data at once in a collective call.
func MaxWriters(n int) FileOption { return func(o *fileOptions) { o.maxWriters = n } }

// defaultCacheGrowth holds a layer of 64 planes of 1024 by 1024 float64.
const defaultCacheGrowth = 512 << 20

// CacheGrowth sets how many bytes the caches of part-read and part-written chunks may grow by, when calls keep
// coming back to more chunks than they hold. All files of a process share that, as do ranks that share cores.
// The default is 512 MiB.
func CacheGrowth(bytes int) FileOption {
	return func(o *fileOptions) {
		if o.cacheGrowth = min(bytes, 1<<50); bytes < 0 {
			o.err = errs.Invalid("a cache cannot grow by %d bytes", bytes)
		}
	}
}

// UserBlock makes Create start the file with data, padded to a power of two of at least 512 bytes.
func UserBlock(data []byte) FileOption { return func(o *fileOptions) { o.UserBlock = data } }
