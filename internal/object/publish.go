package object

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// publish queues the flips that take a published object to its edited state.
func (c *commit) publish(n *Node) error {
	peak, count := n.disk.count+n.peak, n.count
	if count <= 0 || count < peak && n.allow(partCount) != nil {
		count = peak // too high only leaks
	}
	if !n.edited && peak == count && n.peak == 0 {
		return nil
	}
	p := publisher{commit: c, n: n, spot: n.spot(), old: n.disk.old, count: n.disk.count, flags: n.disk.flags, messages: n.disk.messages}
	if p.old && p.spot.split > 0 && (n.edited || n.tail > 0) {
		p.overcount()
	}
	if n.tail > 0 {
		p.unpin()
	}
	if n.peak > 0 {
		p.recount(store.Prepare, peak)
	}
	if n.edited {
		p.edit(peak)
	}
	if count < peak {
		p.recount(store.Release, count)
	}
	if p.replaced {
		c.freed = append(c.freed, n.disk.blocks[min(p.spot.relayed, 1):]...)
		if p.spot.split == 0 {
			c.freed = append(c.freed, extent{n.addr + p.spot.size, len(n.disk.first) - p.spot.size})
		}
	}
	return p.err
}

// publisher takes one published header through its states. It keeps its first error.
type publisher struct {
	*commit
	n        *Node
	spot     spot
	err      error
	replaced bool

	// The state after the flips so far.
	old      bool
	count    int // kept only if it straddles sectors
	flags    uint8
	messages []message
	block    extent
}

func (p *publisher) flip(step store.Step, offset int, b []byte) {
	p.err = cmp.Or(p.err, p.store.Flip(step, p.n.addr+offset, b))
}

func (p *publisher) recount(step store.Step, count int) {
	if !p.old {
		p.replace(step, count)
		return
	}
	field, cut := format.AppendUint(nil, count, 4), p.n.room()-oldCountOffset
	if cut <= 0 || cut >= len(field) {
		p.flip(step, oldCountOffset, field)
		return
	}
	// The high bytes lie in the next sector. They rise first and fall last, so the count is never too low.
	p.flip(step, oldCountOffset, field[:cut])
	high := store.Note
	if step == store.Prepare {
		high = store.Clear
	}
	if count>>(8*cut) != p.count>>(8*cut) {
		p.flip(high, oldCountOffset+cut, field[cut:])
	}
	p.count = count
}

func (p *publisher) edit(count int) {
	n, step := p.n, store.Publish
	if n == p.g.extension {
		step = store.Prepare
	}
	messages, flags, err := p.contents(n, p.spot)
	p.list, p.flags = messages, flags
	if err == nil && n.links != nil && n.links.changed {
		p.forgetRootCache()
		if p.moves && p.carries(n, -1) {
			if step = store.Retire; p.carries(n, 1) {
				err = p.bridge(slices.Clone(messages), count)
			}
		}
		if err == nil {
			messages, err = p.appendLinks(messages, n, n.links, p.spot)
		}
	}
	if p.messages, p.err = messages, cmp.Or(p.err, err); p.err == nil {
		p.replace(step, count)
	}
}

// replace queues the flip to p.messages.
func (p *publisher) replace(step store.Step, count int) {
	h, messages := p.n.disk, p.messages
	if p.old = p.old && p.spot.split > 0; !p.old {
		messages = withCount(slices.Clone(messages), count)
	}
	if p.spot.split > 0 {
		flip := p.secondSector
		if p.spot.relayed > 0 {
			flip = p.relay
		}
		if total := flip(step, messages); p.old {
			p.setTotal(total)
		}
	} else {
		flags, extras := p.flags&(headerTracksOrder|headerIndexesOrder), []byte(nil)
		if size := extrasSize(h.flags); p.spot.size >= leastTrackingAnchor+size {
			flags |= h.flags & (headerHasTimes | headerHasLimits)
			extras = h.first[prefixSize-1:][:size]
		}
		p.flip(step, 0, p.anchor(p.spot.size, flags, extras, messages))
	}
	if p.block.size > 0 {
		p.store.FreeAfterCommit(p.block.addr, p.block.size)
	}
	p.block, p.replaced = p.written, true
}

// overcount readies the number of messages in a version 1 prefix for the flips of a split header.
// libhdf5 asks only that it is no less than the first chunk holds, so it rises first and falls last.
func (p *publisher) overcount() {
	const most = 4 // two that are pinned, a continuation and a null
	if binary.LittleEndian.Uint16(p.n.disk.first[oldTotalOffset:]) < most {
		p.store.Write(p.n.addr+oldTotalOffset, []byte{most})
	}
}

// setTotal gives a version 1 prefix the true number of messages, once all other flips are done.
func (p *publisher) setTotal(total int) {
	field, cut := format.AppendUint(nil, total, 2), p.n.room()-oldTotalOffset
	if cut != 1 {
		p.flip(store.Note, oldTotalOffset, field)
		return
	}
	p.flip(store.Note, oldTotalOffset+cut, field[cut:])
	p.flip(store.Note, oldTotalOffset, field[:cut])
}

// secondSector queues the flip of a split header to messages, and returns how many it then has.
func (p *publisher) secondSector(step store.Step, messages []message) (count int) {
	image, count := p.split(p.n.disk, p.spot, messages)
	from := p.spot.split
	if p.old { // the prefix holds the link count, which has flips of its own
		from = max(from, oldPrefixSize)
	}
	p.flip(step, from, image[from:])
	return count
}

// forgetRootCache clears the copy of the root's symbol table addresses in an old superblock (III.C).
func (p *publisher) forgetRootCache() {
	const cacheSize = 24 // the type, a reserved field and the scratch-pad end the superblock
	super := p.store.Superblock()
	if _, ok := p.n.links.base.(*symbols); ok && super.Version < 2 && super.Root == p.n.addr {
		p.err = cmp.Or(p.err, p.store.Flip(store.Prepare, len(super.Append(nil))-cacheSize, make([]byte, cacheSize)))
	}
}
