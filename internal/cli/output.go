package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// output is a file that appears whole or not at all.
type output struct {
	path   string
	force  bool     // replace an existing file
	inputs []string // files that even force never replaces
}

// addForceFlag gives a command the --force flag.
func addForceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVarP(force, "force", "f", false, "replace the output if it exists")
}

// write makes the output from what fill writes, unbuffered.
func (o output) write(ctx context.Context, fill func(w io.Writer) error) error {
	return o.build(ctx, func(temp string) error {
		f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return fmt.Errorf("create %s: %w", o.path, errors.Unwrap(err))
		}
		return errors.Join(fill(f), f.Close())
	})
}

// build has create make and close a file at temp, an unused path beside the output, and then moves it
// into place. If create fails or ctx is done, nothing is left and any existing file stays.
func (o output) build(ctx context.Context, create func(temp string) error) error {
	target, old, err := o.target()
	if err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(target), ".h5-"+rand.Text()[:10]+".tmp")
	defer func() { _ = os.Remove(temp) }()
	if err := create(temp); err != nil {
		return err
	}
	if old != nil {
		// Sync first: a power cut must not leave an empty file in place of the old one.
		if err := errors.Join(syncFile(temp), os.Chmod(temp, old.Mode().Perm())); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !o.force {
		// A link, unlike a rename, spares a file that appeared meanwhile. Not every file system has them.
		if err := os.Link(temp, target); err == nil {
			return nil
		} else if errors.Is(err, fs.ErrExist) {
			return o.exists()
		}
	}
	return os.Rename(temp, target)
}

// target returns the path to write, through any symbolic link, and the file there if it may be replaced.
func (o output) target() (path string, old fs.FileInfo, err error) {
	old, err = os.Stat(o.path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(o.path)); err != nil {
			return "", nil, fmt.Errorf("create %s: %w", o.path, errors.Unwrap(err))
		}
		return o.path, nil, nil
	} else if err != nil {
		return "", nil, err
	}
	for _, name := range o.inputs {
		if input, err := os.Stat(name); err == nil && os.SameFile(old, input) {
			return "", nil, fmt.Errorf("%s is the input; name another output", o.path)
		}
	}
	if !old.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a regular file", o.path)
	}
	if !o.force {
		return "", nil, o.exists()
	}
	path, err = filepath.EvalSymlinks(o.path)
	return path, old, err
}

func (o output) exists() error { return fmt.Errorf("%s exists; --force replaces it", o.path) }

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
