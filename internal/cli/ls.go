package cli

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/h5/h5"
)

// lsAttrElements is how many elements of an attribute ls shows.
const lsAttrElements = 12

func lsCommand() *cobra.Command {
	var attrs, asJSON bool
	var depth int
	cmd := &cobra.Command{
		Use:   "ls FILE [PATH]",
		Short: "List objects as a tree, with shapes, types, layouts and sizes",
		Example: `  h5 ls run.h5
  h5 ls run.h5 /fields --attrs
  h5 ls --depth 1 https://example.org/run.h5
  h5 ls --json run.h5 | jq -r 'select(.kind == "dataset").path'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeFileAndPath,
		Annotations:       onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withObject(cmd, args, func(c *console, top h5.Object) error {
				l := lister{console: c, attrs: attrs, texts: newTexts(top.File())}
				show := l.branch
				if asJSON {
					show = l.record
				}
				for e := range walkTree(top, depth) {
					if err := c.fail(errors.Join(e.err, show(e))); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVarP(&attrs, "attrs", "a", false, "show attributes")
	cmd.Flags().IntVarP(&depth, "depth", "d", -1, "go at most `N` levels down; -1 is all")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each link")
	return cmd
}

type lister struct {
	*console
	attrs bool
	texts *texts
	stems []string // what each level above draws before a name
}

// branch prints an entry as a line of a tree.
func (l *lister) branch(e treeEntry) error {
	const longestAligned = 32
	name, lead := escape(e.path), ""
	if e.depth > 0 {
		fork, stem := "├── ", "│   "
		if e.last {
			fork, stem = "└── ", "    "
		}
		l.stems = l.stems[:e.depth-1]
		name, lead = escape(e.link.Name), strings.Join(l.stems, "")+fork
		l.stems = append(l.stems, stem)
	}
	about, err := describeEntry(e)
	if _, ok := e.object.(*h5.Group); ok {
		name = blue.Sprint(strings.TrimSuffix(name, "/") + "/")
	}
	if about == "" {
		printf(l, "%s%s\n", lead, name)
	} else {
		printf(l, "%s%-*s  %s\n", lead, min(e.widest, longestAligned), name, about)
	}
	if l.attrs && e.object != nil && e.sameAs == "" {
		err = errors.Join(err, l.texts.printAttrs(l, e.object, strings.Join(l.stems, "")+"  ", lsAttrElements))
	}
	return err
}

// describeEntry says in a line what an entry is, beyond its name. It has nothing to say of a group.
func describeEntry(e treeEntry) (string, error) {
	switch {
	case e.link.Kind != h5.HardLink:
		return cyan.Sprint(linkText(e.link)), nil
	case e.err != nil:
		return red.Sprint("unreadable"), nil
	case e.sameAs != "":
		return cyan.Sprint("same as ", escape(e.sameAs)), nil
	}
	switch o := e.object.(type) {
	case *h5.Datatype:
		return "datatype " + typeText(o.Type()), nil
	case *h5.Dataset:
		return describeDataset(o)
	}
	return "", nil
}

func describeDataset(d *h5.Dataset) (string, error) {
	what := typeText(d.Type()) + " " + shapeText(d.Shape())
	if most := d.MaxShape(); !slices.Equal(most, d.Shape()) {
		what += " max " + shapeText(most)
	}
	how := d.Layout()
	if chunk := d.Chunks(); chunk != nil {
		how += " " + shapeText(chunk)
	}
	filters := filterNames(d)
	if len(filters) > 0 {
		how += " " + escape(strings.Join(filters, "+"))
	}
	size := humanize.BigIBytes(bigVolume(d.Shape(), d.Type().Size()))
	stored, ratio, err := storage(d)
	if err == nil && d.Layout() != "virtual" && d.Layout() != "external" && (len(filters) > 0 || stored/d.Type().Size() < d.Len()) {
		size += ", " + byteSize(stored) + " stored"
		if ratio > 0 {
			size += " (" + humanize.FtoaWithDigits(ratio+0.005, 2) + "x)"
		}
	}
	return what + "  " + faint.Sprint(how) + "  " + size, err
}

func filterNames(d *h5.Dataset) (names []string) {
	for _, f := range d.Filters() {
		names = append(names, f.String())
	}
	return names
}

// storage returns the bytes that d takes and, if it has filtered chunks, the size of their elements over that.
func storage(d *h5.Dataset) (stored int, ratio float64, err error) {
	if len(d.Filters()) == 0 || d.Layout() != "chunked" {
		stored, err = d.StoredSize()
		return stored, 0, err
	}
	written, shape, size := 0.0, d.Shape(), d.Chunks()
	for chunk, err := range d.StoredChunks() {
		if err != nil {
			return 0, 0, err
		}
		stored, written = stored+chunk.Size, written+float64(elementsIn(clipBox(chunk.Offset, size, shape)))
	}
	if stored > 0 {
		ratio = written * float64(d.Type().Size()) / float64(stored)
	}
	return stored, ratio, nil
}

// record prints an entry as a line of JSON.
func (l *lister) record(e treeEntry) (err error) {
	r := map[string]any{"path": e.path, "kind": kindOf(e.link, e.object)}
	switch o := e.object.(type) {
	case *h5.Datatype:
		r["type"] = o.Type().String()
	case *h5.Dataset:
		stored, ratio, unread := storage(o)
		err = unread
		r["type"], r["shape"], r["max_shape"], r["layout"] = o.Type().String(), o.Shape(), o.MaxShape(), o.Layout()
		r["bytes"], r["stored_bytes"] = bigVolume(o.Shape(), o.Type().Size()), stored
		if o.Chunks() != nil {
			r["chunks"], r["filters"] = o.Chunks(), append([]string{}, filterNames(o)...)
		}
		if ratio > 0 {
			r["ratio"] = ratio
		}
	}
	if l.attrs && e.object != nil {
		attrs, listed := gather(e.object.Attrs(h5.ByName))
		byName := map[string]any{}
		for _, a := range attrs {
			text, read := l.texts.attrText(a, lsAttrElements)
			byName[a.Name], listed = map[string]any{"type": a.Type.String(), "shape": a.Shape, "text": text}, errors.Join(listed, read)
		}
		r["attrs"], err = byName, errors.Join(err, listed)
	}
	r["same_as"], r["target"], r["file"] = e.sameAs, e.link.Target, e.link.File
	if err := errors.Join(e.err, err); err != nil {
		r["error"] = err.Error()
	}
	for key, value := range r {
		if value == "" {
			delete(r, key)
		}
	}
	return errors.Join(err, json.NewEncoder(l).Encode(r))
}
