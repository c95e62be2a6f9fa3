package openpmd

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
)

const (
	version    = "1.1.0"
	basePath   = "/data/%T/"
	dataGroup  = "/data"
	dateLayout = "2006-01-02 15:04:05 -0700"
)

// The values of Info.Encoding.
const (
	FileBased  = "fileBased"  // a file for each iteration
	GroupBased = "groupBased" // all iterations in one file
)

// Info is what the root of a file says about its series.
type Info struct {
	Version, Encoding                                string
	Author, Software, SoftwareVersion, Date, Comment string

	meshes, particles string // groups in each iteration, or empty
}

var moduleVersion = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/h5/h5" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})

func newInfo(opts Options, encoding, date string) Info {
	if opts.Software == "" {
		opts.Software, opts.SoftwareVersion = "h5", moduleVersion()
	}
	return Info{version, encoding, opts.Author, opts.Software, opts.SoftwareVersion, date, opts.Comment, "meshes", "particles"}
}

// createFile makes a file with the attributes of the series.
func (s *Series) createFile(name string) (*h5.File, error) {
	file, err := h5.Create(name, s.opts.File...)
	if err != nil {
		return nil, err
	}
	format := basePath
	if s.pattern != nil {
		format = filepath.Base(s.name)
	}
	a := attrs{Object: file}
	a.set("openPMD", version)
	a.set("openPMDextension", uint32(0))
	a.set("basePath", basePath)
	a.set("iterationEncoding", s.info.Encoding)
	a.set("iterationFormat", format)
	a.set("meshesPath", s.info.meshes+"/")
	a.set("particlesPath", s.info.particles+"/")
	a.setText("author", s.info.Author)
	a.setText("software", s.info.Software)
	a.setText("softwareVersion", s.info.SoftwareVersion)
	a.setText("date", s.info.Date)
	a.setText("comment", s.info.Comment)
	if a.err == nil {
		_, a.err = file.CreateGroup(dataGroup)
	}
	if a.err != nil {
		return nil, errors.Join(a.err, file.Abort())
	}
	return file, nil
}

// openFile opens a file of the series, and lists its iterations.
func (s *Series) openFile(name string, opts ...h5.FileOption) (*h5.File, Info, []entry, error) {
	file, err := h5.Open(name, append(s.opts.File, opts...)...)
	if err != nil {
		return nil, Info{}, nil, err
	}
	var entries []entry
	info, err := readInfo(file)
	if err == nil {
		var names []string
		names, err = convention.LinkNames(file.Group, dataGroup)
		for _, name := range names {
			if e, ok := parseEntry(name); ok {
				entries = append(entries, e)
			}
		}
	}
	if err = s.comm.Agree("describe", file.Name(), err, nil, nil); err != nil {
		return nil, Info{}, nil, errors.Join(wrap("open", file.Name(), "", err), file.Abort())
	}
	return file, info, entries, nil
}

func readInfo(file *h5.File) (Info, error) {
	a := &attrs{Object: file}
	info := Info{
		Version: get(a, "openPMD", ""), Encoding: get(a, "iterationEncoding", GroupBased),
		Author: get(a, "author", ""), Date: get(a, "date", ""), Comment: get(a, "comment", ""),
		Software: get(a, "software", ""), SoftwareVersion: get(a, "softwareVersion", ""),
		meshes: strings.Trim(get(a, "meshesPath", ""), "/"), particles: strings.Trim(get(a, "particlesPath", ""), "/"),
	}
	switch base := get(a, "basePath", basePath); {
	case a.err != nil:
	case info.Version == "":
		a.err = errs.Invalid("it is not an openPMD file: its root has no openPMD attribute")
	case !strings.HasPrefix(info.Version, "1."):
		a.err = errs.Unsupported("it follows openPMD %s, not 1.x", info.Version)
	case base != basePath:
		a.fault("basePath is %q, not %q", base, basePath)
	}
	return info, a.err
}

// addPaths lets a file that has only meshes or only particles take both. Once a path is set, its
// group must be in every iteration.
func (s *Series) addPaths() error {
	a := attrs{Object: s.file}
	for _, p := range []struct {
		kind string
		path *string
	}{{"meshes", &s.info.meshes}, {"particles", &s.info.particles}} {
		if *p.path != "" {
			continue
		}
		*p.path = p.kind
		a.set(p.kind+"Path", p.kind+"/")
		for _, e := range s.entries {
			_, err := s.file.RequireGroup(groupOf(e) + "/" + p.kind)
			a.err = cmp.Or(a.err, err)
		}
	}
	return a.err
}

func groupOf(e entry) string { return dataGroup + "/" + e.String() }
