package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
)

func checkCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Verify a file, or salvage a damaged one",
		Long: `Verify every structure, checksum, chunk, heap ID and link count of FILE, and that no two
allocations overlap. Chunks behind an unknown filter are listed as not checked.

With --salvage, copy what can still be read to OUT instead, and list what cannot.
Elements that are lost read as the fill value.

Exit status: 0 if nothing is damaged or lost, and otherwise 1.`,
		Example: `  h5 check run.h5
  h5 check killed.h5 --salvage rescued.h5`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("salvage") {
				return check(cmd, args[0])
			}
			if out.path == "" {
				return usagef("--salvage needs the name of a file")
			}
			out.inputs = args
			return salvage(cmd, args[0], out)
		},
	}
	cmd.Flags().StringVar(&out.path, "salvage", "", "copy what can be read to the file `OUT`")
	addForceFlag(cmd, &out.force)
	return cmd
}

func check(cmd *cobra.Command, name string) error {
	stdout := cmd.OutOrStdout()
	damaged, skipped := 0, 0
	f, err := openFile(cmd, name)
	if errors.Is(err, h5.ErrCorrupt) {
		cut := err
		if f, err = openFile(cmd, name, h5.Truncated()); err == nil {
			printFinding(stdout, cut)
			damaged++
		}
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // nothing was written
	bar := newProgress(cmd.ErrOrStderr(), "checking", sizeOf(name))
	for err := range f.CheckContext(cmd.Context(), bar.add) {
		bar.clear()
		switch {
		case cmd.Context().Err() != nil:
			return context.Cause(cmd.Context())
		case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, h5.ErrLimit):
			skipped++
		default:
			damaged++
		}
		printFinding(stdout, err)
	}
	bar.clear()
	switch {
	case damaged > 0:
		printf(stdout, "%s: %s; --salvage OUT copies what can be read\n", escape(name), red.Sprint(english.Plural(damaged, "fault", "")))
		return errReported
	case skipped > 0:
		printf(stdout, "%s: no faults, but %s not fully checked\n", escape(name), english.Plural(skipped, "object", ""))
	default:
		printf(stdout, "%s: no faults\n", escape(name))
	}
	return nil
}

// printFinding prints an error about part of a file, by the path of that part.
func printFinding(w io.Writer, err error) {
	where := "file"
	if about := (*h5.Error)(nil); errors.As(err, &about) {
		where, err = cmp.Or(about.Path, where), about.Err
	}
	printf(w, "%s: %s\n", bold.Sprint(escape(where)), escape(err.Error()))
}

// sizeOf returns the size of a file, or -1 if it is not a local one.
func sizeOf(name string) int {
	info, err := os.Stat(name)
	if err != nil {
		return -1
	}
	return int(info.Size())
}

func salvage(cmd *cobra.Command, name string, out output) error {
	stdout, bar := cmd.OutOrStdout(), newProgress(cmd.ErrOrStderr(), "salvaging", sizeOf(name))
	var mu sync.Mutex
	losses := 0
	job := copyJob{cmd: cmd, in: name, open: []h5.FileOption{h5.Truncated()}, out: out}
	job.options = func(*h5.File) ([]h5.CopyOption, error) {
		return []h5.CopyOption{h5.CopyProgress(bar.add), h5.Salvage(func(err error) {
			mu.Lock()
			defer mu.Unlock()
			losses++
			bar.clear()
			printFinding(stdout, err)
		})}, nil
	}
	err := job.run(comm.Self())
	switch bar.clear(); {
	case err != nil:
		return err
	case losses > 0:
		printf(stdout, "%s: holds all but the %s above\n", escape(out.path), red.Sprint(english.Plural(losses, "loss", "losses")))
		return errReported
	}
	printf(stdout, "%s: holds all that %s leads to\n", escape(out.path), escape(name))
	return nil
}
