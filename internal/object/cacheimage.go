package object

import (
	"fmt"

	"github.com/h5/h5/internal/format"
)

// LoadCacheImage lays the image of libhdf5's metadata cache, if the file has one, over the store.
// It comes before any object is read, because even the root group may exist only there.
func LoadCacheImage(g *Graph) error {
	m, err := g.extensionMessage(format.MsgCacheImage)
	if m == nil {
		return err
	}
	image, err := format.DecodeCacheImage(m.data, g.sizes)
	if err != nil || image.Addr == format.Undefined {
		return err
	}
	data, err := g.store.Read(image.Addr, image.Size)
	var blocks []format.CachedBlock
	if err == nil {
		blocks, err = format.DecodeCachedBlocks(data, g.sizes)
	}
	if err != nil {
		return fmt.Errorf("metadata cache image at %#x: %w", image.Addr, err)
	}
	g.store.Overlay(blocks)
	return nil
}
