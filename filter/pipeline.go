package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/h5/h5/internal/errs"
)

var (
	errTooLong   = errors.New("data decodes to more than the chunk holds")
	errTruncated = errors.New("data is cut short")
)

// Pipeline applies a dataset's filters to its chunks. It is safe for concurrent use.
type Pipeline struct {
	stages []stage
}

// A stage is a filter in its place in a pipeline.
type stage struct {
	Filter
	kind *kind // nil if unknown
	// planes is the number of byte planes in the input, which is 0 but just after shuffle.
	planes int
}

// Scratch holds the buffers and codec state of one goroutine. The zero value is ready to use, and
// one Scratch serves any number of pipelines. It is large once used, so keep it for the next chunk.
type Scratch struct {
	between  [2][]byte // the input and output of a stage, in turn
	block    [2][]byte // for use within a stage
	inflater inflater
	deflater deflater
	zstd     zstdState
	lz4      lz4State
	lzf      *lzfTable
	bzip2    *bzip2Decoder
	samples  []uint32 // for szip
}

// sized returns *buf with length and capacity n, growing it if needed. The contents are undefined.
func sized(buf *[]byte, n int) []byte {
	if cap(*buf) < n {
		*buf = make([]byte, n)
	}
	return (*buf)[:n:n]
}

// extend lengthens dst by n undefined bytes, which it also returns alone.
func extend(dst []byte, n int) (all, added []byte) {
	all = slices.Grow(dst, n)[:len(dst)+n]
	return all, all[len(dst):]
}

// NewPipeline prepares filters as a file stores them, or as [Bind] returned them. A filter that is
// unknown, or has bad parameters, fails only when a chunk needs it.
func NewPipeline(filters []Filter, _ Chunk) *Pipeline {
	p := &Pipeline{stages: make([]stage, len(filters))}
	planes := 0
	for i, f := range filters {
		p.stages[i] = stage{Filter: f, kind: lookup(f.ID), planes: planes}
		planes = 0
		if f.ID == IDShuffle && f.param(0, 0) > 1 {
			planes = f.param(0, 0)
		}
	}
	return p
}

// CanEncode returns an error that matches errors.ErrUnsupported if a filter cannot be written.
func (p *Pipeline) CanEncode() error {
	for i := range p.stages {
		if err := checkWritable(p.stages[i].Filter, p.stages[i].kind); err != nil {
			return err
		}
	}
	return nil
}

// Encode appends the stored form of the chunk raw to dst, and leaves raw unchanged. Bit i of mask
// is set if filter i was skipped, as LZF or Blosc is when it would not shrink the chunk.
func (p *Pipeline) Encode(dst, raw []byte, s *Scratch) (out []byte, mask uint32, err error) {
	if err := p.CanEncode(); err != nil {
		return dst, 0, err
	}
	data, turn := raw, 0
	for i := range p.stages {
		st, last := &p.stages[i], i == len(p.stages)-1
		into := s.between[turn][:0]
		if last {
			into = dst
		}
		out, err := st.kind.encode(into, data, st, s)
		skippable := st.Optional && i < maxFilters
		switch {
		case err != nil && (!skippable || !errors.Is(err, errCannotEncode)):
			return dst, 0, fmt.Errorf("%s: %w", st.label(), err)
		case err != nil, skippable && st.kind.shrinks && len(out)-len(into) >= len(data):
			mask |= 1 << i
		case last:
			return out, mask, nil
		default:
			s.between[turn], data, turn = out, out, 1-turn
		}
	}
	return append(dst, data...), mask, nil
}

// errCannotEncode marks a chunk that a filter has no form for. An optional filter skips it.
var errCannotEncode = errors.New("cannot encode this chunk")

// unusable is errCannotEncode for bad parameters. Some versions of libhdf5 leave those of a dataset
// of variable-length elements unset, and then skip the filter for every chunk.
func unusable(cause error) error { return fmt.Errorf("%w: %w", errCannotEncode, cause) }

// Decode fills raw, which has the size of a whole chunk, from the chunk's stored bytes and filter
// mask. Anything that does not fill it exactly is h5.ErrCorrupt. Decode reads stored only on the
// calling goroutine and never writes to it, so it may be a mapping of the file.
func (p *Pipeline) Decode(raw, stored []byte, mask uint32, s *Scratch) error {
	first := 0
	for first < len(p.stages) && mask>>first&1 != 0 {
		first++
	}
	data, turn := stored, 0
	for i := len(p.stages) - 1; i >= first; i-- {
		st := &p.stages[i]
		if mask>>i&1 != 0 {
			continue
		}
		if st.kind == nil {
			return errUnknown(st.Filter)
		}
		into := raw[:len(raw):len(raw)]
		if i > first && !st.kind.trims {
			into = sized(&s.between[turn], p.limit(i, len(raw)))
		}
		out, err := st.kind.decode(into, data, st, s)
		if errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("%s: %w", st.label(), err)
		} else if err != nil {
			return errs.Corrupt("%s: %w", st.label(), err)
		}
		if sameStart(out, into) {
			turn = 1 - turn
		}
		data = out
	}
	if len(data) != len(raw) {
		return errs.Corrupt("chunk holds %d bytes, not %d", len(data), len(raw))
	}
	if !sameStart(data, raw) {
		copy(raw, data)
	}
	return nil
}

// limit bounds the size of a chunk of n bytes once it has passed the filters before stage i.
func (p *Pipeline) limit(i, n int) int {
	const headers = 1024
	limit := n + headers*i
	for _, st := range p.stages[:i] {
		if st.ID != IDShuffle && st.ID != IDFletcher32 {
			return limit + n // a compressor can expand its input, by much if its blocks are tiny
		}
	}
	return limit
}

func sameStart(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }
