package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/h5/h5/series"
)

func seriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "series",
		Short: "Work with steps of meshes and particles: libSplash, H5hut and openPMD",
		Long: `Work with steps of meshes and particles in the files of libSplash, H5hut or openPMD.

SOURCE is a file, the base name of the files BASE_STEP.h5 or BASE_X_Y_Z.h5, or a name with %T
where the step goes. Its convention is recognised. Triples are x,y,z, with x fastest.`,
		Example: `  h5 series ls run
  h5 series read run fields/E/x --step 100 --box 0,0,64+256,256,1 -o slice.npy
  h5 series convert run 'run_%T.h5' --to openpmd`,
		RunE: needSubcommand,
	}
	cmd.AddCommand(seriesLsCommand(), seriesReadCommand(), seriesConvertCommand(), seriesXDMFCommand(), seriesTruncateCommand())
	return cmd
}

// withSeries calls use on a series, and closes it.
func withSeries(cmd *cobra.Command, source string, use func(*series.Series) error) error {
	s, err := series.Open(source, inputOptions(cmd)...)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

func seriesLsCommand() *cobra.Command {
	var only int
	cmd := &cobra.Command{
		Use:         "ls SOURCE",
		Short:       "List the steps and their records",
		Example:     "  h5 series ls run\n  h5 series ls beam.h5 --step 100",
		Args:        cobra.ExactArgs(1),
		Annotations: onlyPrints,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withSeries(cmd, args[0], func(s *series.Series) (err error) {
				c, steps := newConsole(cmd), s.Steps
				if cmd.Flags().Changed("step") {
					steps = []int{only}
				}
				printf(c, "%s, %s, %s\n", s.Convention, s.Layout, countSteps(len(s.Steps)))
				for i := 0; err == nil && i < len(steps); i++ {
					err = c.fail(s.WithStep(steps[i], func(step *series.Step) error { return listStep(c, step) }))
				}
				return c.finish(err)
			})
		},
	}
	cmd.Flags().IntVar(&only, "step", 0, "list only step `N`")
	return cmd
}

func countSteps(n int) string {
	if n == 1 {
		return "1 step"
	}
	return fmt.Sprint(n, " steps")
}

func listStep(w io.Writer, step *series.Step) (faults error) {
	printf(w, "step %d", step.Number)
	if time, ok := step.Time(); ok {
		printf(w, ", time %v", time)
	}
	printf(w, "\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, name := range step.Names() {
		r, err := step.Record(name)
		if err != nil {
			faults = errors.Join(faults, err)
			continue
		}
		extent := boxText(r.Domain)
		if r.Placed {
			extent = fmt.Sprint(r.Len, " in ", extent)
		} else if r.Kind == series.Particles {
			extent = fmt.Sprint(r.Len)
		}
		printf(table, "  %s\t%s\t%s\t%s\n", escape(name), r.Kind, typeText(r.Type), extent)
	}
	return errors.Join(faults, table.Flush())
}

func seriesXDMFCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "xdmf SOURCE [-o OUT.xmf]",
		Short: "Describe a series for ParaView and VisIt",
		Long: `Describe a series in XDMF, by which ParaView and VisIt read its files in place. The files are
named as seen from OUT, or without it from the current folder.`,
		Example: "  h5 series xdmf run -o run.xmf",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withSeries(cmd, args[0], func(s *series.Series) error {
				fill := func(w io.Writer) error {
					leftOut, err := s.WriteXDMF(w, filepath.Dir(out.path))
					for _, name := range leftOut {
						printf(cmd.ErrOrStderr(), "h5: %s is left out: XDMF cannot describe it\n", escape(name))
					}
					return err
				}
				if out.inputs = s.Files; out.path == "-" {
					return fill(cmd.OutOrStdout())
				}
				return out.write(cmd.Context(), fill)
			})
		},
	}
	cmd.Flags().StringVarP(&out.path, "output", "o", "-", "write to `OUT`; - is stdout")
	addForceFlag(cmd, &out.force)
	return cmd
}

func seriesTruncateCommand() *cobra.Command {
	var from int
	cmd := &cobra.Command{
		Use:   "truncate SOURCE --step N",
		Short: "Drop the steps from one on",
		Long: `Drop step N and all later ones, in place. A step that has a file to itself goes with its file.
Later steps go first, and running it again finishes a job that was interrupted.`,
		Example: "  h5 series truncate run --step 500",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("step") {
				return usagef("--step must give the first step to drop")
			}
			dropped, err := series.Truncate(args[0], from)
			if err == nil {
				printf(cmd.OutOrStdout(), "dropped %s\n", countSteps(len(dropped)))
			}
			return err
		},
	}
	cmd.Flags().IntVar(&from, "step", 0, "drop step `N` and all after it")
	return cmd
}
