package h5

import (
	"cmp"
	"strings"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/transfer"
)

// Limits bound what a file can make h5 do. Past one, a call fails at once with ErrLimit.
// A zero field keeps its default, which follows its description.
type Limits struct {
	ChunkBytes   int // of a chunk that must be held in memory whole; 2 GiB
	Expansion    int // times its stored size that filters may make a chunk of over 64 MiB; 65,536
	ElementBytes int // of one element that is larger than the read-only file it is in; 64 MiB
	RepeatBytes  int // of variable-length data that one read yields beyond the size of its file; 256 MiB
	ReadBytes    int // that Read, Blocks and ReadAttr allocate for their result; 16 GiB
	Depth        int // of groups within groups that Walk, Copy and OpenObject enter; 1024
	LinkChain    int // soft and external links followed in one path; 64
	OpenFiles    int // other files that stay open, as those do that a link or reference has led to; 4096
}

// WithLimits replaces the default limits.
func WithLimits(l Limits) FileOption {
	return func(o *fileOptions) {
		o.limits = l
		if min(l.ChunkBytes, l.Expansion, l.ElementBytes, l.RepeatBytes, l.ReadBytes, l.Depth, l.LinkChain, l.OpenFiles) < 0 {
			o.err = errs.Invalid("a limit is negative in %+v", l)
		}
	}
}

func (l Limits) withDefaults() Limits {
	return Limits{
		ChunkBytes:   cmp.Or(l.ChunkBytes, 2<<30),
		Expansion:    cmp.Or(l.Expansion, 1<<16),
		ElementBytes: cmp.Or(l.ElementBytes, 64<<20),
		RepeatBytes:  cmp.Or(l.RepeatBytes, 256<<20),
		ReadBytes:    cmp.Or(l.ReadBytes, 16<<30),
		Depth:        cmp.Or(l.Depth, 1024),
		LinkChain:    cmp.Or(l.LinkChain, 64),
		OpenFiles:    cmp.Or(l.OpenFiles, 4096),
	}
}

func (l Limits) ofTransfers() transfer.Limits {
	return transfer.Limits{Expansion: l.Expansion, Element: l.ElementBytes, Repeat: l.RepeatBytes}
}

// checkDepth refuses to enter a group so deep that the paths below it would fill the memory.
func (f *file) checkDepth(path string) error {
	if most := f.opts.limits.Depth; len(path) > most && strings.Count(path, "/") > most {
		return errs.Limit("groups are nested more than %d deep; raise Limits.Depth", most)
	}
	return nil
}
