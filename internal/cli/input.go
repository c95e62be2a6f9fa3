package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
)

// openFile opens a file or URL for reading, as the command's shared flags ask.
func openFile(cmd *cobra.Command, name string, opts ...h5.FileOption) (*h5.File, error) {
	return h5.Open(name, append(inputOptions(cmd), opts...)...)
}

const allowOutsideFlag = "allow-outside"

// inputOptions returns what the shared flags ask of a file that is read.
func inputOptions(cmd *cobra.Command) []h5.FileOption {
	dirs, _ := cmd.Flags().GetStringArray(allowOutsideFlag) // every command inherits it
	opts := []h5.FileOption{h5.WithLimits(cmd.Flag(limitsFlag).Value.(*limitsValue).Limits)}
	if len(dirs) == 0 {
		return opts
	}
	return append(opts, h5.AllowOutside(dirs...))
}

// withFile calls use on a file or URL, opened for reading, and closes it.
func withFile(cmd *cobra.Command, name string, use func(*h5.File) error) error {
	f, err := openFile(cmd, name)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

// openObject opens the object at a path that the user typed. If there is none, the error suggests the nearest.
func openObject(f *h5.File, name string) (h5.Object, error) {
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	o, err := f.OpenObject(name)
	if errors.Is(err, fs.ErrNotExist) {
		if near := nearestPath(f, name); near != "" && near != path.Clean(name) {
			return nil, fmt.Errorf("%w; did you mean %s?", err, near)
		}
	}
	return o, err
}

// openDataset is openObject for a path that must lead to a dataset.
func openDataset(f *h5.File, name string) (*h5.Dataset, error) {
	o, err := openObject(f, name)
	if err != nil {
		return nil, err
	}
	return f.OpenDataset(o.Path())
}
