package object

import (
	"bytes"
	_ "embed"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/vfs"
)

//go:embed testdata/peer.py
var peerScript string

var check = verdict.Try

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func open(t testing.TB, opts store.Options) *Graph {
	t.Helper()
	opts.Root, opts.NoSync = EmptyRoot(), true
	if opts.FS == nil {
		opts.FS = vfs.OS()
	}
	g := NewGraph(must(store.Open(opts)))
	if opts.Mode != store.ReadOnly {
		check(CheckWritable(g))
	}
	return g
}

func inMemory(t testing.TB) *Graph {
	return open(t, store.Options{FS: vfs.Memory(), Path: "f", Mode: store.Create})
}

func flush(g *Graph) {
	check(g.Commit())
	check(g.store.Commit(false))
	g.store.Committed()
	g.Reset()
}

func finish(g *Graph) {
	check(g.Commit())
	check(g.store.Commit(true))
	check(g.store.Close())
}

func bytesAttr(name string, size int, value byte) format.Attribute {
	return format.Attribute{Name: name, Type: dtype.Uint8, Space: format.Dataspace{Dims: []int{size}}, Data: bytes.Repeat([]byte{value}, size)}
}

func bytesDataset(size int) *Dataset {
	return &Dataset{
		Type: dtype.Uint8, Space: format.Dataspace{Dims: []int{size}}, Fill: format.FillValue{AllocTime: format.AllocLate},
		Layout: format.Layout{Class: format.Contiguous, Addr: format.Undefined, Size: size},
	}
}

func link(group *Node, name string, target *Node) *Node {
	check(group.AddLink(format.Link{Name: name, Addr: target.Addr()}))
	return target
}

// walk calls fn once with each object that can be reached, and returns how many links lead to each.
func walk(g *Graph, fn func(*Node) error) (map[int]int, error) {
	links := map[int]int{g.rootAddr(): 1}
	for queue := []int{g.rootAddr()}; len(queue) > 0; queue = queue[1:] {
		n, err := g.Node(queue[0])
		if err == nil {
			err = fn(n)
		}
		var all []format.Link
		if err == nil && n.Kind() == KindGroup {
			all, err = n.Links(ByCreation)
		}
		if err != nil {
			return nil, err
		}
		for _, l := range all {
			if l.Kind == format.Hard {
				if links[l.Addr]++; links[l.Addr] == 1 {
					queue = append(queue, l.Addr)
				}
			}
		}
	}
	return links, nil
}

func readEverything(n *Node) (err error) {
	if _, err = n.Attrs(ByCreation); err == nil && n.Kind() == KindDataset {
		_, err = n.Dataset()
	}
	return err
}
