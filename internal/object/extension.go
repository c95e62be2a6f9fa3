package object

import (
	"fmt"

	"github.com/h5/h5/internal/format"
)

// extensionNode returns the superblock extension (II.C), or nil.
func (g *Graph) extensionNode() (*Node, error) {
	super := g.store.Superblock()
	if super.Version < 2 || super.Extension == format.Undefined {
		return nil, nil
	}
	n, err := g.node(super.Extension)
	if err != nil {
		return nil, fmt.Errorf("superblock extension: %w", err)
	}
	return n, nil
}

func (g *Graph) extensionMessage(t format.MessageType) (*message, error) {
	n, err := g.extensionNode()
	if n == nil {
		return nil, err
	}
	return find(n.messages, t), nil
}

// treeWidths returns the capacities of the file's version 1 B-tree nodes.
func (g *Graph) treeWidths() (format.BTreeK, error) {
	m, err := g.extensionMessage(format.MsgBTreeK)
	if m == nil {
		return g.store.Superblock().K, err
	}
	return format.DecodeBTreeK(m.data, g.sizes)
}

// CheckWritable refuses a file that cannot be edited safely. Every rank calls it before any edit.
//
// If libhdf5 keeps free-space managers in the file, or allocates by pages, the next Commit switches
// that off before it publishes anything: libhdf5 would hand out space that has been used since.
func CheckWritable(g *Graph) error {
	g.beginEdit()
	defer g.endEdit()
	if err := g.checkSizes(); err != nil {
		return err
	}
	n, err := g.extensionNode()
	if n == nil {
		return err
	}
	for _, m := range n.messages {
		switch {
		case m.is(format.MsgCacheImage):
			return needsRepack("it holds an image of libhdf5's metadata cache")
		case m.is(format.MsgSharedTable):
			return needsRepack("it keeps a table of shared messages")
		case m.is(format.MsgDriverInfo):
			return needsRepack("it belongs to a set of files")
		case m.unknown() && m.flags&flagNeededToWrite != 0:
			return needsRepack("its superblock extension has a message of unknown type %d", m.kind)
		}
	}
	var space format.FileSpaceInfo
	decodeInto(&space, n, format.MsgFileSpaceInfo, format.DecodeFileSpaceInfo, &err)
	if err != nil || !space.Persist && space.Strategy != format.Paged {
		return n.wrap(err)
	}
	if err := n.allow(partOthers); err != nil {
		return err
	}
	space.Persist, space.Strategy, space.EOA = false, format.ManagersAndAggregators, format.Undefined
	n.change()
	n.set(format.MsgFileSpaceInfo, find(n.messages, format.MsgFileSpaceInfo).flags, space.Append(nil))
	g.extension = n
	return nil
}

func (g *Graph) checkSizes() error {
	if g.sizes != format.Native {
		return needsRepack("its addresses have %d bytes and its lengths %d, not 8", g.sizes.Offset, g.sizes.Length)
	}
	return nil
}
