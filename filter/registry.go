package filter

import (
	"fmt"
	"slices"
	"sync"

	"github.com/h5/h5/internal/errs"
)

// Codec is a filter supplied by the user. Its methods are called from many goroutines at once.
// They must neither change nor keep src, and must read it only on the calling goroutine.
type Codec interface {
	// Encode appends the stored form of src to dst.
	Encode(dst, src []byte, params []uint32) ([]byte, error)
	// Decode writes the original form of src at the start of dst, and returns its length.
	// Input that decodes to more than len(dst) bytes is damaged.
	Decode(dst, src []byte, params []uint32) (int, error)
}

// Binder is a Codec whose parameters depend on the dataset, or need checking when it is created.
type Binder interface {
	Codec
	// Bind returns the parameters to store. It may be given its own earlier result.
	Bind(params []uint32, c Chunk) ([]uint32, error)
}

// Register makes a filter available to datasets that are opened or created afterwards. It replaces
// any filter with the same number, built in or not. A nil codec undoes the registration.
func Register(id int, name string, codec Codec) {
	if codec == nil {
		registered.Delete(id)
		return
	}
	k := &kind{name: name, place: placeUnknown}
	k.encode = func(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
		return codec.Encode(dst, src, st.Params)
	}
	k.decode = func(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
		n, err := codec.Decode(dst, src, st.Params)
		if err != nil {
			return nil, err
		}
		if n < 0 || n > len(dst) {
			return nil, errTooLong
		}
		return dst[:n], nil
	}
	if b, ok := codec.(Binder); ok {
		k.bind = func(f Filter, c Chunk) ([]uint32, error) { return b.Bind(f.Params, c) }
	}
	registered.Store(id, k)
}

// A kind is the implementation of one filter.
type kind struct {
	name  string
	place int
	// shrinks lets a chunk skip a filter that does not make it smaller. It is set only where libhdf5 does
	// the same, because libhdf5 keeps the old mask when it rewrites a chunk to the same size.
	shrinks bool
	trims   bool // decode only cuts src, and needs no dst
	// bind checks the user's parameters and returns those to store. It may be nil.
	bind func(f Filter, c Chunk) ([]uint32, error)
	// encode appends to dst. It is nil for a filter that can only be read.
	encode func(dst, src []byte, st *stage, s *Scratch) ([]byte, error)
	// decode returns a prefix of dst or a part of src. It must not write past len(dst).
	decode func(dst, src []byte, st *stage, s *Scratch) ([]byte, error)
}

// The order of a pipeline, which is h5py's.
const (
	placePack = iota // filters that read numbers
	placeShuffle
	placeCompress
	placeChecksum
	placeUnknown // a registered filter
)

var registered sync.Map // int to *kind

var builtin = map[int]*kind{
	IDGzip:        &gzipKind,
	IDShuffle:     &shuffleKind,
	IDFletcher32:  &fletcher32Kind,
	IDSzip:        &szipKind,
	IDNBit:        &nbitKind,
	IDScaleOffset: &scaleOffsetKind,
	IDBzip2:       &bzip2Kind,
	IDLZF:         &lzfKind,
	IDBlosc:       &bloscKind,
	IDLZ4:         &lz4Kind,
	IDBitshuffle:  &bitshuffleKind,
	IDZstd:        &zstdKind,
}

// foreign names widespread filters that are not built in, for files that store only the number.
var foreign = map[int]string{
	305: "lzo", 32013: "zfp", 32017: "sz", 32018: "fcidecomp", 32019: "jpeg",
	32024: "sz3", 32026: "blosc2", 32028: "sperr",
}

func lookup(id int) *kind {
	if k, ok := registered.Load(id); ok {
		return k.(*kind)
	}
	return builtin[id]
}

func (f Filter) knownName() string {
	if k := lookup(f.ID); k != nil {
		return k.name
	}
	if name, ok := foreign[f.ID]; ok {
		return name
	}
	return f.Name
}

func errUnknown(f Filter) error {
	return errs.Unsupported("%s is not available: add it with filter.Register", f.label())
}

func checkWritable(f Filter, k *kind) error {
	switch {
	case k == nil:
		return errUnknown(f)
	case k.encode == nil:
		return errs.Unsupported("%s can be read but not written", f.label())
	}
	return nil
}

// maxFilters is the number of bits in a chunk's filter mask.
const maxFilters = 32

// Bind prepares filters for a dataset that is being created. It checks them, fills in the
// parameters that depend on the type, shape and fill value, and puts them in a useful order: n-bit
// or scale-offset, shuffle, compressors, Fletcher-32. With a registered filter among them, the
// order stays as given. The filters of another dataset are valid input.
func Bind(filters []Filter, c Chunk) ([]Filter, error) {
	if len(filters) > maxFilters {
		return nil, errs.Limit("%d filters: the format allows %d", len(filters), maxFilters)
	}
	bound := slices.Clone(filters)
	places := make(map[int]int, len(filters))
	for i, f := range filters {
		k := lookup(f.ID)
		if err := checkWritable(f, k); err != nil {
			return nil, err
		}
		if f.ID < 1 || f.ID > 0xffff {
			return nil, fmt.Errorf("%s: the number must be 1 to 65535", f.label())
		}
		places[f.ID] = k.place
		f.Params = slices.Clone(f.Params)
		if f.Name == "" {
			f.Name = k.name
		}
		if k.bind != nil {
			var err error
			if f.Params, err = k.bind(f, c); err != nil {
				return nil, fmt.Errorf("%s: %w", f.label(), err)
			}
		}
		bound[i] = f
	}
	if !slices.ContainsFunc(bound, func(f Filter) bool { return places[f.ID] == placeUnknown }) {
		slices.SortStableFunc(bound, func(a, b Filter) int { return places[a.ID] - places[b.ID] })
	}
	for i, f := range bound {
		if i > 0 && places[f.ID] == placePack {
			return nil, fmt.Errorf("%s cannot follow %s: it needs the elements unchanged", f.label(), bound[i-1].label())
		}
	}
	return bound, nil
}

// checkRange rejects a parameter outside lo..hi.
func checkRange(what string, v, lo, hi int) error {
	if v = int(int32(v)); v < lo || v > hi {
		return fmt.Errorf("%s %d is not in %d to %d", what, v, lo, hi)
	}
	return nil
}
