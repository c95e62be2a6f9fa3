package h5hut

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
)

// StepNameFormat names the group of a step: Prefix, "#", and the number padded with zeros to Width.
type StepNameFormat struct {
	Prefix string
	Width  int
}

var (
	defaultFormat = StepNameFormat{"Step", 1}
	errNoStep     = errs.Invalid("no step is set; call SetStep first")
)

// Name returns the name of a step's group.
func (s StepNameFormat) Name(step int) string { return fmt.Sprintf("%s#%0*d", s.Prefix, s.Width, step) }

// parseStep splits a name, if some format gives it.
func parseStep(name string) (format StepNameFormat, step int, ok bool) {
	at := strings.LastIndexByte(name, '#')
	step, err := strconv.Atoi(name[at+1:])
	format = StepNameFormat{name[:max(at, 0)], len(name) - at - 1}
	return format, step, at >= 0 && err == nil && format.Width <= maxName && format.Name(step) == name
}

// inferFormat returns the format of most of the names in root. The file does not record it.
func inferFormat(root *h5.Group) (StepNameFormat, error) {
	type evidence struct {
		names, shortest int
		padded          bool
	}
	seen, best := map[string]evidence{}, defaultFormat
	for link, err := range root.Links(h5.ByName) {
		if err != nil {
			return best, err
		}
		format, step, ok := parseStep(link.Name)
		if !ok {
			continue
		}
		e := seen[format.Prefix]
		if e.names++; e.names == 1 || format.Width < e.shortest {
			e.shortest = format.Width
		}
		e.padded = e.padded || format.Width > len(strconv.Itoa(step))
		seen[format.Prefix] = e
		if lead := e.names - seen[best.Prefix].names; lead > 0 || lead == 0 && format.Prefix == defaultFormat.Prefix {
			best.Prefix = format.Prefix
		}
	}
	if e := seen[best.Prefix]; e.padded {
		best.Width = e.shortest
	}
	return best, nil
}

// GetStepNameFormat returns the format that was set, or else inferred, or else ("Step", 1).
func (f *File) GetStepNameFormat() StepNameFormat { return f.format }

// SetStepNameFormat changes the format for the steps that are set or listed from here on.
func (f *File) SetStepNameFormat(prefix string, width int) error {
	err := checkName(prefix + "#" + strings.Repeat("0", min(max(width, 1), maxName)))
	if width < 0 {
		err = errs.Invalid("the width %d is negative", width)
	}
	if err == nil {
		f.format = StepNameFormat{prefix, max(width, 1)}
	}
	return f.done("set the step name format of", "", err)
}

// SetStep commits the current step and enters another. In a writable file all ranks call it, and a
// missing step is created; otherwise that is fs.ErrNotExist. Views stay as they are.
func (f *File) SetStep(step int) error {
	name := f.format.Name(step)
	return f.done("set the step", name, f.enter(step, name))
}

func (f *File) enter(number int, name string) error {
	if f.step != nil && f.step.Path()[1:] == name && !f.closed {
		return nil
	}
	if f.step != nil && f.dirty {
		if err := f.commit(); err != nil {
			return err
		}
	}
	var g *h5.Group
	err := fs.ErrExist
	if f.mode != ReadOnly {
		g, err = f.file.CreateGroup(name)
		f.dirty = f.dirty || err == nil
	}
	if errors.Is(err, fs.ErrExist) {
		g, err = f.file.OpenGroup(name)
	}
	if err == nil {
		f.step, f.number, f.declared = g, number, -1
	}
	return err
}

// GetStep returns the current step, if one is set.
func (f *File) GetStep() (step int, ok bool) { return f.number, f.step != nil }

// HasStep reports whether a step exists.
func (f *File) HasStep(step int) (bool, error) {
	name := f.format.Name(step)
	has, err := found(f.file.OpenGroup(name))
	return has, f.done("look up", name, err)
}

// Steps returns the numbers of the steps, ascending.
func (f *File) Steps() (steps []int, err error) {
	groups, err := members[*h5.Group](f.file.Group, "/", func(name string) bool {
		_, step, ok := parseStep(name)
		return ok && f.format.Name(step) == name
	})
	for _, g := range groups {
		_, step, _ := parseStep(path.Base(g.Path()))
		steps = append(steps, step)
	}
	slices.Sort(steps)
	return steps, f.done("list the steps of", "", err)
}

// GetNumSteps returns the number of steps.
func (f *File) GetNumSteps() (int, error) {
	steps, err := f.Steps()
	return len(steps), err
}

// DeleteStep removes a step. If it is the current one, no step is set afterwards.
func (f *File) DeleteStep(step int) error {
	name := f.format.Name(step)
	err := f.remove(name)
	if err == nil && f.step != nil && f.step.Path()[1:] == name {
		f.step = nil
	}
	return f.changed("delete", name, err)
}

func (f *File) remove(path string) error {
	if f.mode == AppendOnly {
		return errs.New(fs.ErrPermission, "the file is open for appending only")
	}
	return f.file.Remove(path)
}

// inStep returns the path of something in the current step, for messages.
func (f *File) inStep(name string) string {
	switch {
	case f.step == nil:
		return name
	case name == "":
		return f.step.Path()
	}
	return f.step.Path() + "/" + name
}
