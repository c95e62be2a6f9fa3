package store

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store/claim"
	"github.com/h5/h5/vfs"
)

// Mode says what Open does.
type Mode int

// The modes.
const (
	ReadOnly Mode = iota
	ReadWrite
	Create
)

// Options are the arguments of Open.
type Options struct {
	FS   vfs.FS
	Path string
	File vfs.File // if set, it is used in place of opening Path
	Mode Mode
	Comm *comm.Comm // nil: one rank

	NoSync    bool
	Align     int    // of data that is at least half as large
	Truncated bool   // open a file that is shorter than its superblock says
	Root      []byte // for Create: the anchor of an empty root group
	UserBlock []byte // for Create

	target    string       // for a writer: Path with its symbolic links followed
	building  string       // for Create: the name of the open file until the first commit
	replacing bool         // the file takes Path's place at the first commit
	replaces  vfs.File     // the committer's lock on the file at Path until then
	claim     *claim.Claim // stands in for the writer's lock, where that does not work
}

func init() {
	comm.RegisterError(vfs.ErrLocked)
	comm.RegisterError(ErrFailed)
	comm.RegisterError(vfs.ErrInjected)
	comm.RegisterError(fs.ErrInvalid)
}

// NewScratch returns an empty, writable Store in memory.
func NewScratch() *Store {
	s, err := Open(Options{FS: vfs.Memory(), Path: "scratch", Mode: Create, Root: make([]byte, AnchorSize)})
	if err != nil {
		panic(err) // memory does not fail
	}
	return s
}

// Open opens or creates a file on all ranks. Rank 0 takes the locks and reads the first metadata.
func Open(opts Options) (*Store, error) {
	if opts.Comm == nil {
		opts.Comm = comm.Self()
	}
	s := &Store{opts: opts, comm: opts.Comm, file: opts.File}
	var err error
	if s.comm.Rank() == 0 {
		err = s.openFirst()
	}
	if s.comm.Size() > 1 {
		err = s.openOthers(err)
	}
	if err != nil {
		return nil, errors.Join(err, s.Abort())
	}
	return s, nil
}

func (s *Store) openFirst() error {
	var err error
	switch {
	case s.file != nil:
	case s.opts.Mode == Create:
		err = s.create()
	case s.opts.Mode == ReadWrite:
		s.file, err = s.openWriter(s.opts.Path, vfs.ReadWrite)
		if err == nil {
			err = s.resolve()
		}
	default:
		s.file, err = openLocked(s.opts.FS, s.opts.Path, vfs.ReadOnly)
	}
	if err != nil {
		return err
	}
	if s.opts.Mode != Create {
		if err := s.readSuperblock(); err != nil {
			return err
		}
	}
	s.startMapping()
	if s.Writable() {
		return s.startWriting()
	}
	return nil
}

func (s *Store) fileMode() vfs.Mode {
	if s.Writable() {
		return vfs.ReadWrite
	}
	return vfs.ReadOnly
}

