package verify

import (
	"cmp"
	"math"
	"slices"

	"github.com/h5/h5/internal/errs"
)

// allocation is a range of the file that a structure claims.
type allocation struct {
	addr, end int
	what      string
	owner     *subject
}

// Allocated notes a range that the object claims. Neighbours of one kind count as one.
func (o *subject) Allocated(what string, addr, size int) {
	if size <= 0 {
		return
	}
	c, end := o.c, addr+min(size, math.MaxInt-max(addr, 0))
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.allocations); n > 0 {
		if last := &c.allocations[n-1]; last.end == addr && last.owner == o && last.what == what {
			last.end = end
			return
		}
	}
	c.allocations = append(c.allocations, allocation{addr, end, what, o})
}

// checkAllocations finds ranges that are claimed twice, or that libhdf5 would not follow a pointer to.
func (c *checker) checkAllocations() {
	super := c.store.Superblock()
	end := super.EOF - super.Base
	if c.store.Writable() || super.Flags != 0 && super.Version >= 3 { // a writer has yet to record it
		end = math.MaxInt
	}
	slices.SortStableFunc(c.allocations, func(a, b allocation) int { return cmp.Compare(a.addr, b.addr) })
	var furthest allocation
	for _, a := range c.allocations {
		if a.addr < furthest.end {
			if c.shared != nil {
				c.shared(a.addr, min(a.end, furthest.end))
			}
			a.owner.Fault(errs.Corrupt("%s at %#x overlaps %s of %s at %#x", a.what, a.addr,
				furthest.what, cmp.Or(furthest.owner.path(), "the file"), furthest.addr))
		}
		if a.end > end {
			a.owner.Fault(errs.Corrupt("%s at %#x reaches past the end-of-file address %#x", a.what, a.addr, end))
		}
		if a.end > furthest.end {
			furthest = a
		}
	}
}
