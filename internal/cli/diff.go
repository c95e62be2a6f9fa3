package cli

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

type differ struct {
	*console
	tolerance
	limit   int // of differing elements shown for each dataset or attribute
	quiet   bool
	exclude []string

	names   [2]string
	texts   [2]*texts
	tasks   orderedTasks
	met     map[[2]int]bool // pairs of objects, by address
	objects int
	found   int
}

func diffCommand() *cobra.Command {
	d := differ{met: map[[2]int]bool{}}
	cmd := &cobra.Command{
		Use:   "diff A B [PATH [PATH_IN_B]]",
		Short: "Compare structure, types, shapes, attributes and values",
		Long: `Compare the structure, types, shapes, attributes and values of two files, or of two objects.

Numbers a and b are equal if |a-b| <= atol + rtol*max(|a|,|b|). NaN equals NaN.
Layouts and filters are not compared. Anything that cannot be compared is a difference.
The exit status is 0, with no output, if there is none, and otherwise 1.`,
		Example: `  h5 diff old.h5 new.h5
  h5 diff old.h5 new.h5 /fields --rtol 1e-9 --exclude '/fields@date'
  h5 diff run.h5 run.h5 /step1 /step2`,
		Args: cobra.RangeArgs(2, 4),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(d.absolute >= 0 && d.relative >= 0) || d.limit < -1 {
				return usagef("--atol and --rtol must be zero or more, and --limit -1 or more")
			}
			for _, pattern := range d.exclude {
				if _, err := path.Match(pattern, ""); err != nil {
					return usagef("--exclude %q: %w", pattern, err)
				}
			}
			paths := append([]string{"/"}, args[2:]...)
			return withObject(cmd, []string{args[0], paths[min(1, len(paths)-1)]}, func(c *console, a h5.Object) error {
				return withObject(cmd, []string{args[1], paths[len(paths)-1]}, func(_ *console, b h5.Object) error {
					return d.run(c, a, b)
				})
			})
		},
	}
	flags := cmd.Flags()
	flags.Float64Var(&d.absolute, "atol", 0, "absolute tolerance")
	flags.Float64Var(&d.relative, "rtol", 0, "relative tolerance")
	flags.IntVarP(&d.limit, "limit", "n", 5, "show the first `N` differing elements of each dataset or attribute; -1 is all")
	flags.BoolVarP(&d.quiet, "quiet", "q", false, "print nothing, and stop at the first difference")
	flags.StringArrayVarP(&d.exclude, "exclude", "x", nil, "skip what matches `PATTERN` in A: a /path or a /path@attribute, with * and ?")
	return cmd
}

func (d *differ) run(c *console, a, b h5.Object) error {
	d.console, d.tasks = c, orderedTasks{ctx: c.ctx}
	if d.names = [2]string{a.File().Name(), b.File().Name()}; d.names[0] == d.names[1] {
		d.names = [2]string{a.Path(), b.Path()}
	}
	d.texts = [2]*texts{newTexts(a.File()), newTexts(b.File())}
	d.showScan("diff", a)
	if err := d.tasks.wait(d.object(a, b)); err != nil || d.found == 0 {
		return err
	}
	printf(d, "%s in %s compared\n", english.Plural(d.found, "difference", ""), english.Plural(d.objects, "object", ""))
	return errReported
}

// report prints a difference. Only the finish of a task calls it.
func (d *differ) report(where, what string) error {
	if d.found++; d.quiet {
		return errReported
	}
	printf(d, "%s: %s\n", bold.Sprint(escape(where)), what)
	return d.err()
}

// note reports a difference after those of the tasks so far.
func (d *differ) note(where, format string, args ...any) error {
	return d.tasks.then(func() error { return d.report(where, escape(fmt.Sprintf(format, args...))) })
}

func cannotCompare(err error) string {
	return "cannot be compared: " + escape(strings.TrimPrefix(err.Error(), "h5: "))
}

func (d *differ) excluded(where string) bool {
	return slices.ContainsFunc(d.exclude, func(pattern string) bool {
		matches, _ := path.Match("/"+strings.Trim(pattern, "/"), where)
		return matches
	})
}

