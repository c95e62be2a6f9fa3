package object

import (
	"fmt"
	"testing"

	"github.com/h5/h5/internal/format"
)

func TestNamesWithOneHashAreToldApart(t *testing.T) {
	var names []string
	for i, byHash := 0, map[uint32]string{}; len(names) < 16; i++ {
		name := fmt.Sprint("n", i)
		if other, ok := byHash[hashName(name)]; ok {
			names = append(names, other, name)
		}
		byHash[hashName(name)] = name
	}
	g := inMemory(t)
	root := must(g.Root())
	for i, name := range names {
		check(root.SetAttr(bytesAttr(name, 1, byte(i))))
		check(root.AddLink(format.Link{Name: name, Kind: format.Soft, Target: name}))
	}
	flush(g)
	for i, name := range names {
		if v := must(root.AttrValue(name)); v.Data[0] != byte(i) {
			t.Errorf("attribute %s has the value of %s", name, names[v.Data[0]])
		}
		if l, _, err := root.Lookup(name); l.Target != name {
			t.Errorf("link %s leads to %s, %v", name, l.Target, err)
		}
	}
}
