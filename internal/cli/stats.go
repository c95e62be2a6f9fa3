package cli

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/space"
)

const statsRow = "%12s  %14s  %14s  %14s  %8s  %s\n"

func statsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "stats FILE [PATH]",
		Short: "Print each dataset's count, minimum, maximum, mean and NaNs",
		Long: `Print each dataset's count, minimum, maximum, mean and NaNs, using all cores.

NaNs are counted, and left out of the rest. Unwritten elements count as the fill
value. Each member of a compound has a line; what is not a real number has only a count.`,
		Example: `  h5 stats run.h5
  h5 stats run.h5 /fields/E --json`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeFileAndPath,
		Annotations:       onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withObject(cmd, args, func(c *console, top h5.Object) error {
				s := surveyor{c, orderedTasks{ctx: c.ctx}, asJSON}
				return s.tasks.wait(s.tree(top))
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each line, with every digit")
	return cmd
}

type surveyor struct {
	*console
	tasks  orderedTasks
	asJSON bool
}

func (s *surveyor) tree(top h5.Object) (err error) {
	if s.showScan("stats", top); !s.asJSON {
		printf(s, statsRow, "count", "min", "max", "mean", "NaNs", "path")
	}
	for e := range walkTree(top, -1) {
		if d, ok := e.object.(*h5.Dataset); ok && e.sameAs == "" {
			err = s.dataset(d)
		} else if e.err != nil {
			err = s.tasks.then(func() error { return s.fail(e.err) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dataset starts the tasks that summarise d and print its lines.
func (s *surveyor) dataset(d *h5.Dataset) error {
	const widestArray = 16
	columns := columnsOf(d.Type(), widestArray)
	totals := make([]tally, len(columns))
	each := memoryPerElement(d.Type())
	held, failed := holdingsOf(d)
	// add counts the selected elements, each of which stands for weight of the dataset's.
	add := func(sel space.Selection, weight *big.Int) error {
		return s.tasks.start(sel.Len()*each, func() func() error {
			values, err := readElements(d, sel)
			defer recycle(values)
			parts := make([]tally, len(columns))
			for i := 0; i < len(parts) && err == nil; i++ {
				parts[i] = tallyColumn(values, &columns[i])
			}
			return func() error {
				for i := range parts {
					totals[i].merge(&parts[i], weight)
				}
				s.bar.add(sel.Len() * d.Type().Size())
				failed = cmp.Or(failed, err)
				return nil
			}
		})
	}

	count, numeric := bigVolume(held.shape, 1), false
	for _, c := range columns {
		numeric = numeric || isRealNumber(c.t)
	}
	if numeric {
		for start, size := range held.boxes(each) {
			if failed != nil {
				break
			}
			if err := add(space.Box(start, size), big.NewInt(1)); err != nil {
				return err
			}
		}
		if held.sparse {
			if err := add(oneElement(held.unwritten()), new(big.Int).Sub(count, big.NewInt(int64(held.elements)))); err != nil {
				return err
			}
		}
	} else {
		s.bar.add(held.elements * d.Type().Size())
	}
	return s.tasks.then(func() error {
		for i := 0; i < len(columns) && failed == nil; i++ {
			failed = s.print(d.Path(), &columns[i], count, &totals[i])
		}
		return s.fail(failed)
	})
}

func (s *surveyor) print(path string, c *tableColumn, count *big.Int, t *tally) error {
	if s.asJSON {
		r := struct {
			Path   string   `json:"path"`
			Member string   `json:"member,omitempty"`
			Count  *big.Int `json:"count"`
			Min    any      `json:"min"`
			Max    any      `json:"max"`
			Mean   any      `json:"mean"`
			NaNs   *big.Int `json:"nans"`
		}{Path: path, Member: c.name, Count: count, NaNs: &t.nans}
		if t.min != nil {
			r.Min, r.Max, r.Mean = t.jsonValue(t.min), t.jsonValue(t.max), finiteOrName(t.mean)
		}
		return json.NewEncoder(s).Encode(r)
	}
	low, high, mean, nans := "-", "-", "-", "-"
	if t.min != nil {
		low, high, mean = t.text(t.min), t.text(t.max), strconv.FormatFloat(t.mean, 'g', statsDigits, 64)
	}
	if isRealNumber(c.t) {
		nans = t.nans.String()
	}
	if c.name != "" && !strings.HasPrefix(c.name, "[") {
		path += "."
	}
	printf(s, statsRow, count, low, high, mean, nans, escape(path+c.name))
	return nil
}

// statsDigits is how many digits of a float the table shows.
const statsDigits = 7

// text writes the tally's minimum or maximum for people.
func (t *tally) text(n *big.Float) string {
	if t.integers {
		return n.Text('f', 0)
	}
	f, _ := n.Float64()
	return strconv.FormatFloat(f, 'g', statsDigits, 64)
}

// jsonValue is the tally's minimum or maximum, exactly.
func (t *tally) jsonValue(n *big.Float) any {
	if t.integers {
		return json.Number(t.text(n))
	}
	f, _ := n.Float64()
	return finiteOrName(f)
}

// finiteOrName spells the floats that JSON lacks as strings.
func finiteOrName(f float64) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return f
}
