package h5

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// AllowOutside lets external links, external storage, virtual sources and references lead to files
// below dirs. Without it they resolve only below the directory of the file that names them.
//
// For a URL, dirs are URLs of folders. A file from NewReader has no directory, so relative names
// are looked for in each of dirs.
func AllowOutside(dirs ...string) FileOption {
	return func(o *fileOptions) {
		if o.outside = append(o.outside, dirs...); slices.Contains(dirs, "") {
			o.err = errs.Invalid("AllowOutside was given an empty directory")
		}
	}
}

var errOutside = errs.New(fs.ErrPermission,
	"it lies outside the directory of the file that names it; allow that with h5.AllowOutside")

// territory is where a file and those that it names live. A location in it is a full, clean name.
type territory interface {
	// locate returns the location of a name that the caller gave.
	locate(name string) string
	// join returns the location of name as seen from the directory dir, which is "" if name is absolute.
	join(dir, name string) string
	// dirs returns the directory of the file at a location, which has two if it is a symbolic link.
	dirs(location string) []string
	// open opens a location, or returns errOutside unless it is below one of roots.
	open(location string, roots []string) (vfs.File, error)
}

func territoryOf(o *fileOptions) territory {
	switch {
	case o.FS == nil || o.FS == vfs.OS() || o.FS.Name() == "mpi-io":
		return disk{}
	case vfs.IsURL(o.Path):
		return site{o.FS}
	}
	return storage{o.FS}
}

// isAbsolute knows the absolute names of every system, since files travel.
func isAbsolute(name string) bool {
	slashed := strings.ReplaceAll(name, `\`, "/")
	return strings.HasPrefix(slashed, "/") || strings.Index(slashed, ":/") == 1 || vfs.IsURL(name)
}

// candidates returns the locations where a name may be, in libhdf5's order. A name that is absolute
// falls back to its last part; one that is not, to where the caller would find it.
func candidates(t territory, dirs []string, name string) (locations []string) {
	last := t.locate(name)
	if isAbsolute(name) {
		locations, last = append(locations, t.join("", name)), ""
		name = name[strings.LastIndexAny(name, `/\`)+1:]
	}
	for _, dir := range dirs {
		locations = append(locations, t.join(dir, name))
	}
	if _, local := t.(disk); local && last != "" && !slices.Contains(locations, last) {
		locations = append(locations, last)
	}
	return locations
}

// disk is the operating system's files.
type disk struct{}

func (disk) locate(name string) string {
	location, _ := filepath.Abs(name) // without a working directory it is "", which is outside everything
	return location
}

func (disk) join(dir, name string) string { return filepath.Join(dir, name) }

func (disk) dirs(location string) []string {
	dirs := []string{filepath.Dir(location)}
	if target, err := filepath.EvalSymlinks(location); err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	return slices.Compact(dirs)
}

func (disk) open(location string, roots []string) (vfs.File, error) {
	for _, root := range roots { // an absolute name may have been written with or without symbolic links
		if resolved, err := filepath.EvalSymlinks(root); err == nil && resolved != root {
			roots = append(slices.Clip(roots), resolved)
		}
	}
	file, entered, err := openConfined(location, roots)
	if entered && errors.Is(err, errOutside) { // a symbolic link may lead from one root into another
		if target, failed := filepath.EvalSymlinks(location); failed == nil {
			file, _, err = openConfined(target, roots)
		}
	}
	return file, err
}

// openConfined also reports whether the location is spelled as if it were below a root.
func openConfined(location string, roots []string) (_ vfs.File, entered bool, _ error) {
	for _, root := range roots {
		name, err := filepath.Rel(root, location)
		if err != nil || !filepath.IsLocal(name) {
			continue
		}
		entered = true
		file, err := vfs.Confined(root).Open(name, vfs.ReadOnly)
		if !errors.Is(err, fs.ErrPermission) || errors.As(err, new(syscall.Errno)) {
			return file, true, err
		}
	}
	return nil, entered, errOutside
}

// storage is a vfs.FS whose paths have slashes. Any links in it are its own affair.
type storage struct{ vfs.FS }

func (storage) locate(name string) string     { return path.Clean(filepath.ToSlash(name)) }
func (storage) join(dir, name string) string  { return path.Join(dir, name) }
func (storage) dirs(location string) []string { return []string{path.Dir(location)} }

func (s storage) open(location string, roots []string) (vfs.File, error) {
	if !slices.ContainsFunc(roots, func(root string) bool { return below(root, location) }) {
		return nil, errOutside
	}
	return s.Open(location, vfs.ReadOnly)
}

// below compares clean paths. What follows the root must be harmless on every system.
func below(root, location string) bool {
	rest, ok := location, true
	if root != "." {
		rest, ok = strings.CutPrefix(location, strings.TrimSuffix(root, "/")+"/")
	}
	return ok && !isAbsolute(rest) && !slices.Contains(strings.Split(strings.ReplaceAll(rest, `\`, "/"), "/"), "..")
}

// site is files on web servers. Its locations are URLs without a query.
type site struct{ vfs.FS }

func parseURL(location string) url.URL {
	u, err := url.Parse(location)
	if err != nil {
		return url.URL{}
	}
	return url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: path.Clean("/" + u.Path)}
}

func (s site) locate(name string) string     { return s.join(name, "") }
func (s site) dirs(location string) []string { return []string{s.join(location, "..")} }

func (site) join(dir, name string) string {
	u := parseURL(cmp.Or(dir, name))
	if dir != "" {
		u.Path = path.Join(u.Path, name)
	}
	return u.String()
}

func (s site) open(location string, roots []string) (vfs.File, error) {
	u := parseURL(location)
	for _, root := range roots {
		if r := parseURL(root); u.Host != "" && r.Scheme == u.Scheme && r.Host == u.Host && below(r.Path, u.Path) {
			u.User = r.User
			return s.Open(u.String(), vfs.ReadOnly)
		}
	}
	return nil, errOutside
}
