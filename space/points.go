package space

import (
	"math"
	"math/bits"
	"slices"
)

// pointBlock is how many points a pass handles at a time, so that they stay in the first-level
// cache while each axis gets a tight loop of its own.
const pointBlock = 512

// Points selects single elements, in the order given; they may repeat. coords holds rank numbers
// for each.
func Points(rank int, coords []int) Selection {
	switch {
	case rank > MaxRank:
		return tooManyAxes("points", rank)
	case rank < 1:
		return invalid("points: rank %d is not positive", rank)
	case len(coords)%rank != 0:
		return invalid("points: %d coordinates are not a multiple of rank %d", len(coords), rank)
	}
	return ownPoints(rank, slices.Clone(coords))
}

// ownPoints is Points for a slice that the selection may keep.
func ownPoints(rank int, coords []int) Selection {
	if len(coords) == 0 {
		return empty(rank)
	}
	bounds := slices.Concat(coords[:rank], coords[:rank])
	start, last := bounds[:rank], bounds[rank:]
	for block := range slices.Chunk(coords, pointBlock*rank) {
		for axis := range rank {
			start[axis], last[axis] = widen(start[axis], last[axis], block[axis:], rank)
		}
	}
	for axis, lo := range start {
		if lo < 0 {
			return invalid("points: coordinate %d on axis %d is negative", lo, axis)
		}
		if last[axis] == math.MaxInt {
			return tooLarge("points")
		}
		bounds[rank+axis] = last[axis] - lo + 1
	}
	b := &body{coords: coords}
	for i := rank; i < len(coords) && !b.shuffled; i += rank {
		b.shuffled = slices.Compare(coords[i-rank:i], coords[i:i+rank]) >= 0
	}
	return Selection{bounds: bounds, n: len(coords) / rank, body: b}
}

// widen extends [lo, hi] to hold every step'th value.
func widen(lo, hi int, values []int, step int) (int, int) {
	for i := uint(0); i < uint(len(values)); i += uint(step) {
		if x := values[i]; uint(x-lo) > uint(hi-lo) {
			lo, hi = min(lo, x), max(hi, x)
		}
	}
	return lo, hi
}

// PointList returns a copy of the coordinates of a non-empty selection made by [Points].
func (s Selection) PointList() (coords []int, ok bool) {
	if !s.isPoints() {
		return nil, false
	}
	return slices.Clone(s.body.coords), true
}

// point returns the coordinates of element i of a point list.
func (s Selection) point(i int) []int {
	rank := s.Rank()
	return s.body.coords[i*rank:][:rank]
}

func pointTree(s Selection) *node {
	rows := newRowBuilder(s.Rank())
	for _, i := range sortPoints(s.body.coords, ones[:s.Rank()]) {
		if coord := s.point(i); rows.follows(coord) {
			rows.add(coord, 1)
		}
	}
	return rows.finish()
}

// sortPoints returns the indices of the points, stably sorted by their tile in row-major order.
// It is a radix sort, so its cost does not depend on how many tiles there are.
func sortPoints(coords, tile []int) []int {
	rank := len(tile)
	n := len(coords) / rank
	width := min(bits.Len(uint(n))+1, 11)
	mask := 1<<width - 1
	work := make([]int, 2*n+mask+1)
	order, spare, keys, counts := make([]int, n), work[:n], work[n:2*n], work[2*n:]
	for i := range order {
		order[i] = i
	}
	for axis := rank - 1; axis >= 0; axis-- {
		differing := 0
		for i := range keys {
			keys[i] = coords[i*rank+axis] / tile[axis]
			differing |= keys[i] ^ keys[0]
		}
		for shift := 0; differing>>shift != 0; shift += width {
			clear(counts)
			for _, key := range keys {
				counts[key>>shift&mask]++
			}
			startsFromCounts(counts)
			for _, i := range order {
				slot := &counts[keys[i]>>shift&mask]
				spare[*slot] = i
				*slot++
			}
			order, spare = spare, order
		}
	}
	return order
}

func startsFromCounts(counts []int) {
	total := 0
	for i, count := range counts {
		counts[i] = total
		total += count
	}
}

