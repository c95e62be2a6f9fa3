// Package cli is the h5 command. It uses only the public API of the library.
//
// A command takes its context from cmd.Context, which Ctrl-C cancels, writes
// results to cmd.OutOrStdout and progress to cmd.ErrOrStderr, and returns its
// error from RunE.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// commands makes the subcommands, one on each line.
var commands = []func() *cobra.Command{
	lsCommand,
	dumpCommand,
	statsCommand,
	diffCommand,
	exportCommand,
	repackCommand,
	checkCommand,
	viewCommand,
	seriesCommand,
	benchCommand,
}

// The exit statuses.
const (
	statusOK      = 0
	statusFailure = 1 // also a difference, or damage
	statusUsage   = 2
)

// errReported ends a command with status 1 and no message, because it has said what is wrong.
var errReported = errors.New("already reported")

// usageError is a mistake in the command line.
type usageError struct{ error }

// usagef returns an error that ends a command with status 2 and a pointer to its help.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// onlyPrints is the Annotations of a command that has done its job when its reader stops reading.
// Any other command ends as quietly on a closed pipe, but with status 1.
var onlyPrints = map[string]string{"only prints": "yes"}

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)   // A second Ctrl-C kills.
	signal.Ignore(syscall.SIGPIPE) // A closed pipe is an error, so that partial outputs are removed.
	return Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

// Run runs a command line, without the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...))
	results := &watchedWriter{Writer: stdout}
	root.SetOut(results)
	root.SetErr(stderr)
	tightenBuiltins(root, args)
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if results.err != nil && (err == nil || errors.Is(err, errReported) || errors.Is(err, results.err)) {
		err, started = results.err, true
	}
	switch {
	case err == nil:
		return statusOK
	case !started || errors.As(err, new(usageError)):
		complain(stderr, err)
		printf(stderr, "Usage: %s\nRun '%s --help' for more.\n", cmd.UseLine(), cmd.CommandPath())
		return statusUsage
	case errors.Is(err, errReported):
	case closedPipe(err):
		if cmd.Annotations["only prints"] != "" {
			return statusOK
		}
	case ctx.Err() != nil:
		printf(stderr, "h5: interrupted\n")
	default:
		complain(stderr, err)
	}
	return statusFailure
}

// watchedWriter keeps the first error of a writer, so that no command can lose it.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if w.err == nil {
		w.err = err
	}
	return n, err
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "h5",
		Short: "Work with HDF5 files",
		Long: `Work with HDF5 files. A file that is only read may be an HTTP(S) URL.

Exit status: 0 fine, 1 a difference, damage or failure, 2 wrong usage.`,
		Example: `  h5 ls run.h5
  h5 dump run.h5 /fields/E --slice '0, :8, :8'
  h5 export run.h5 /fields/E -o E.npy`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          needSubcommand,
	}
	root.PersistentFlags().StringArray(allowOutsideFlag, nil, "let external links, storage and virtual sources lead below `DIR` too")
	root.PersistentFlags().Var(new(limitsValue), limitsFlag, "change a limit that an error names, as `NAME=N`, such as ChunkBytes=4GiB")
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

// tightenBuiltins makes a mistyped topic or shell wrong usage, as it is for any other command.
func tightenBuiltins(root *cobra.Command, args []string) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd(args...)
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.RunE = needSubcommand
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}

// needSubcommand is the RunE of a command that only holds others.
func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usagef("unknown command %q for %q", args[0], cmd.CommandPath())
	}
	cmd.SetOut(cmd.ErrOrStderr())
	return errors.Join(usagef("a command is needed"), cmd.Help())
}

// noteStart makes every command set *started when it runs. Errors before that are about usage.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// closedPipe reports whether err comes from writing to a pipe that nobody reads. A broken socket is not one.
func closedPipe(err error) bool {
	const windowsNoData = syscall.Errno(232)
	var write *fs.PathError
	return errors.As(err, &write) && (errors.Is(write, syscall.EPIPE) || errors.Is(write, windowsNoData))
}

// complain prints an error with the program's name before it and its control characters escaped.
func complain(stderr io.Writer, err error) {
	for line := range strings.Lines(strings.TrimPrefix(err.Error(), "h5: ")) {
		if line = strings.TrimSpace(line); line != "" {
			printf(stderr, "h5: %s\n", escape(strings.TrimPrefix(line, "h5: ")))
		}
	}
}
