package filter

// Gzip compresses with deflate, which every HDF5 reader has. Levels run from 0 (none) to 9 (smallest).
func Gzip(level int) Filter { return optional(IDGzip, "deflate", level) }
