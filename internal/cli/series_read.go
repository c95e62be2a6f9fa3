package cli

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/series"
)

func seriesReadCommand() *cobra.Command {
	var out output
	var number int
	var boxFlag string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "read SOURCE RECORD --step N",
		Short: "Print a record, or a box of it, or write it as .npy",
		Long: `Print the values of a record in a box of absolute cells, x fastest.

A mesh gives one part, exactly the box, with null for cells outside the stored domain. Particles give
a whole part for each patch or file that overlaps the box. Particles that have no domain count as a
row of cells, so that a box picks a range of them. A box that overlaps nothing gives no parts.`,
		Example: `  h5 series read run fields/E/x --step 100 --box 12,21,31+2,2,2 --json
  h5 series read beam.h5 px --step 7 -o px.npy`,
		Args:        cobra.ExactArgs(2),
		Annotations: onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			box, err := parseBox(boxFlag)
			if cmd.Flags().Changed("box") && err != nil {
				return usagef("--box %q: %w", boxFlag, err)
			}
			if out.path != "" && (asJSON || !strings.EqualFold(filepath.Ext(out.path), ".npy")) {
				return usagef("-o must name a .npy file, and does not go with --json")
			}
			return withSeries(cmd, args[0], func(s *series.Series) error {
				if !cmd.Flags().Changed("step") {
					if len(s.Steps) != 1 {
						return usagef("--step must pick one of the %s", countSteps(len(s.Steps)))
					}
					number = s.Steps[0]
				}
				return s.WithStep(number, func(step *series.Step) (err error) {
					a := answer{ctx: cmd.Context()}
					if a.record, err = step.Record(args[1]); err != nil {
						return err
					}
					if a.parts = a.record.All(); boxFlag != "" {
						a.parts, err = a.record.Select(box)
					}
					if err = errors.Join(err, a.check()); err != nil {
						return err
					}
					if out.inputs = s.Files; out.path != "" {
						return out.write(a.ctx, func(w io.Writer) error { return a.writeNPY(w, cmd.ErrOrStderr()) })
					}
					c := newConsole(cmd)
					if asJSON {
						return c.finish(a.writeJSON(c.Writer))
					}
					return c.finish(a.writeText(c.Writer))
				})
			})
		},
	}
	f := cmd.Flags()
	f.IntVar(&number, "step", 0, "read step `N`; needed unless there is only one")
	f.StringVar(&boxFlag, "box", "", "read only the cells `X,Y,Z+NX,NY,NZ`")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	f.StringVarP(&out.path, "output", "o", "", "write to `OUT.npy`")
	addForceFlag(cmd, &out.force)
	return cmd
}

var boxSyntax = regexp.MustCompile(`^(-?\d+),(-?\d+),(-?\d+)\+(\d+),(\d+),(\d+)$`)

func parseBox(text string) (box domain.Box, err error) {
	match := boxSyntax.FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	if match == nil {
		return box, errors.New("it is not X,Y,Z+NX,NY,NZ")
	}
	for i, n := range []*int{&box.Offset.X, &box.Offset.Y, &box.Offset.Z, &box.Size.X, &box.Size.Y, &box.Size.Z} {
		if *n, err = strconv.Atoi(match[i+1]); err != nil {
			return box, errors.Unwrap(err)
		}
	}
	return box, box.Check()
}

// boxText spells a box as --box takes it.
func boxText(b domain.Box) string { return strings.NewReplacer("(", "", ")", "").Replace(b.String()) }

// answer is the parts of a record that a query has found.
type answer struct {
	ctx    context.Context
	record *series.Record
	parts  []series.Part
}

func (a answer) check() error {
	const mostUnstored = 1 << 32
	if dtype.HasRefs(a.record.Type) {
		return fmt.Errorf("%s holds references, not values; h5 dump shows them", a.record.Name)
	}
	for _, p := range a.parts {
		if p.Len-a.record.Len > mostUnstored {
			return fmt.Errorf("the box %s is vastly larger than the %d cells that %s stores", boxText(p.Box), a.record.Len, a.record.Name)
		}
	}
	_, err := sliceTypeOf(a.record.Type)
	return err
}

