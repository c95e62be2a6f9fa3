package vfs

import (
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"
)

// MemFS keeps files in memory, under the name "memory". It has no directories: any path is a name.
// Its files are a Locker, and goroutine ranks may share it. The zero value is empty and ready.
type MemFS struct {
	mu      sync.Mutex
	files   map[string]*inode
	journal *journal // nil unless a Recorder owns it
}

// Memory returns an empty MemFS.
func Memory() *MemFS { return new(MemFS) }

// inode is a file, which outlives its name while it is open.
type inode struct {
	mu      sync.RWMutex
	data    sparse
	readers int
	writing bool
}

// Name returns "memory".
func (*MemFS) Name() string { return "memory" }

// Open opens or creates a file.
func (m *MemFS) Open(path string, mode Mode) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.files[filepath.Clean(path)]
	switch {
	case mode < ReadOnly || mode > CreateNew:
		return nil, pathError("open", path, fs.ErrInvalid)
	case mode == CreateNew && node != nil:
		return nil, pathError("open", path, fs.ErrExist)
	case mode == CreateNew:
		node = new(inode)
		m.change(event{op: opLink, node: node, to: filepath.Clean(path)})
	case node == nil:
		return nil, pathError("open", path, fs.ErrNotExist)
	}
	return &memFile{fs: m, node: node, journal: m.journal, path: path, writable: mode != ReadOnly}, nil
}

// change takes the name e.from away and gives e.node the name e.to. Either may be empty.
func (m *MemFS) change(e event) {
	if m.files == nil {
		m.files = map[string]*inode{}
	}
	delete(m.files, e.from)
	if e.to != "" {
		m.files[e.to] = e.node
	}
	m.journal.add(e)
}

func (m *MemFS) move(op, from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.files[filepath.Clean(from)]
	if node == nil {
		return pathError(op, from, fs.ErrNotExist)
	}
	m.change(event{op: opLink, node: node, from: filepath.Clean(from), to: to})
	return nil
}

// Rename replaces to with from. Open handles keep the files they have.
func (m *MemFS) Rename(from, to string) error { return m.move("rename", from, filepath.Clean(to)) }

// Remove takes a file's name away.
func (m *MemFS) Remove(path string) error { return m.move("remove", path, "") }

// SyncDir succeeds.
func (m *MemFS) SyncDir(path string) error {
	m.journal.add(event{op: opSyncDir, to: filepath.Clean(path)})
	return nil
}

// Paths returns the names of all files, sorted.
func (m *MemFS) Paths() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.files))
}

// ReadFile returns a copy of a file's bytes.
func (m *MemFS) ReadFile(path string) ([]byte, error) {
	m.mu.Lock()
	node := m.files[filepath.Clean(path)]
	m.mu.Unlock()
	if node == nil {
		return nil, pathError("read", path, fs.ErrNotExist)
	}
	node.mu.RLock()
	defer node.mu.RUnlock()
	data := make([]byte, node.data.size)
	_, err := node.data.readAt(data, 0)
	return data, err
}

// WriteFile puts a copy of data at path, in place of any file there.
func (m *MemFS) WriteFile(path string, data []byte) {
	node := new(inode)
	node.data.writeAt(data, 0)
	m.journal.add(event{op: opWrite, node: node, data: data})
	m.journal.add(event{op: opSync, node: node})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(event{op: opLink, node: node, to: filepath.Clean(path)})
	_ = m.SyncDir(path) // cannot fail
}

type memFile struct {
	fs       *MemFS
	node     *inode
	journal  *journal
	path     string
	writable bool

	// The inode's mutex guards these.
	closed bool
	role   role
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	switch {
	case f.closed:
		return 0, pathError("read", f.path, fs.ErrClosed)
	case offset < 0:
		return 0, pathError("read", f.path, fs.ErrInvalid)
	}
	return f.node.data.readAt(p, offset)
}

// locked runs fn with the file to itself, unless it is closed.
func (f *memFile) locked(op string, fn func() error) error {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	if f.closed {
		return pathError(op, f.path, fs.ErrClosed)
	}
	return pathError(op, f.path, fn())
}

func (f *memFile) modify(op string, e event) error {
	return f.locked(op, func() error {
		switch {
		case !f.writable:
			return errReadOnly
		case e.offset < 0 || e.offset > math.MaxInt64-int64(len(e.data)):
			return fs.ErrInvalid
		}
		e.node = f.node
		e.apply(&f.node.data)
		f.journal.add(e)
		return nil
	})
}

func (f *memFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.modify("write", event{op: opWrite, offset: offset, data: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *memFile) Truncate(size int64) error {
	return f.modify("truncate", event{op: opTruncate, offset: size})
}

func (f *memFile) Size() (size int64, err error) {
	err = f.locked("stat", func() error {
		size = f.node.data.size
		return nil
	})
	return size, err
}

func (f *memFile) Sync() error {
	return f.locked("sync", func() error {
		f.journal.add(event{op: opSync, node: f.node})
		return nil
	})
}

func (f *memFile) Close() error {
	return f.locked("close", func() error {
		f.closed = true
		f.become(noRole)
		return nil
	})
}

func (f *memFile) become(r role) {
	switch f.role {
	case reader:
		f.node.readers--
	case writer:
		f.node.writing = false
	}
	switch f.role = r; r {
	case reader:
		f.node.readers++
	case writer:
		f.node.writing = true
	}
}

func (f *memFile) LockReader() error {
	return f.locked("lock", func() error {
		f.become(max(f.role, reader))
		return nil
	})
}

func (f *memFile) LockWriter() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	replaced := f.fs.files[filepath.Clean(f.path)] != f.node // so that writes would be lost
	return f.locked("lock", func() error {
		switch {
		case !f.writable:
			return errReadOnly
		case (f.node.writing || replaced) && f.role != writer:
			return ErrLocked
		}
		f.become(writer)
		return nil
	})
}

func (f *memFile) Alone() bool {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	return f.role == writer && f.node.readers == 0
}