func (d *differ) object(a, b h5.Object) error {
	pair := [2]int{a.Ref().Addr, b.Ref().Addr}
	if d.met[pair] {
		return nil
	}
	d.met[pair] = true
	d.objects++
	if kindA, kindB := kindOf(h5.Link{}, a), kindOf(h5.Link{}, b); kindA != kindB {
		return d.note(a.Path(), "%s vs %s", kindA, kindB)
	}
	attrPath := func(attr h5.Attribute) string { return a.Path() + "@" + attr.Name }
	err := pairUp(d, a.Path(), a.Attrs(h5.ByName), b.Attrs(h5.ByName), attrPath, d.attribute)
	if err != nil {
		return err
	}
	switch a := a.(type) {
	case *h5.Group:
		b := b.(*h5.Group)
		linkPath := func(link h5.Link) string { return childPath(a.Path(), link.Name) }
		return pairUp(d, a.Path(), a.Links(h5.ByName), b.Links(h5.ByName), linkPath, func(where string, x, y h5.Link) error {
			return d.link(where, a, b, x, y)
		})
	case *h5.Dataset:
		b := b.(*h5.Dataset)
		if alike, err := d.form(a.Path(), a.Type(), b.Type(), a.Shape(), b.Shape()); !alike || err != nil {
			return err
		}
		return d.datasetValues(a, b)
	case *h5.Datatype:
		_, err = d.form(a.Path(), a.Type(), b.(*h5.Datatype).Type(), nil, nil)
	}
	return cmp.Or(err, d.ctx.Err())
}

// pairUp compares the items of two sorted lists that have the same path, and reports those that only one has.
func pairUp[T any](d *differ, owner string, a, b iter.Seq2[T, error], pathOf func(T) string, compare func(where string, x, y T) error) error {
	xs, errA := gather(a)
	ys, errB := gather(b)
	if err := cmp.Or(errA, errB); err != nil {
		return d.note(owner, "%s", cannotCompare(err))
	}
	for len(xs) > 0 || len(ys) > 0 {
		var where string
		var x, y []T
		if len(xs) > 0 {
			where, x = pathOf(xs[0]), xs[:1]
		}
		if len(ys) > 0 {
			if other := pathOf(ys[0]); x == nil || other < where {
				where, x, y = other, nil, ys[:1]
			} else if other == where {
				y = ys[:1]
			}
		}
		xs, ys = xs[len(x):], ys[len(y):]
		var err error
		switch {
		case d.excluded(where):
		case x == nil || y == nil:
			err = d.note(where, "only in %s", d.names[len(y)])
		default:
			err = compare(where, x[0], y[0])
		}
		if err = cmp.Or(err, d.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (d *differ) link(where string, a, b *h5.Group, x, y h5.Link) error {
	switch {
	case x.Kind == h5.HardLink && y.Kind == h5.HardLink:
		objectA, errA := a.OpenObject(x.Name)
		objectB, errB := b.OpenObject(y.Name)
		if err := cmp.Or(errA, errB); err != nil {
			return d.note(where, "%s", cannotCompare(err))
		}
		return d.object(objectA, objectB)
	case x == y:
		return nil
	}
	text := func(link h5.Link) string {
		if link.Kind == h5.HardLink {
			return "object"
		}
		return linkText(link)
	}
	return d.note(where, "%s vs %s", text(x), text(y))
}

// form compares types and shapes, and reports whether the values can be paired off.
func (d *differ) form(where string, a, b dtype.Type, shapeA, shapeB []int) (alike bool, err error) {
	if alike = dtype.Equal(a, b); !alike {
		what := fmt.Sprintf("type %v vs %v", a, b)
		if a.String() == b.String() {
			what = fmt.Sprintf("type %v differs in offsets, padding or character set", a)
		}
		if alike, err = d.equalityOf(a, b) != nil, d.note(where, "%s", what); err != nil {
			return false, err
		}
	}
	if !slices.Equal(shapeA, shapeB) || (shapeA == nil) != (shapeB == nil) {
		return false, d.note(where, "shape %s vs %s", shapeText(shapeA), shapeText(shapeB))
	}
	return alike, nil
}
