package filter

// Zstd compresses with Zstandard. Levels run from 1 to 22; 3 is the usual choice.
func Zstd(level int) Filter { return optional(IDZstd, "zstd", level) }
