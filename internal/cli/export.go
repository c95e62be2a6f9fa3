package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

func exportCommand() *cobra.Command {
	var out output
	var expr string
	cmd := &cobra.Command{
		Use:   "export FILE PATH -o OUT.npy|OUT.csv",
		Short: "Write a dataset as .npy or CSV",
		Long: `Write a dataset, or a slice of it, as .npy or CSV, in bounded memory.

In CSV, each member of a compound is a column with its name on the first line.
Other datasets have no such line, and their last axis runs across if they have several.
Text that a spreadsheet would run as a formula gets an apostrophe before it.`,
		Example: `  h5 export run.h5 /fields/E -o E.npy
  h5 export run.h5 /fields/E --slice '-1, ::2, ::2' -o last.csv
  h5 export run.h5 /particles -o - | head`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeFileAndPath,
		Annotations:       onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			write := exportCSV
			if ext := strings.ToLower(filepath.Ext(out.path)); ext == ".npy" {
				write = exportNPY
			} else if ext != ".csv" && out.path != "-" {
				return usagef("-o must name a .npy or .csv file, or be - for CSV on stdout")
			}
			out.inputs = args[:1]
			return withFile(cmd, args[0], func(f *h5.File) error {
				d, err := openDataset(f, args[1])
				if err != nil {
					return err
				}
				if d.Shape() == nil {
					return aboutObject("export", d, errors.New("it has a null dataspace, with neither shape nor elements"))
				}
				if _, err := sliceTypeOf(d.Type()); err != nil {
					return aboutObject("export", d, err)
				}
				s, err := parseSlab(d, expr)
				if err != nil {
					return err
				}
				fill := func(w io.Writer) error { return write(cmd.Context(), w, cmd.ErrOrStderr(), s) }
				if out.path == "-" {
					return fill(cmd.OutOrStdout())
				}
				return out.write(cmd.Context(), fill)
			})
		},
	}
	cmd.Flags().StringVarP(&out.path, "output", "o", "", "write to `OUT`, whose ending gives the format; - is CSV on stdout")
	addSliceFlag(cmd, &expr)
	addForceFlag(cmd, &out.force)
	return cmd
}

// exportCSV writes a slab as RFC 4180 has it, but with plain newlines.
func exportCSV(ctx context.Context, w, stderr io.Writer, s slab) error {
	const mostColumns = 1 << 14 // as in a spreadsheet
	t, terminal := s.dataset.Type(), isTerminal(w)
	columns, x := columnsOf(t, mostColumns), newTexts(s.dataset.File())
	cells, header := make([]appender, len(columns)), []byte(nil)
	for i, c := range columns {
		cells[i] = csvAppender(x, c.t, terminal)
		header = append(appendCSVText(header, c.name, terminal), ',')
	}
	if name := columns[0].name; len(columns[0].steps) > 0 && (t.Class() == dtype.ClassCompound || !strings.HasSuffix(name, "]")) {
		header[len(header)-1] = '\n'
		if _, err := w.Write(header); err != nil {
			return err
		}
	}
	perRow := 1
	if shape := s.resultShape(); len(shape) > 1 && len(columns[0].steps) == 0 {
		perRow = shape[len(shape)-1]
	}
	var bar *progress
	if !terminal {
		bar = newProgress(stderr, "export", s.bytes(math.MaxInt))
		defer bar.clear()
	}
	return s.writeText(ctx, w, bar, math.MaxInt, func(b []byte, values reflect.Value, position int) []byte {
		column := position % perRow
		for i := range values.Len() {
			element := values.Index(i)
			for j, cell := range cells {
				b = append(cell(b, columns[j].of(element)), ',')
			}
			if column++; column == perRow {
				b[len(b)-1], column = '\n', 0
			}
		}
		return b
	})
}

func csvAppender(x *texts, t dtype.Type, terminal bool) appender {
	plain := x.appenderFor(t)
	switch {
	case t.Class() == dtype.ClassString:
		return func(b []byte, v reflect.Value) []byte { return appendCSVText(b, v.String(), terminal) }
	case isRealNumber(t) && t.Class() != dtype.ClassEnum:
		return plain
	}
	return func(b []byte, v reflect.Value) []byte {
		text := plain(b, v)[len(b):]
		if t.Class() == dtype.ClassEnum && len(text) > 1 && len(bytes.Trim(text[1:], "0123456789")) == 0 && text[0] == '-' {
			return append(b, text...) // a negative value without a name
		}
		return appendCSVText(b, string(text), terminal)
	}
}

// appendCSVText writes a field that a spreadsheet takes as text, never as a formula.
func appendCSVText(b []byte, text string, terminal bool) []byte {
	if terminal {
		text = escape(text)
	}
	if strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(strings.TrimLeft(text, " "), "=+-@") == 0 {
		text = "'" + text
	}
	// Some spreadsheets also split at semicolons and tabs, and an empty line is not a row.
	if text != "" && !strings.ContainsAny(text, "\",;\t\r\n") {
		return append(b, text...)
	}
	return append(append(append(b, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}
