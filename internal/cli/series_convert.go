package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/series"
)

func seriesConvertCommand() *cobra.Command {
	var to string
	var force bool
	var ranks int
	conventions := []string{string(series.OpenPMD), string(series.Splash), string(series.H5hut)}
	cmd := &cobra.Command{
		Use:   "convert SOURCE OUT --to openpmd|splash|h5hut",
		Short: "Write a series in another convention, or merge a file per rank",
		Long: `Write a series in another convention, in bounded memory. A file per rank is merged.

An OUT that ends in .h5 is one file for all steps, as is any for H5hut. Otherwise each step gets the
file OUT_STEP.h5, or OUT has %T where the step goes. --force replaces the whole of such a set.

Under mpirun or srun, the job's processes are the ranks.`,
		Example: `  h5 series convert run 'pmd/run_%06T.h5' --to openpmd
  mpirun -n 64 h5 series convert perrank merged --to splash`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(conventions, to) {
				return usagef("--to must be one of %s", strings.Join(conventions, ", "))
			}
			target := series.Target{Convention: series.Convention(to), Path: args[1]}
			target.Notice = func(text string) { printf(cmd.ErrOrStderr(), "h5: %s\n", escape(text)) }
			return runRanks(cmd, ranks, func(c *comm.Comm) error {
				job := convertJob{Target: target, force: force}
				job.Comm = c
				return job.run(cmd, args[0])
			})
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "write the `CONVENTION` openpmd, splash or h5hut")
	cmd.Flags().IntVar(&ranks, "ranks", 1, "split the work among `N` ranks")
	addForceFlag(cmd, &force)
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions(conventions, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

// convertJob writes a series into a folder beside the output, from which the first rank moves its files into place.
type convertJob struct {
	series.Target
	force  bool
	inputs []string
	old    []string // the files that the output replaces
	draft  string   // the folder
}

func (j *convertJob) run(cmd *cobra.Command, source string) error {
	first := j.Comm.Rank() == 0
	s, err := series.Open(source, inputOptions(cmd)...)
	if err == nil {
		defer s.Close() //nolint:errcheck // only read
		if j.inputs = s.Files; first {
			err = j.prepare()
		}
	}
	if j.draft != "" {
		defer os.RemoveAll(j.draft) //nolint:errcheck // nothing more can be done
	}
	if agreed := j.Comm.Agree("convert", source, err, nil, nil); agreed != nil {
		return cmp.Or(err, agreed)
	}
	draft, err := comm.BcastSlice(j.Comm, []byte(j.draft), 0)
	if err != nil {
		return err
	}
	target := j.Target
	target.Path = filepath.Join(string(draft), filepath.Base(j.Path))
	if err = s.Convert(cmd.Context(), target); err == nil && first {
		err = j.publish(cmd.Context())
	}
	if err = cmp.Or(err, j.Comm.Agree("finish", j.Path, err, nil, nil)); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), string(draft), filepath.Dir(j.Path)))
	}
	return nil
}

func (j *convertJob) output(path string) output {
	return output{path: path, force: j.force, inputs: j.inputs}
}

// prepare refuses an output that is in the way before any work is done.
func (j *convertJob) prepare() (err error) {
	if j.old, err = j.Files(); err != nil {
		return err
	}
	for _, path := range j.old {
		if _, _, err := j.output(path).target(); err != nil {
			return err
		}
	}
	if j.draft, err = os.MkdirTemp(filepath.Dir(j.Path), ".h5-*.tmp"); err != nil {
		return fmt.Errorf("create %s: %w", j.Path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// publish moves the finished files into place, and then removes the steps of an older set that are left.
func (j *convertJob) publish(ctx context.Context) error {
	files, err := os.ReadDir(j.draft)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	stale := map[string]bool{}
	for _, path := range j.old {
		stale[filepath.Base(path)] = true
	}
	dir, _ := filepath.Split(j.Path)
	var added []string
	for _, file := range files {
		move := func(temp string) error { return os.Rename(filepath.Join(j.draft, file.Name()), temp) }
		path := dir + file.Name()
		_, before := os.Lstat(path)
		if err := j.output(path).build(context.WithoutCancel(ctx), move); err != nil {
			for _, path := range added {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
		if delete(stale, file.Name()); errors.Is(before, fs.ErrNotExist) {
			added = append(added, path)
		}
	}
	for name := range stale {
		err = errors.Join(err, os.Remove(dir+name))
	}
	return err
}
