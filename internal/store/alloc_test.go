package store

import "testing"

func TestExportsOfferTheLargestExtentsAndLeaveTheRestAlone(t *testing.T) {
	const count = 20 * sharedExtent
	var a allocator
	for i := range count {
		a.parked = append(a.parked, extent{(i + 1) * 2 * count, AnchorSize + i + 1})
	}
	a.export()
	smallest := &a.spare[len(a.spare)-1]
	if a.export(); smallest != &a.spare[len(a.spare)-1] {
		t.Error("an export with nothing to do rebuilt the spare extents")
	}
	for largest := count; largest > 0; largest -= sharedExtent {
		a.export()
		offered := coalesce(a.takeFree()) // as if the ranks had used them all
		if len(offered) != sharedExtent || offered[0].size != AnchorSize+largest {
			t.Fatalf("%d extents are offered, not %d from the size %d down", len(offered), sharedExtent, AnchorSize+largest)
		}
	}
}
