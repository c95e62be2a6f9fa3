package cli

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
)

// console is the buffered output of a command that goes on past objects it cannot read.
type console struct {
	*bufio.Writer
	ctx            context.Context
	stdout, stderr io.Writer
	terminal       bool // stdout is one
	bar            *progress
	failed         bool
}

func newConsole(cmd *cobra.Command) *console {
	c := &console{ctx: cmd.Context(), stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	c.terminal = isTerminal(c.stdout)
	c.Writer = bufio.NewWriterSize(c.stdout, 64<<10)
	return c
}

// withObject calls use with a console and the object that args name: a file, and a path or else its root.
func withObject(cmd *cobra.Command, args []string, use func(*console, h5.Object) error) error {
	return withFile(cmd, args[0], func(f *h5.File) error {
		o, err := openObject(f, append(args[1:len(args):len(args)], "/")[0])
		if err != nil {
			return err
		}
		c := newConsole(cmd)
		return c.finish(use(c, o))
	})
}

// err returns any reason to stop: Ctrl-C, or a write that failed. A terminal is brought up to date.
func (c *console) err() error {
	if c.terminal && c.Buffered() > 0 {
		c.bar.clear()
		_ = c.Flush()
	}
	if _, err := c.Write(nil); err != nil {
		return err
	}
	return c.ctx.Err()
}

// fail reports any error on stderr, which makes the exit status 1, and returns any reason to stop.
func (c *console) fail(err error) error {
	if stop := c.err(); stop != nil || err == nil {
		return stop
	}
	c.failed = true
	c.bar.clear()
	stop := c.Flush()
	complain(c.stderr, err)
	return stop
}

// finish flushes the output and returns the command's result.
func (c *console) finish(err error) error {
	c.bar.clear()
	if flushed := c.Flush(); !errors.Is(err, flushed) && flushed != nil {
		return errors.Join(err, flushed)
	}
	if err == nil && c.failed {
		return errReported
	}
	return err
}

// showScan starts a progress bar for reading all that the datasets at and below o store.
func (c *console) showScan(label string, o h5.Object) {
	if !isTerminal(c.stderr) {
		return
	}
	total := 0
	for e := range walkTree(o, -1) {
		if c.ctx.Err() != nil {
			return
		}
		if d, ok := e.object.(*h5.Dataset); ok && e.sameAs == "" {
			if held, err := holdingsOf(d); err == nil {
				total += held.elements * d.Type().Size()
			}
		}
	}
	c.bar = newProgress(c.stderr, label, total)
}