func openLocked(fsys vfs.FS, path string, mode vfs.Mode) (vfs.File, error) {
	file, err := fsys.Open(path, mode)
	if err != nil {
		return nil, err
	}
	if locker, ok := file.(vfs.Locker); ok {
		lock := locker.LockWriter
		if mode == vfs.ReadOnly {
			lock = locker.LockReader
		}
		if err := lock(); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

// openWriter is openLocked, and claims the file if its lock does not keep other writers out.
func (s *Store) openWriter(path string, mode vfs.Mode) (vfs.File, error) {
	o := &s.opts
	file, err := openLocked(o.FS, path, mode)
	if err != nil || o.claim != nil || !claim.Needed(file, path) {
		return o.claim.Guard(file), err
	}
	// Start again once it is claimed: until then the last writer may change or replace it.
	if err = file.Close(); mode == vfs.CreateNew {
		err = errors.Join(err, o.FS.Remove(path))
	}
	if err == nil {
		o.claim, err = claim.Take(path)
	}
	if err == nil {
		file, err = openLocked(o.FS, path, mode)
	}
	if err != nil {
		return nil, err
	}
	return o.claim.Guard(file), nil
}

func (s *Store) startWriting() error {
	if s.super.Version >= 3 && s.super.Flags != 0 {
		return errs.Unsupported("another program has it open for writing, or died while it had; " +
			"make an editable copy with h5 repack")
	}
	if s.super.Version < 2 && s.super.DriverInfo != format.Undefined {
		return errs.Unsupported("it belongs to a set of files; make an editable copy with h5 repack")
	}
	a, end := &s.space, s.endAddress()
	if s.super.Root >= end {
		return errs.Corrupt("the root group at %#x lies past the end-of-file address %#x", s.super.Root, end)
	}
	if s.super.Version < 2 { // no checksum vouches for the address, and a writer that died leaves it too low
		end = max(end, int(s.size.Load()))
	}
	a.end.Store(int64(end))
	a.published.Store(int64(end))
	a.dirtyEnd, s.commit.knownSize = int(s.size.Load()), int(s.size.Load())
	if s.comm.Size() == 1 && s.Mapped() {
		s.blanks.from = alignUp(s.base+a.dirtyEnd, pageSize)
	}
	if s.opts.Mode == ReadWrite {
		var err error
		if s.commit.trailer, a.waiting, err = s.readTrailer(end); err != nil {
			return err
		}
		if len(a.waiting) > 0 {
			s.probe()
		}
	}
	if striped, ok := s.file.(vfs.Striped); ok && s.opts.Align == 0 && s.comm.Nodes() > 1 {
		s.opts.Align = striped.BlockSize()
	}
	return nil
}

// openOthers lets the other ranks join rank 0, whose outcome so far is err.
func (s *Store) openOthers(err error) error {
	const rootBytes = 1024
	var head []byte
	if s.comm.Rank() == 0 && err == nil {
		s.opened, err = s.ReadUpTo(s.super.Root, rootBytes)
		head = slices.Concat(s.super.Append(nil), s.opened, []byte(s.opts.building), []byte(s.opts.claim.Token()))
		err = cmp.Or(err, s.Offer())
	}
	op := [...]string{"open", "open for writing", "create"}[s.opts.Mode]
	if err := s.comm.Agree(op, "a file", err, nil, nil); err != nil {
		return err
	}
	if head, err = comm.BcastSlice(s.comm, head, 0); err != nil {
		return err
	}
	replacing := 0
	if s.opts.replacing {
		replacing = 1
	}
	facts, err := s.ShareSpace([]int{s.base, s.opts.Align, replacing, len(s.opened), len(s.opts.building), len(s.opts.claim.Token())})
	if err == nil && s.comm.Rank() != 0 { // rank 0 alone may have failed to sync
		s.base, s.opts.Align, s.opts.replacing = facts[0], facts[1], facts[2] == 1
		token := len(head) - facts[5]
		name := token - facts[4]
		s.opened, s.opts.building = head[name-facts[3]:name], string(head[name:token])
		err = s.join(head, string(head[token:]))
	}
	return s.comm.Agree(op, "a file", err, nil, nil)
}

func (s *Store) join(head []byte, token string) (err error) {
	if s.super, err = format.DecodeSuperblock(head); err != nil {
		return err
	}
	if s.file == nil {
		path := s.opts.Path
		if s.opts.replacing {
			path = s.opts.building
		}
		if s.file, err = s.opts.FS.Open(path, s.fileMode()); err != nil {
			return err
		}
	}
	if token != "" {
		if s.opts.claim, err = claim.Follow(s.opts.Path, token); err != nil {
			return err
		}
		s.file = s.opts.claim.Guard(s.file)
	}
	if err := s.measure(); err != nil {
		return err
	}
	s.startMapping()
	return nil
}