// buckets is a point list sorted by tile.
type buckets struct {
	offsets   []int // row-major in the tile's shape
	positions []int
}

// splitPoints yields the parts of a point list.
func (p *plan) splitPoints(yield func(Part) bool) {
	ends := p.countingSort()
	if ends == nil {
		ends = p.radixSort()
	}
	var tiles slab
	lo := 0
	for _, hi := range ends {
		if hi == lo {
			continue
		}
		tile := tiles.clone(p.point(p.positions[lo]))
		for axis, size := range p.shape {
			tile[axis] /= size
		}
		if !yield(Part{Tile: tile, plan: p, lo: lo, hi: hi}) {
			return
		}
		lo = hi
	}
}

// countingSort fills the buckets and returns where each ends. It returns nil if the bounds hold
// many more tiles than there are points.
func (p *plan) countingSort() (ends []int) {
	rank, coords := len(p.shape), p.body.coords
	first, grid := make([]int, rank), make([]int, rank)
	for axis, size := range p.shape {
		lo, hi := p.extent(axis)
		first[axis], grid[axis] = lo/size, (hi-1)/size-lo/size+1
	}
	// An address is the number of a tile in the high bits, and an offset within it in the low bits.
	tileVolume, _ := volume(p.shape)
	shift := uint(bits.Len(uint(tileVolume))) % 64
	cells, ok := volume(grid)
	if !ok || cells > 2*p.n+64 || max(cells, p.n) > math.MaxInt>>shift {
		return nil
	}
	gridSteps, steps := appendStrides(nil, grid), appendStrides(nil, p.shape)
	bias := linear(first, grid) << shift // sums wrap around harmlessly until this is taken off
	addresses, ends := make([]int, p.n), make([]int, cells)
	for i := 0; i < p.n; i += pointBlock {
		block := addresses[i:min(i+pointBlock, p.n)]
		for axis, size := range p.shape {
			addAxis(block, coords[i*rank+axis:], rank, size, gridSteps[axis]<<shift-size*steps[axis], steps[axis])
		}
		for j := range block {
			block[j] -= bias
			ends[block[j]>>shift]++
		}
	}
	startsFromCounts(ends)
	p.buckets = scatter(addresses, ends, shift)
	return ends
}

// addAxis adds x/size*perTile + x*perElement to each address, for every rank'th x of coords.
//
//go:noinline
func addAxis(addresses, coords []int, rank, size, perTile, perElement int) {
	at := 0
	if size&(size-1) == 0 {
		shift := uint(bits.TrailingZeros(uint(size))) % 64
		for i := range addresses {
			addresses[i] += coords[at]>>shift*perTile + coords[at]*perElement
			at += rank
		}
		return
	}
	for i := range addresses {
		addresses[i] += int(uint(coords[at])/uint(size))*perTile + coords[at]*perElement
		at += rank
	}
}

// scatter puts each address in the next free slot of its bucket. To halve the scattered writes,
// a position travels in the bits that held the tile. The addresses become the offsets.
//
//go:noinline
func scatter(addresses, next []int, shift uint) *buckets {
	sorted := make([]int, len(addresses))
	shift %= 64
	mask := 1<<shift - 1
	for i, address := range addresses {
		slot := next[address>>shift]
		next[address>>shift] = slot + 1
		sorted[slot] = i<<shift | address&mask
	}
	for i, both := range sorted {
		addresses[i], sorted[i] = both&mask, both>>shift
	}
	return &buckets{offsets: addresses, positions: sorted}
}

// radixSort is countingSort for points that are sparse in the grid.
func (p *plan) radixSort() (ends []int) {
	p.buckets = &buckets{offsets: make([]int, p.n), positions: sortPoints(p.body.coords, p.shape)}
	previous := p.point(p.positions[0])
	for i, pos := range p.positions {
		coord := p.point(pos)
		sameTile := true
		for axis, size := range p.shape {
			p.offsets[i] = p.offsets[i]*size + coord[axis]%size
			sameTile = sameTile && coord[axis]/size == previous[axis]/size
		}
		if !sameTile {
			ends = append(ends, i)
		}
		previous = coord
	}
	return append(ends, p.n)
}
