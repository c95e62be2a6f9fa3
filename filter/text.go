package filter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5/dtype"
)

var shufflingNames = []string{NoShuffle: "none", ByteShuffle: "byte", BitShuffle: "bit"}

// String returns the name that [Parse] takes.
func (s Shuffling) String() string {
	if s < 0 || int(s) >= len(shufflingNames) {
		return fmt.Sprintf("shuffling %d", int(s))
	}
	return shufflingNames[s]
}

// String gives the filter's name and the options that a user chooses, such as "gzip:4". For the
// built-in filters that can be written, it is the form that [Parse] takes.
func (f Filter) String() string {
	switch f.ID {
	case IDGzip:
		return fmt.Sprintf("gzip:%d", f.param(0, defaultGzipLevel))
	case IDZstd:
		return fmt.Sprintf("zstd:%d", int32(f.param(0, defaultZstdLevel)))
	case IDScaleOffset:
		return fmt.Sprintf("scaleoffset:%d", int32(f.param(scaleFactor, 0)))
	case IDBlosc:
		c, level, s := bloscOptions(f)
		return fmt.Sprintf("blosc:%v:%d:%v", c, level, s)
	case IDBitshuffle:
		if method := f.param(bitshuffleMethod, 0); method < len(bitshuffleMethods) {
			return "bitshuffle:" + bitshuffleMethods[method].String()
		}
	}
	if k := builtin[f.ID]; k != nil {
		return k.name
	}
	if name := f.knownName(); name != "" {
		return fmt.Sprintf("%s (%d)", name, f.ID)
	}
	return f.label()
}

// Parse reads a filter's name and options, separated by colons. Options at the end may be left
// out; these are the forms, with their defaults:
//
//	gzip:4  zstd:3  lz4  lzf  blosc:lz4:5:byte  bitshuffle:lz4  shuffle  fletcher32  nbit  scaleoffset:DIGITS
//
// The digits have no default, since they decide what is lost.
func Parse(text string) (Filter, error) {
	words := strings.Split(strings.ToLower(text), ":")
	o := options{words: words[1:]}
	var f Filter
	switch words[0] {
	case "gzip", "deflate":
		f = Gzip(o.number(defaultGzipLevel))
	case "zstd":
		f = Zstd(o.number(defaultZstdLevel))
	case "lz4":
		f = LZ4()
	case "lzf":
		f = LZF()
	case "blosc":
		f = Blosc(o.compressor(), o.number(5), Shuffling(o.choice(shufflingNames, "byte")))
	case "bitshuffle":
		f = Bitshuffle(o.compressor())
	case "shuffle":
		f = Shuffle()
	case "fletcher32":
		f = Fletcher32()
	case "nbit":
		f = NBit()
	case "scaleoffset":
		if len(o.words) == 0 {
			o.fail("give the decimal places to keep, as in scaleoffset:3, or 0 for integers")
		}
		f = ScaleOffset(o.number(0))
	default:
		o.fail("the filters that can be written are gzip, zstd, lz4, lzf, blosc, bitshuffle, shuffle, fletcher32, nbit and scaleoffset")
	}
	if len(o.words) > 0 {
		o.fail("unexpected option %q", o.words[0])
	}
	if k := builtin[f.ID]; o.err == nil && k.bind != nil {
		probe := f
		probe.Params = slices.Clone(f.Params)
		_, o.err = k.bind(probe, Chunk{Type: dtype.Float64})
	}
	if o.err != nil {
		return Filter{}, fmt.Errorf("filter %q: %w", text, o.err)
	}
	return f, nil
}

// options hands out the words after a filter's name, and keeps the first error.
type options struct {
	words []string
	err   error
}

func (o *options) fail(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

func (o *options) next(fallback string) string {
	if len(o.words) == 0 {
		return fallback
	}
	word := o.words[0]
	o.words = o.words[1:]
	return word
}

func (o *options) number(fallback int) int {
	word := o.next(strconv.Itoa(fallback))
	n, err := strconv.Atoi(word)
	if err != nil {
		o.fail("%q is not a whole number", word)
	}
	return n
}

func (o *options) choice(names []string, fallback string) int {
	word := o.next(fallback)
	i := slices.Index(names, word)
	if i < 0 {
		o.fail("%q is not one of %s", word, strings.Join(names, ", "))
	}
	return i
}

func (o *options) compressor() Compressor {
	return Uncompressed + Compressor(o.choice(compressorNames, "lz4"))
}
