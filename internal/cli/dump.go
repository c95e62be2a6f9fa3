package cli

import (
	"bufio"
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/h5/h5"
)

// screenRows is how many rows of a dataset, or elements of an attribute, a terminal shows unless asked for more.
const screenRows = 20

type dumper struct {
	*console
	texts    *texts
	slice    string
	limit    int // of elements from each dataset
	width    int // of the screen that tables are cut to fit, or 0
	interval time.Duration
}

func dumpCommand() *cobra.Command {
	var d dumper
	var asJSON, follow bool
	cmd := &cobra.Command{
		Use:   "dump FILE [PATH]",
		Short: "Print attributes and values as tables, or as JSON",
		Long: `Print the attributes and values of an object and of all below it.

On a terminal each dataset is cut to fit, with a notice, unless --limit is given.`,
		Example: `  h5 dump run.h5 /particles
  h5 dump run.h5 /fields/E --slice '0, 10:20, ::2'
  h5 dump run.h5 /residual --slice=-5: --follow
  h5 dump --json --limit 100 run.h5`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeFileAndPath,
		Annotations:       onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case d.limit < -1 || d.interval <= 0:
				return usagef("--limit must be -1 or more, and --interval above zero")
			case asJSON && len(args) > 1:
				return usagef("--json prints the whole file, and takes no PATH")
			case asJSON:
				return withFile(cmd, args[0], func(f *h5.File) error {
					w := bufio.NewWriter(cmd.OutOrStdout())
					err := dumpJSON(cmd.Context(), w, f, d.limit)
					return cmp.Or(w.Flush(), err)
				})
			case d.limit < 0:
				d.limit = math.MaxInt
			}
			return withObject(cmd, args, func(c *console, top h5.Object) error {
				d.console, d.texts = c, newTexts(top.File())
				dataset, ok := top.(*h5.Dataset)
				switch {
				case !ok && (follow || d.slice != ""):
					return usagef("--slice and --follow need the PATH of a dataset, and %s is not one", top.Path())
				case follow:
					return d.follow(dataset)
				case c.terminal && !cmd.Flags().Changed("limit"):
					width, _, _ := term.GetSize(descriptorOf(c.stdout))
					d.width = cmp.Or(max(width, 0), 80)
				}
				return d.tree(top)
			})
		},
	}
	addSliceFlag(cmd, &d.slice)
	flags := cmd.Flags()
	flags.IntVarP(&d.limit, "limit", "n", -1, "print the first `N` elements of each dataset; -1 is all")
	flags.BoolVar(&asJSON, "json", false, "print the whole file as JSON Lines")
	flags.BoolVar(&follow, "follow", false, "go on printing the rows that a live writer adds, until Ctrl-C or --limit")
	flags.DurationVar(&d.interval, "interval", 250*time.Millisecond, "how often --follow looks")
	cmd.MarkFlagsMutuallyExclusive("json", "slice")
	cmd.MarkFlagsMutuallyExclusive("json", "follow")
	return cmd
}

func (d *dumper) tree(top h5.Object) error {
	for e := range walkTree(top, -1) {
		var s slab
		var err error
		if dataset, ok := e.object.(*h5.Dataset); ok && e.sameAs == "" {
			if s, err = parseSlab(dataset, d.slice); err != nil {
				return err
			}
		}
		if err = d.heading(e); s.dataset != nil {
			err = errors.Join(err, d.values(s))
		}
		if err := d.fail(err); err != nil {
			return err
		}
	}
	return nil
}

// heading prints what an entry is, and its attributes.
func (d *dumper) heading(e treeEntry) error {
	if e.depth > 0 {
		printf(d, "\n")
	}
	about, err := describeEntry(e)
	printf(d, "%s  %s\n", bold.Sprint(escape(e.path)), cmp.Or(about, "group"))
	if e.object == nil || e.sameAs != "" {
		return e.err
	}
	limit := -1
	if d.width > 0 {
		limit = screenRows
	}
	return errors.Join(e.err, err, d.texts.printAttrs(d, e.object, "  ", limit))
}

// values prints a slab as a table, and says so if that is not all of it.
func (d *dumper) values(s slab) error {
	if s.len() == 0 {
		return nil
	}
	t, err := newValueTable(d.texts, s, d.limit)
	if err != nil {
		return err
	}
	limit := d.limit
	if d.width > 0 {
		limit = t.cutToFit(d.width, screenRows)
	}
	if !d.terminal {
		d.bar = newProgress(d.stderr, s.dataset.Path(), s.bytes(limit))
		defer d.bar.clear()
	}
	if limit > 0 {
		t.printHeader(d)
	}
	shown, err := t.print(d.console, limit)
	if err == nil && shown < s.len() {
		printf(d, "  %s\n", faint.Sprintf("... %d of %v elements; --slice picks others, --limit -1 prints all", shown, bigVolume(s.count, 1)))
	}
	return err
}

// follow prints the rows that a dataset has, and then those that it gains.
func (d *dumper) follow(dataset *h5.Dataset) error {
	s, err := parseSlab(dataset, d.slice)
	if err != nil {
		return err
	}
	if len(s.kept) == 0 || s.kept[0] != 0 || s.step[0] < 0 {
		return usagef("--follow needs a first axis to move forward along")
	}
	if err := d.fail(d.heading(treeEntry{path: dataset.Path(), object: dataset})); err != nil {
		return err
	}
	var t *valueTable
	for next := 0; ; {
		step := s.step[0]
		end := s.start[0] + (s.count[0]-1)*step + 1
		if t != nil && s.count[0] > 0 {
			if s.start[0] < next {
				s.start[0] += (next - s.start[0] + step - 1) / step * step
			} else if step == 1 {
				s.start[0] = next // A slice that counts from the end skips no rows.
			}
			s.count[0] = max(end-s.start[0]+step-1, 0) / step
		}
		if s.len() > 0 {
			if t == nil || !slices.Equal(s.count[1:], t.slab.count[1:]) {
				if t, err = newValueTable(d.texts, s, d.limit); err != nil {
					return err
				}
				t.printHeader(d)
			}
			t.slab, next = s, end
			shown, err := t.print(d.console, d.limit)
			if d.limit -= shown; err != nil || d.limit == 0 {
				return err
			}
		}
		if err := d.Flush(); err != nil {
			return err
		}
		select {
		case <-d.ctx.Done():
			return nil
		case <-time.After(d.interval):
		}
		rows := s.shape[0]
		if err := dataset.File().Refresh(); err != nil {
			return err
		}
		if dataset, err = dataset.File().OpenDataset(dataset.Path()); err != nil {
			return err
		}
		if s, err = parseSlab(dataset, d.slice); err != nil {
			return err
		}
		if len(s.shape) == 0 || s.shape[0] < rows {
			return aboutObject("follow", dataset, errors.New("the dataset shrank"))
		}
	}
}
