//go:build !linux

package pagecache

import "github.com/h5/h5/internal/errs"

func drop(path string) error {
	return errs.Unsupported("drop %s from the page cache: needs Linux", path)
}
