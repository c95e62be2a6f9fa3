package format

// The library takes these messages one way only. The other way lets tests hold them against libhdf5's bytes.

// Append encodes the message.
func (k BTreeK) Append(b []byte) []byte {
	return appendUints(append(b, 0), []int{k.ChunkInternal, k.GroupInternal, k.GroupLeaf}, 2)
}

// Append encodes the message.
func (t SharedTable) Append(b []byte) []byte {
	return append(AppendAddr(append(b, 0), t.Addr), byte(t.Indexes))
}

// DecodeGroupInfo reads a group info message.
func DecodeGroupInfo(b []byte, s Sizes) (GroupInfo, error) {
	c := NewCursor(b, s)
	c.version(0, 0)
	flags := c.flags(groupHasLimits | groupHasEstimates)
	g := GroupInfo{HasLimits: flags&groupHasLimits != 0, HasEstimates: flags&groupHasEstimates != 0}
	if g.HasLimits {
		g.MaxCompact, g.MinDense = c.U16(), c.U16()
	}
	if g.HasEstimates {
		g.Entries, g.NameLength = c.U16(), c.U16()
	}
	return g, c.errorIn("group info message")
}
