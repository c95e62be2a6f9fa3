package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

// worthAuditing is how many freed bytes pay for an audit of a file of any size.
const worthAuditing = 1 << 20

// Auditor follows every pointer of the published file. It reports whether it found no fault, and
// tells shared of each range that two structures claim. It fails only if the storage does.
type Auditor func(shared func(addr, end int)) (sound bool, err error)

// audit keeps an edit from spreading damage. Structures without a checksum can point at their
// neighbours unnoticed, so the space that they name is neither reused nor overwritten on their word.
type audit struct {
	auditor   Auditor
	inherited int // the end of what the file held when it was opened
	needed    atomic.Bool

	mu          sync.Mutex
	done, sound bool
	shared      []extent
	asked       int // bytes that Trusts has been asked about
}

// SetAuditor is called once, before a file that already existed is edited.
func (s *Store) SetAuditor(a Auditor) { s.audit.auditor, s.audit.inherited = a, s.space.publishedEnd() }

// Distrust notes that a structure without a checksum has been read.
func (s *Store) Distrust() {
	if a := &s.audit; s.opts.Mode == ReadWrite && !a.needed.Load() {
		a.needed.Store(true)
	}
}

// run audits the file unless that is done. The caller holds mu.
func (a *audit) run() (err error) {
	if !a.done {
		a.sound, err = a.auditor(func(addr, end int) { a.shared = append(a.shared, extent{addr, end - addr}) })
		a.done = err == nil
	}
	return err
}

// doubts reports whether what lies at addr is named by structures that may be damaged unnoticed.
func (a *audit) doubts(addr int) bool {
	return a.needed.Load() && a.auditor != nil && addr < a.inherited
}

// Unaudited reports whether CheckOverwrite would first have to read all the metadata.
func (s *Store) Unaudited(addr int) bool {
	a := &s.audit
	if !a.doubts(addr) {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.done
}

// ShareAudit, on all ranks, has the committer audit the file for them all.
func (s *Store) ShareAudit() (err error) {
	a := &s.audit
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.comm.Rank() == 0 {
		err = a.run()
	}
	if err = s.comm.Agree("audit", "the file", err, nil, nil); err == nil {
		a.shared, err = comm.BcastSlice(s.comm, a.shared, 0)
		a.done = err == nil
	}
	return err
}

// CheckOverwrite refuses to change n bytes at addr in place if something else lies there too.
func (s *Store) CheckOverwrite(addr, n int) error {
	a := &s.audit
	if !a.doubts(addr) {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.run(); err != nil {
		return err
	}
	if slices.ContainsFunc(a.shared, func(e extent) bool { return e.addr < addr+n && addr < e.addr+e.size }) {
		return errs.Corrupt("its data at %#x overlaps something else; copy what can be read with h5 check --salvage", addr)
	}
	return nil
}

// Inherited reports whether addr lies in what the file held when it was opened.
func (s *Store) Inherited(addr int) bool { return addr < s.audit.inherited }

// Trusts reports whether n inherited bytes may be given up on the word of pointers that have no
// checksum. That takes an audit, which waits until enough has been at stake to pay for it.
func (s *Store) Trusts(n int) (_ bool, err error) {
	a := &s.audit
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.asked += n; a.pays(a.asked) {
		err = a.run()
	}
	return a.done && a.sound, err
}

func (a *audit) pays(freed int) bool { return freed > min(a.inherited>>10, worthAuditing) }

// vetRetired leaks the inherited space that a commit is about to free, unless the file proves sound.
func (s *Store) vetRetired() error {
	a := &s.audit
	if !a.needed.Load() || a.auditor == nil {
		return nil
	}
	inherited, freed := func(e extent) bool { return e.addr < a.inherited }, 0
	for _, e := range s.space.retired {
		if inherited(e) {
			freed += e.size
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pays(freed) {
		if err := a.run(); err != nil {
			return err
		}
	}
	if !a.sound {
		s.space.retired = slices.DeleteFunc(s.space.retired, inherited)
	}
	return nil
}

// checkLength fails if another program has cut off part of what is published.
func (s *Store) checkLength() error {
	if err := s.measure(); err != nil {
		return err
	}
	if size := int(s.size.Load()); size < s.commit.knownSize {
		return errs.Corrupt("the file shrank from %d to %d bytes while it was open", s.base+s.commit.knownSize, s.base+size)
	}
	return nil
}