func (a answer) scan(p series.Part, use func(values reflect.Value, stored []bool) error) error {
	return p.Scan(dtype.LiteralType(a.record.Type), func(values any, stored []bool) error {
		if err := a.ctx.Err(); err != nil {
			return err
		}
		return use(reflect.ValueOf(values), stored)
	})
}

// writeValues writes each value of a part after what before returns for its position.
func (a answer) writeValues(w *bufio.Writer, p series.Part, element appender, before func(position int) string) error {
	position := 0
	return a.scan(p, func(values reflect.Value, stored []bool) error {
		for i := range values.Len() {
			b := append(w.AvailableBuffer(), before(position)...)
			if position++; stored == nil || stored[i] {
				b = element(b, values.Index(i))
			} else {
				b = append(b, "null"...)
			}
			if _, err := w.Write(b); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a answer) writeJSON(w *bufio.Writer) error {
	comma := func(position int) string { return ", "[:2*min(position, 1)] }
	printf(w, `{"parts": [`)
	for i, p := range a.parts {
		at, size := p.Box.Offset, p.Box.Size
		printf(w, `%s{"offset": [%d,%d,%d], "size": [%d,%d,%d], "values": [`, comma(i), at.X, at.Y, at.Z, size.X, size.Y, size.Z)
		if err := a.writeValues(w, p, new(jsonDump).encoder(a.record.Type), comma); err != nil {
			return err
		}
		printf(w, "]}")
	}
	printf(w, "]}\n")
	return nil
}

// writeText gives each part a heading, and each row of a mesh, or each particle, a line.
func (a answer) writeText(w *bufio.Writer) error {
	for _, p := range a.parts {
		perLine := 1
		if a.record.Kind == series.Mesh {
			perLine = p.Box.Size.X
		}
		printf(w, "# %s", boxText(p.Box))
		if err := a.writeValues(w, p, new(texts).appenderFor(a.record.Type), func(position int) string {
			if position%perLine == 0 {
				return "\n"
			}
			return " "
		}); err != nil {
			return err
		}
		printf(w, "\n")
	}
	return nil
}

// npyShape returns that of a mesh's box, slowest axis first, or a row of all the particles.
func (a answer) npyShape() []int {
	total := 0
	for _, p := range a.parts {
		total += p.Len
	}
	if a.record.Kind == series.Particles || len(a.parts) == 0 {
		return []int{total}
	}
	size := a.parts[0].Box.Size
	return size.Shape(max(a.record.Dims, size.Dims()))
}

func (a answer) writeNPY(file, stderr io.Writer) error {
	t, shape, packer := a.record.Type, a.npyShape(), new(npyPacker)
	if dtype.HasHeap(t) || dtype.LiteralType(t).Kind() == reflect.Pointer {
		return fmt.Errorf("a .npy file cannot hold the %v of %s, but --json can", t, a.record.Name)
	}
	axes, elem := npyAxes(t)
	descr, _ := packer.describe(elem)
	w, pack, outside := bufio.NewWriter(file), packer.appenderFor(t), false
	err := writeNPYHeader(w, descr, append(shape, axes...))
	for i := 0; err == nil && i < len(a.parts); i++ {
		err = a.scan(a.parts[i], func(values reflect.Value, stored []bool) (err error) {
			outside = outside || slices.Contains(stored, false)
			for i := 0; i < len(stored) && t.Class() == dtype.ClassFloat; i++ {
				if !stored[i] {
					values.Index(i).SetFloat(math.NaN())
				}
			}
			if isRealNumber(t) {
				return binary.Write(w, binary.LittleEndian, values.Interface())
			}
			for i := 0; err == nil && i < values.Len(); i++ {
				_, err = w.Write(pack(w.AvailableBuffer(), values.Index(i)))
			}
			return err
		})
	}
	if outside && err == nil {
		printf(stderr, "h5: some cells are outside the stored domain; they are NaN in floats, and otherwise 0\n")
	}
	return errors.Join(err, w.Flush())
}
