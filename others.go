package h5

import (
	"container/list"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// mostIdle is how many other files stay open although nothing uses them.
const mostIdle = 128

// family is a file that the caller opened, and the other files that it has led to, which are
// read-only and this rank's own. They share one gate, so a call may cross from one to another freely.
type family struct {
	// gate is held shared by every call, and exclusively by those that need a file at rest.
	gate sync.RWMutex

	head      *file
	territory territory
	outside   []string

	mu     sync.Mutex
	others map[otherKey]*other
	kept   int       // how many others are
	idle   list.List // of the others without users, least recently used first
}

type otherKey struct {
	location, name string // of the file that names it, and the name; or its own location alone
	raw            bool   // it is external storage
}

// other is an open file that another has named.
type other struct {
	keys  []otherKey
	raw   vfs.File
	file  *file // nil for external storage
	users int
	kept  bool // the caller has had a handle into it
	idle  *list.Element
}

// found starts the family of a file that the caller is opening.
func (f *file) found() {
	m := f.family
	m.head, m.territory = f, territoryOf(&f.opts)
	for _, dir := range f.opts.outside {
		m.outside = append(m.outside, m.territory.locate(dir))
	}
	if f.opts.File == nil {
		f.location = m.territory.locate(f.opts.Path)
	}
}

// borrow opens a file that f names, or finds it open. The caller holds the gate, and calls giveBack.
func (f *file) borrow(name string, raw bool) (*other, error) {
	m := f.family
	if name == "" {
		return nil, errs.New(fs.ErrNotExist, "the name of the file is empty")
	}
	key := otherKey{f.location, name, raw}
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.others[key]
	if o == nil {
		var err error
		if o, err = m.find(key); err != nil {
			return nil, err
		}
		m.index(o, key)
	}
	if o.users++; o.idle != nil {
		m.idle.Remove(o.idle)
		o.idle = nil
	}
	return o, nil
}

func (m *family) index(o *other, key otherKey) {
	if m.others == nil {
		m.others = map[otherKey]*other{}
	}
	m.others[key], o.keys = o, append(o.keys, key)
}

// giveBack ends a borrow. Files that nothing uses or keeps are closed when there are too many.
func (m *family) giveBack(o *other) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.users--; o.users == 0 && !o.kept {
		o.idle = m.idle.PushBack(o)
	}
	for m.idle.Len() > min(mostIdle, max(m.head.opts.limits.OpenFiles-m.kept, 0)) {
		m.drop(m.idle.Front().Value.(*other))
	}
}

// find tries each place where a name may lead. The first place's error stands for them all.
func (m *family) find(key otherKey) (*other, error) {
	dirs := m.outside
	if key.location != "" {
		dirs = m.territory.dirs(key.location)
	}
	roots := slices.Concat(dirs, m.outside)
	var first error
	for _, location := range candidates(m.territory, dirs, key.name) {
		opened, err := m.territory.open(location, roots)
		if err == nil {
			return m.adopt(opened, location, key.raw)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errOutside) {
			return nil, err
		}
		if first == nil {
			first = err
		}
	}
	if first == nil {
		first = errOutside
	}
	return nil, first
}

// adopt takes over an open file, unless the family has it already.
func (m *family) adopt(opened vfs.File, location string, raw bool) (*other, error) {
	key := otherKey{location: location, raw: raw}
	if o := m.others[key]; o != nil {
		return o, opened.Close()
	}
	o := &other{raw: opened}
	if location == m.head.location && !raw {
		o.file, o.kept = m.head, true
		return o, opened.Close()
	}
	if !raw {
		if locker, ok := opened.(vfs.Locker); ok {
			if err := locker.LockReader(); err != nil {
				return nil, errors.Join(err, opened.Close())
			}
		}
		o.file = &file{family: m, name: vfs.Redact(location), location: location}
		o.file.opts = fileOptions{Options: store.Options{Path: location, File: opened}, limits: m.head.opts.limits, cacheGrowth: m.head.opts.cacheGrowth}
		if err := o.file.open(); err != nil { // which closes it
			return nil, err
		}
		o.file.driver = m.head.driver
	}
	m.index(o, key)
	return o, nil
}

// drop forgets another file, and closes it if its own Close is not doing so.
func (m *family) drop(o *other) {
	for _, key := range o.keys {
		delete(m.others, key)
	}
	if o.idle != nil {
		m.idle.Remove(o.idle)
	}
	if o.file == m.head {
		return
	}
	if o.kept {
		m.kept--
	}
	// It was only read, so nothing is lost if closing fails.
	if o.file == nil {
		_ = o.raw.Close()
	} else if !o.file.closed {
		_ = o.file.shut(false)
	}
}

// releaseOthers, as f closes, closes the files that it has led to. The gate is held exclusively.
func (f *file) releaseOthers() {
	for _, o := range f.others {
		if f == f.head || o.file == f {
			f.drop(o)
		}
	}
}

// refreshOthers lets the other files catch up too. The gate is held exclusively.
func (f *file) refreshOthers() (err error) {
	for key, o := range f.others {
		switch {
		case !o.kept:
			f.drop(o)
		case key.name == "" && o.file != f:
			err = errors.Join(err, o.file.refresh())
		}
	}
	return err
}

// keep returns the root of a file that f names, which stays open until it or the family's head closes.
func (f *file) keep(name string) (place, error) {
	o, err := f.borrow(name, false)
	if err != nil {
		return place{}, errorAbout(name, err)
	}
	defer f.giveBack(o)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !o.kept {
		if f.kept >= f.opts.limits.OpenFiles {
			return place{}, errs.Limit("%s: links have led to %d open files; close the File of objects "+
				"that are done with, or raise Limits.OpenFiles", name, f.kept)
		}
		o.kept = true
		f.kept++
	}
	return o.file.top()
}

func (f *file) top() (place, error) {
	node, err := f.root.node()
	return place{f, node}, err
}
