package series

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
)

const (
	perStepEnding = "_%T.h5"
	perRankEnding = `_\d+_\d+_\d+\.h5`
)

// placeholder stands for the step in the name of a file.
var placeholder = regexp.MustCompile(`%(?:0(\d\d?))?T`)

// recognise finds the files that source stands for, and their convention.
func (s *Series) recognise(source string, opts []h5.FileOption) (err error) {
	if s.Layout, s.Files, err = findFiles(source); err != nil {
		return err
	}
	f, err := h5.Open(s.Files[0], opts...)
	if err != nil {
		return err
	}
	s.Convention, err = conventionOf(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	pattern := isPattern(source)
	switch s.path = source; {
	case s.Layout == OneFile:
		if s.Convention == Splash && !strings.HasSuffix(source, ".h5") {
			err = errs.Unsupported("the name of a libSplash file must end in .h5")
		}
	case s.Convention == H5hut, s.Convention == OpenPMD && s.Layout == FilePerRank:
		err = errs.Invalid("%s follows %s, which has no such set of files; name one file", s.Files[0], s.Convention)
	case s.Convention == OpenPMD && !pattern:
		s.path += perStepEnding
	case s.Convention == Splash:
		if s.path = strings.TrimSuffix(source, perStepEnding); isPattern(s.path) {
			s.Convention = OpenPMD // some files follow both
		}
	}
	return err
}

func isPattern(name string) bool { return placeholder.MatchString(filepath.Base(name)) }

func findFiles(source string) (layout Layout, files []string, err error) {
	if info, err := os.Stat(source); err == nil && !info.IsDir() || strings.Contains(source, "://") {
		return OneFile, []string{source}, nil
	}
	if isPattern(source) {
		if files, err = filesPerStep(source); err == nil && files == nil {
			err = errs.New(fs.ErrNotExist, "no file matches")
		}
		return FilePerStep, files, err
	}
	if files, err = filesPerStep(source + perStepEnding); err != nil || files != nil {
		return FilePerStep, files, err
	}
	dir, base := filepath.Split(source)
	if files, err = filesMatching(dir, regexp.QuoteMeta(base)+perRankEnding); err == nil && files == nil {
		err = errs.New(fs.ErrNotExist, "there is no such file, nor %[1]s_STEP.h5 or %[1]s_X_Y_Z.h5", base)
	}
	return FilePerRank, files, err
}

// filesPerStep lists the files that a name with a placeholder stands for.
func filesPerStep(pattern string) ([]string, error) {
	dir, name := filepath.Split(pattern)
	at, number := placeholder.FindStringSubmatchIndex(name), `-?\d+`
	if at[2] >= 0 {
		width := strings.TrimPrefix(name[at[2]:at[3]], "0")
		number = `(?:[1-9]\d*)?\d{` + width + `}`
	}
	return filesMatching(dir, regexp.QuoteMeta(name[:at[0]])+number+regexp.QuoteMeta(name[at[1]:]))
}

func filesMatching(dir, expr string) (files []string, err error) {
	whole, err := regexp.Compile("^" + expr + "$")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir + ".")
	for _, entry := range entries {
		if whole.MatchString(entry.Name()) && !entry.IsDir() {
			files = append(files, dir+entry.Name())
		}
	}
	return files, err
}

// conventionOf takes a file that follows both libSplash and openPMD for the former, which knows the
// absolute cells. H5hut leaves no mark but the names of its steps.
func conventionOf(f *h5.File) (Convention, error) {
	if header, err := f.OpenGroup("header"); err == nil && hasAttr(header, "mpi_size") {
		return Splash, nil
	}
	if hasAttr(f, "openPMD") {
		return OpenPMD, nil
	}
	foreign := false
	for link, err := range f.Links(h5.ByName) {
		if err != nil || stepName.MatchString(link.Name) {
			return H5hut, err
		}
		foreign = foreign || link.Name != attachments
	}
	if foreign {
		return "", errs.Invalid("%s follows none of libSplash, H5hut and openPMD: it has no /header, no Step#N and no attribute openPMD", f.Name())
	}
	return H5hut, nil
}

var stepName = regexp.MustCompile(`#-?\d+$`)

func hasAttr(o h5.Object, name string) bool {
	_, err := o.Attr(name)
	return err == nil
}
