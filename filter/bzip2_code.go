package filter

const (
	prefixSymbols = 258
	prefixLongest = 20
	quickBits     = 10
	lengthBits    = 5
	lengthMask    = 1<<lengthBits - 1
)

// prefixCode is a canonical Huffman code. An entry is a symbol above its length, and zero for none.
type prefixCode struct {
	quick   [1 << quickBits]uint16 // by the first bits
	entries [prefixSymbols]uint16  // in the order of their codes
	// By length: one past its last code, and one past that code's place in entries.
	limit, end [prefixLongest + 1]int
}

// read reads the lengths of the codes, each as steps up or down from the last.
func (c *prefixCode) read(r *bitReader, symbols int) bool {
	var lengths [prefixSymbols]uint8
	var counts [prefixLongest + 1]int
	for length, symbol := int(r.read(5)), 0; symbol < symbols; {
		switch {
		case length < 1 || length > prefixLongest:
			return false
		case r.read(1) == 1:
			length += 1 - 2*int(r.read(1))
		default:
			lengths[symbol] = uint8(length)
			counts[length]++
			symbol++
		}
	}
	for length := 1; length <= prefixLongest; length++ {
		c.limit[length], c.end[length] = 2*c.limit[length-1]+counts[length], c.end[length-1]+counts[length]
	}
	if c.limit[prefixLongest] > 1<<prefixLongest {
		return false
	}
	clear(c.quick[:])
	for symbol, length := range lengths[:symbols] {
		entry, left := uint16(symbol)<<lengthBits|uint16(length), counts[length]
		c.entries[c.end[length]-left] = entry
		if counts[length]--; length <= quickBits {
			first := (c.limit[length] - left) << (quickBits - length)
			for i := range 1 << (quickBits - length) {
				c.quick[first+i] = entry
			}
		}
	}
	return true
}

// slow returns the entry of a code that is too long for quick.
func (c *prefixCode) slow(word uint64) uint16 {
	for length := quickBits + 1; length <= prefixLongest; length++ {
		if left := c.limit[length] - int(word>>(64-length)); left > 0 {
			return c.entries[c.end[length]-left]
		}
	}
	return 0
}
