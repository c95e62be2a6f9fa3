package btree

import "slices"

func (t *Tree) balanceRoot() error {
	switch root := t.root; {
	case root.count > t.levels[t.depth].most:
		if err := t.editable(t.depth + 1); err != nil {
			return err
		}
		above := t.newNode(t.depth + 1)
		above.children = []child{root}
		t.split(above, 0, t.depth)
		t.root = child{count: 1, total: root.total, edited: above}
		t.depth++
	case root.count == 0 && t.depth > 0:
		t.root = root.edited.children[0]
		t.depth--
	case root.count == 0:
		t.root = noChild
	}
	return nil
}

// balance brings the count of parent's child i, an edited node of the given depth, within bounds.
func (t *Tree) balance(parent *node, i, depth int) error {
	l, count := t.levels[depth], parent.children[i].count
	switch {
	case count > l.most:
		// Topping up the left neighbour before splitting leaves full nodes behind ascending keys.
		if i > 0 {
			left := &parent.children[i-1]
			room := l.most - left.count
			if room >= max(count-l.most, l.most/4) {
				if _, err := t.own(left, depth); err != nil {
					return err
				}
				t.moveLeft(parent, i-1, min(room, count-l.least))
				return nil
			}
		}
		t.split(parent, i, depth)
	case count < l.least:
		return t.refill(parent, max(i-1, 0), depth)
	}
	return nil
}

// split halves child i of parent.
func (t *Tree) split(parent *node, i, depth int) {
	size := t.params.RecordSize
	left, right := parent.children[i].edited, t.newNode(depth)
	middle := t.count(left) / 2
	right.records = append(right.records, left.records[(middle+1)*size:]...)
	parent.records = slices.Insert(parent.records, i*size, t.record(left, middle)...)
	left.records = left.records[:middle*size]
	if depth > 0 {
		right.children = append(make([]child, 0, t.levels[depth].room+2), left.children[middle+1:]...)
		left.children = slices.Delete(left.children, middle+1, len(left.children))
	}
	parent.children = slices.Insert(parent.children, i+1, child{edited: right})
	t.recount(&parent.children[i])
	t.recount(&parent.children[i+1])
}

// moveLeft moves n records from child i+1 of parent, by way of their separator, to child i.
func (t *Tree) moveLeft(parent *node, i, n int) {
	size := t.params.RecordSize
	left, right := parent.children[i].edited, parent.children[i+1].edited
	left.records = append(append(left.records, t.record(parent, i)...), right.records[:(n-1)*size]...)
	copy(t.record(parent, i), t.record(right, n-1))
	right.records = right.records[:copy(right.records, right.records[n*size:])]
	if right.children != nil {
		left.children = append(left.children, right.children[:n]...)
		right.children = slices.Delete(right.children, 0, n)
	}
	t.recount(&parent.children[i])
	t.recount(&parent.children[i+1])
}

// refill joins children i and i+1 of parent, and splits them evenly if one node cannot hold them.
func (t *Tree) refill(parent *node, i, depth int) error {
	left, err := t.own(&parent.children[i], depth)
	if err != nil {
		return err
	}
	right, err := t.own(&parent.children[i+1], depth)
	if err != nil {
		return err
	}
	size := t.params.RecordSize
	left.records = append(append(left.records, t.record(parent, i)...), right.records...)
	left.children = append(left.children, right.children...)
	parent.records = slices.Delete(parent.records, i*size, (i+1)*size)
	parent.children = slices.Delete(parent.children, i+1, i+2)
	t.recount(&parent.children[i])
	if t.count(left) > t.levels[depth].most {
		t.split(parent, i, depth)
	}
	return nil
}
