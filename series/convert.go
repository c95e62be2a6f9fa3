package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Target says where and how Convert writes.
type Target struct {
	Convention Convention
	// Path names one file for all steps if it ends in ".h5", and always for H5hut. Otherwise it is the
	// base of the files PATH_STEP.h5, or has %T where the step goes.
	Path string

	Comm *comm.Comm      // the ranks that share the work; nil for one
	File []h5.FileOption // such as h5.NoSync
	// Notice, if not nil, is told on the first rank of whatever is left out or made up, once for all steps.
	Notice func(string)
}

// pattern returns the name of the files with a placeholder for the step, or "" if there is one file.
func (t Target) pattern() (string, error) {
	switch pattern := isPattern(t.Path); {
	case t.Convention != Splash && t.Convention != H5hut && t.Convention != OpenPMD:
		return "", errs.Invalid("series: %q is none of %s, %s and %s", t.Convention, OpenPMD, Splash, H5hut)
	case t.Path == "" || strings.HasSuffix(filepath.ToSlash(t.Path), "/"):
		return "", errs.Invalid("series: %q names no file", t.Path)
	case pattern && t.Convention == H5hut:
		return "", errs.Invalid("series: %s: H5hut keeps all steps in one file", t.Path)
	case pattern && t.Convention == Splash && !strings.HasSuffix(t.Path, perStepEnding):
		return "", errs.Invalid("series: %s: libSplash names its files BASE%s", t.Path, perStepEnding)
	case pattern:
		return t.Path, nil
	case t.Convention == H5hut || strings.HasSuffix(t.Path, ".h5"):
		return "", nil
	}
	return t.Path + perStepEnding, nil
}

// Files returns the target's one file, whether it exists or not, or else those of its files that exist.
func (t Target) Files() ([]string, error) {
	pattern, err := t.pattern()
	if err != nil {
		return nil, err
	} else if pattern == "" {
		return []string{t.Path}, nil
	}
	return filesPerStep(pattern)
}

// writer is what differs between the conventions. All ranks make all its calls.
type writer interface {
	editable
	// begin starts a step, and returns its group.
	begin(step int) (*h5.Group, error)
	// create makes the columns' datasets and stores their attributes.
	create(step *h5.Group, columns []*column) error
}

// conversion is one rank's part of Convert.
type conversion struct {
	Target
	ctx    context.Context
	source *Series
	writer writer
	told   map[string]bool

	root   *h5.File // of the last step
	rooted map[string]attribute
	groups map[string]attributes // of the step's groups that no record has taken yet, by their path in it

	blocks int // dealt out to the ranks so far
	buffer dtype.Raw
}

// Convert writes the series in another convention, or in its own, which merges a file per rank. It
// keeps every value, and attributes and geometry where the target has a place for them. Each rank
// holds one block of elements at a time.
//
// Files that exist are replaced, each as its first step ends. All ranks of to.Comm call it, each on
// its own Series, and a fault on one is an error on all.
func (s *Series) Convert(ctx context.Context, to Target) error {
	v := &conversion{Target: to, ctx: ctx, source: s, told: map[string]bool{}}
	v.Comm = cmp.Or(v.Comm, comm.Self())
	pattern, err := to.pattern()
	if err != nil {
		return err
	}
	if len(s.Steps) == 0 {
		return s.wrap("convert", errs.Invalid("it has no steps"))
	}
	switch to.Convention {
	case Splash:
		v.writer, err = newSplashWriter(v, strings.TrimSuffix(cmp.Or(pattern, to.Path), perStepEnding))
	case H5hut:
		v.writer, err = newH5hutWriter(v)
	default:
		v.writer, err = newOpenPMDWriter(v, cmp.Or(pattern, to.Path))
	}
	if err != nil {
		return err
	}
	for i := 0; err == nil && i < len(s.Steps); i++ {
		err = v.step(s.Steps[i])
	}
	return finish(v.writer, err)
}

func (v *conversion) agree(op string, err error) error {
	return v.Comm.Agree(op, v.source.source, cmp.Or(err, v.ctx.Err()), nil, nil)
}

func (v *conversion) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if v.Notice != nil && v.Comm.Rank() == 0 && !v.told[text] {
		v.told[text] = true
		v.Notice(text)
	}
}

func (v *conversion) step(number int) (err error) {
	var records []*Record
	step, err := v.source.Step(number)
	if err == nil {
		defer func() { err = errors.Join(err, step.Close()) }()
		records, err = step.Records()
	}
	if err == nil {
		err = step.within(func(g *h5.Group) error { return v.findGroups(g, records) })
	}
	if err := v.agree("read a step of", err); err != nil {
		return err
	}
	columns, err := v.columns(records)
	if err != nil {
		return err
	}
	to, err := v.writer.begin(number)
	if err == nil {
		err = v.writer.create(to, columns)
	}
	if err == nil {
		err = step.within(func(from *h5.Group) error { return v.carryRest(from, to, columns) })
	}
	if err := v.agree("lay out a step of", v.source.wrap(fmt.Sprint("convert step ", number, " of"), err)); err != nil {
		return err
	}
	for i := 0; err == nil && i < len(columns); i++ {
		err = v.copy(columns[i])
	}
	return v.agree("copy a step of", err)
}

// names hands out names that differ from each other.
type names map[string]bool

func (taken names) unique(name string) string {
	free := name
	for i := 2; taken[free]; i++ {
		free = fmt.Sprint(name, "_", i)
	}
	taken[free] = true
	return free
}

// join joins the parts of a name that are not empty.
func join(parts ...string) (name string) {
	for _, part := range parts {
		if name != "" && part != "" {
			name += "_"
		}
		name += part
	}
	return name
}
