package object

import (
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// A header that holds only a continuation, whose address lies across the end of a sector, cannot be
// pointed elsewhere. Its first block serves as its anchor instead, and relays to the messages.

// relayed returns the number of messages in the first chunk, or 0 unless the first block can relay.
func (n *Node) relayed() (count int) {
	h, pointers := n.disk, 0
	for rest := h.body(); len(rest) >= h.overhead(); count++ {
		var m message
		m, rest, _ = h.next(rest) // parsed before
		if m.is(format.MsgContinuation) {
			pointers++
		} else if !m.is(format.MsgNil) {
			return 0
		}
	}
	if pointers != 1 {
		return 0
	}
	block := h.blocks[0]
	spare, changed := block.size-h.overhead()-continuationSize, block.size
	if h.old { // what a null message holds does not matter
		changed = min(block.size, 2*h.overhead()+continuationSize)
	} else {
		spare -= len(blockSignature) + checksumSize
	}
	if spare < 0 || spare > maxMessage || h.padding(spare) != 0 || changed > n.g.roomAt(block.addr) {
		return 0
	}
	return count
}

// relay queues the flip of the first block to messages, and returns how many the header then has.
func (p *publisher) relay(step store.Step, messages []message) (count int) {
	h := p.n.disk
	block, next := h.blocks[0], []message{p.continuation(h.framing, messages)}
	count = p.spot.relayed + 1 + len(h.roomy(messages))
	var b []byte
	if !h.old {
		b = format.AppendChecksum(h.fill(h.appendAll([]byte(blockSignature), next), block.size-checksumSize), 0)
	} else if b = h.appendAll(nil, next); len(b) < block.size {
		b, count = h.appendHead(b, &message{}, block.size-len(b)-h.overhead()), count+1
	}
	p.flip(step, block.addr-p.n.addr, b)
	return count
}
