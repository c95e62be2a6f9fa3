package cli

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// treeEntry is one name in a file.
type treeEntry struct {
	path   string
	link   h5.Link
	object h5.Object // of a hard link, if it could be opened
	sameAs string    // the path by which the object was first met, if another
	err    error     // from opening the object, or listing it

	depth  int
	last   bool // of its group
	widest int  // the longest name of its group, in characters
}

// walkTree yields top and then every link to maxDepth below it, or without end if that is negative:
// depth first, in order of name, entering each group once.
func walkTree(top h5.Object, maxDepth int) iter.Seq[treeEntry] {
	return func(yield func(treeEntry) bool) {
		seen := map[int]string{}
		var visit func(e treeEntry) bool
		visit = func(e treeEntry) bool {
			g, enter := e.object.(*h5.Group)
			if enter = enter && e.depth != maxDepth; e.object != nil {
				addr := e.object.Ref().Addr
				if e.sameAs = seen[addr]; e.sameAs == "" && (enter || g == nil) {
					seen[addr] = e.path
				}
			}
			var links []h5.Link
			if enter && e.sameAs == "" {
				links, e.err = gather(g.Links(h5.ByName))
			}
			widest := 0
			for _, link := range links {
				widest = max(widest, utf8.RuneCountInString(link.Name))
			}
			more := yield(e)
			for i := 0; more && i < len(links); i++ {
				link := links[i]
				child := treeEntry{path: childPath(e.path, link.Name), link: link, depth: e.depth + 1, last: i == len(links)-1, widest: widest}
				if link.Kind == h5.HardLink {
					child.object, child.err = g.OpenObject(link.Name)
				}
				more = visit(child)
			}
			return more
		}
		visit(treeEntry{path: top.Path(), object: top})
	}
}

// gather collects what seq yields, up to its first error.
func gather[T any](seq iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range seq {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func childPath(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// kindOf names what a link is or leads to, as the JSON outputs do. It is "" for an unreadable object.
func kindOf(link h5.Link, o h5.Object) string {
	switch o.(type) {
	case *h5.Group:
		return "group"
	case *h5.Dataset:
		return "dataset"
	case *h5.Datatype:
		return "datatype"
	}
	return [...]string{h5.HardLink: "", h5.SoftLink: "soft", h5.ExternalLink: "external", h5.OtherLink: "other"}[link.Kind]
}

// linkText says where a link leads that is not a hard link.
func linkText(link h5.Link) string {
	switch link.Kind {
	case h5.SoftLink:
		return "-> " + escape(link.Target)
	case h5.ExternalLink:
		return "-> " + escape(link.File+":"+link.Target)
	}
	return fmt.Sprintf("link of class %d to %q", link.Class, link.Data)
}

// shapeText writes a shape as in "[10, 20]", "scalar" or "null".
func shapeText(shape []int) string {
	switch {
	case shape == nil:
		return "null"
	case len(shape) == 0:
		return "scalar"
	}
	return string(appendIndex(nil, shape))
}

// appendIndex writes sizes or coordinates as in "[10, 20]".
func appendIndex(b []byte, index []int) []byte {
	b = append(b, '[')
	for i, n := range index {
		if i > 0 {
			b = append(b, ", "...)
		}
		if n == h5.Unlimited {
			b = append(b, "unlimited"...)
		} else {
			b = strconv.AppendInt(b, int64(n), 10)
		}
	}
	return append(b, ']')
}

func typeText(t dtype.Type) string { return escape(t.String()) }
