package transfer

import (
	"io/fs"
	"iter"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// StoredChunk is a chunk in the file.
type StoredChunk struct {
	Offset  []int
	Size    int
	Skipped uint32
}

// StoredChunks lists the chunks that exist. One rank among several sees those that have been settled.
func (d *Dataset) StoredChunks() (iter.Seq2[StoredChunk, error], error) {
	if d.index == nil {
		return nil, errs.Invalid("it has no chunks")
	}
	shape := d.Shape()
	return func(yield func(StoredChunk, error) bool) {
		for chunk, err := range d.index.All() {
			stored, inside := StoredChunk{make([]int, len(chunk.Tile)), chunk.Size, chunk.Mask}, true
			for i, t := range chunk.Tile {
				stored.Offset[i] = t * d.tile[i]
				inside = inside && t < (shape[i]+d.tile[i]-1)/d.tile[i]
			}
			if inside && !yield(stored, err) {
				return
			}
		}
	}, d.e.storeDirty(0)
}

// StoredBytes returns the space that the elements take in this file.
func (d *Dataset) StoredBytes() (total int, err error) {
	if d.index == nil {
		d.mu.RLock()
		defer d.mu.RUnlock()
		if d.start != format.Undefined && !d.desc.Space.Null {
			return d.bytes()
		}
		return len(d.compact), nil
	}
	chunks, err := d.StoredChunks()
	if err != nil {
		return 0, err
	}
	for chunk, err := range chunks {
		if err != nil {
			return 0, err
		}
		total += chunk.Size
	}
	return total, nil
}

// tileFrom returns the tile whose first element is at offset.
func (d *Dataset) tileFrom(offset []int) ([]int, error) {
	if !d.chunked() || d.index == nil {
		return nil, errs.Invalid("it has no chunks")
	}
	if len(offset) != len(d.shape) {
		return nil, errs.Invalid("an offset of %v does not have the dataset's %d dimensions", offset, len(d.shape))
	}
	tile, shape := make([]int, len(offset)), d.seen()
	for i, at := range offset {
		if at < 0 || at >= shape[i] || at%d.tile[i] != 0 {
			return nil, errs.New(errs.ErrRange, "no chunk of %v starts at %v in a shape of %v", d.tile, offset, shape)
		}
		tile[i] = at / d.tile[i]
	}
	return tile, nil
}

// ReadChunk returns a chunk as it is stored, and the filters that it skipped.
func (d *Dataset) ReadChunk(offset []int) (data []byte, mask uint32, err error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	tile, err := d.tileFrom(offset)
	if err == nil {
		err = d.e.storeDirty(0)
	}
	if err != nil {
		return nil, 0, err
	}
	key := d.key(tile)
	lock := d.tileLock(key)
	lock.RLock()
	defer lock.RUnlock()
	if fragments := d.e.log.find(d, key); fragments != nil {
		err = each(d.e, nil, [][]int{tile}, func(w *worker, tile *[]int) error {
			whole, err := w.assemble(d, *tile, fragments, nil)
			if err == nil {
				data, mask, err = w.encode(d, nil, whole)
				data = slices.Clone(data)
			}
			return err
		})
		return data, mask, err
	}
	entry, _, err := d.locate(tile, key)
	if err != nil {
		return nil, 0, err
	}
	if entry.Addr == format.Undefined {
		return nil, 0, errs.New(fs.ErrNotExist, "the chunk at %v was never written", offset)
	}
	if d.pipeline != nil && !d.filtered(tile) {
		entry.Mask = 1<<len(d.desc.Filters) - 1
	}
	data, err = d.e.store.Read(entry.Addr, entry.Size)
	return data, entry.Mask, chunkError(tile, entry, err)
}

// WriteChunk stores a chunk that has been through the filters already. It is independent.
func (d *Dataset) WriteChunk(offset []int, data []byte, mask uint32) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	tile, err := d.tileFrom(offset)
	switch {
	case err != nil:
		return err
	case len(data) == 0 || d.pipeline == nil && len(data) != d.tileBytes():
		return errs.Invalid("%d bytes are not a chunk of %v elements of %d bytes", len(data), d.tile, d.size)
	case d.hasHeap:
		return rawAllowed(d.desc.Type)
	}
	if err := d.change(); err != nil {
		return err
	}
	return d.e.writeFailure(each(d.e, nil, [][]int{tile}, func(w *worker, tile *[]int) error {
		return w.writeEncoded(d, *tile, data, mask)
	}))
}

func (w *worker) writeEncoded(d *Dataset, tile []int, data []byte, mask uint32) error {
	e, key := w.e, d.key(tile)
	lock := d.tileLock(key)
	lock.Lock()
	defer lock.Unlock()
	if e.alone() {
		if chunk := e.dirty.find(d, key); chunk != nil {
			e.dirty.remove(chunk)
		}
		return w.storeEncoded(d, tile, data, mask)
	}
	entry, inPlace, err := d.locate(tile, key)
	if err != nil {
		return err
	}
	if inPlace {
		d.touch(key)
		return w.writeAt(data, entry.Addr, false)
	}
	return e.log.add(d, key, fragment{epoch: e.comm.Epoch(), encoded: true, mask: mask, data: slices.Clone(data)})
}
