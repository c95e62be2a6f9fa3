package store

import (
	"fmt"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Step is a stage of the commit. Every flip of one step is durable before the next step starts.
type Step int

// The steps, in order.
const (
	grow    Step = iota // the superblock's end-of-file address
	Clear               // headers that straddle sectors: the second
	Unpin               // and then the first
	Prepare             // heap headers, raised link counts
	Publish             // anchors
	Retire              // old names, after a rename
	Release             // lowered link counts
	Note                // hints whose loss only leaks space, so that nothing waits for them
	steps
)

const (
	// headroom keeps the end-of-file address ahead of the data, because libhdf5 refuses to follow a
	// pointer past the address that it saw when it opened the file.
	headroom = 64 << 20
	// probeAfter is how much freed space justifies looking for readers. The look is an exclusive
	// lock, however brief, and a libhdf5 reader that arrives during it is turned away.
	probeAfter = 256 << 10
	// sortingCost is how much freed space, for each extent that is free already, justifies sorting them again.
	sortingCost = 256
)

type flip struct {
	addr int
	data []byte
}

type commitState struct {
	flips     [steps][]flip
	flushed   bool   // a commit has completed
	trailer   extent // the previous writer's trailer
	knownSize int    // a length past base that covers all that is published
}

// Flip queues a change in place, which must lie within one sector.
func (s *Store) Flip(step Step, addr int, b []byte) error {
	if len(b) > 0 && (s.base+addr)/SectorSize != (s.base+addr+len(b)-1)/SectorSize {
		return errs.Unsupported("changing %d bytes at %#x would not be atomic: they cross a sector; "+
			"make an editable copy with h5 repack", len(b), addr)
	}
	s.commit.flips[step] = append(s.commit.flips[step], flip{addr, append([]byte(nil), b...)})
	return nil
}

// Owed reports whether a commit has work even if nothing has changed: a created file has to take
// its name, and a flushed one has to be trimmed when it closes.
func (s *Store) Owed(closing bool) bool {
	if s.commit.flushed {
		return closing
	}
	return s.opts.Mode == Create
}

// durable reports whether a commit must survive a power cut. A file that did not exist and was
// never flushed has nothing to protect.
func (s *Store) durable(closing bool) bool {
	return !s.opts.NoSync && s.protects(closing)
}

func (s *Store) protects(closing bool) bool {
	brandNew := s.opts.Mode == Create && !s.opts.replacing
	return !brandNew || !closing || s.commit.flushed
}

// asksForErrors reports whether a commit has to sync its data even with NoSync: a file system that
// writes to a server later may tell of a full disk only then.
func (s *Store) asksForErrors(closing bool) bool {
	file, ok := s.file.(interface{ DefersErrors() bool })
	return ok && s.opts.NoSync && file.DefersErrors() && s.protects(closing)
}

// coherent reports whether other ranks see a write as soon as it returns.
func (s *Store) coherent() bool {
	cached, ok := s.file.(vfs.Cached)
	return !ok || cached.Coherent() || s.comm.Size() == 1
}

func (s *Store) sync() error {
	if err := s.file.Sync(); err != nil {
		return s.Fail(fmt.Errorf("sync: %w", err))
	}
	return nil
}

// Offer makes this rank's writes readable by ranks that call Accept after next meeting it.
func (s *Store) Offer() error {
	if err := s.Drain(); err != nil || s.coherent() || !s.Wrote() {
		return err
	}
	return s.sync()
}

// Accept is the reader's half of Offer.
func (s *Store) Accept() error {
	if s.coherent() || !s.Writable() {
		return nil
	}
	return s.sync()
}

// FinishWrites is what every rank does before it tells the committer that its data is written.
func (s *Store) FinishWrites(closing bool) error {
	sharesCache := s.comm.Rank() == 0 || s.Mapped() && s.comm.Nodes() == 1
	if s.Wrote() && (s.durable(closing) || s.asksForErrors(closing)) && !sharesCache && s.Drain() == nil {
		return s.sync()
	}
	return s.Offer()
}

// ShareSpace, on all ranks, hands on the committer's allocator after it has allocated or freed alone.
// The committer's extra numbers travel with it.
func (s *Store) ShareSpace(extra []int) ([]int, error) {
	if s.comm.Size() == 1 {
		return extra, nil
	}
	var message []int
	if s.comm.Rank() == 0 {
		message = append(append([]int{len(extra)}, extra...), s.space.export()...)
	}
	message, err := comm.BcastSlice(s.comm, message, 0)
	if err != nil {
		return nil, err
	}
	if s.comm.Rank() != 0 {
		s.space.adopt(message[1+message[0]:])
	}
	return message[1 : 1+message[0]], s.Accept()
}

// Commit, on the committer alone, publishes everything written and flipped since the last one.
// A closing commit also trims the file. Every rank then calls Committed.
func (s *Store) Commit(closing bool) error {
	err := s.Fail(s.publish(closing))
	s.commit.flips = [steps][]flip{}
	return err
}

func (s *Store) publish(closing bool) error {
	barrier := func() error {
		if s.durable(closing) && !s.opts.replacing { // nobody can see a replacement yet
			return s.sync()
		}
		return nil
	}
	if err := s.checkLength(); err != nil {
		return err
	}
	if err := s.vetRetired(); err != nil {
		return err
	}
	if old := s.commit.trailer; old.size > 0 && !s.commit.flushed {
		s.Write(old.addr, make([]byte, old.size)) // its space may be in use after this commit
	}
	var trailerAddr int
	var trailer []byte
	if closing {
		trailerAddr, trailer = s.planTrailer()
	}
	if err := s.Drain(); err != nil {
		return err
	}
	if err := s.moveEnd(closing); err != nil {
		return err
	}
	// Sync first: no flip may ever point at unwritten blocks.
	first := barrier
	if s.asksForErrors(closing) {
		first = s.sync
	}
	if err := first(); err != nil {
		return err
	}
	for step, flips := range s.commit.flips {
		for _, f := range flips {
			if err := s.put(f.data, f.addr); err != nil {
				return err
			}
		}
		if len(flips) > 0 && Step(step) != Note {
			if err := barrier(); err != nil {
				return err
			}
		}
	}
	if closing {
		if err := s.put(trailer, trailerAddr); err != nil {
			return err
		}
		if err := s.trim(); err != nil {
			return err
		}
	}
	if err := s.takeName(closing); err != nil {
		return err
	}
	if !closing {
		s.reclaim()
	}
	return s.Offer()
}

// reclaim moves what a commit dropped towards reuse.
func (s *Store) reclaim() {
	a := &s.space
	for _, e := range a.retired {
		a.waited += e.size
	}
	a.waiting, a.retired = append(a.waiting, a.retired...), a.retired[:0]
	if a.waited >= max(probeAfter, sortingCost*a.freeCount) {
		s.probe()
	}
	a.published.Store(a.end.Load())
	clear(a.reused)
}

func (s *Store) probe() {
	a := &s.space
	a.waited = 0
	if locker, ok := s.file.(vfs.Locker); ok && locker.Alone() {
		a.release()
	} else if len(a.waiting) > 2*maxExtents {
		a.waiting = coalesce(a.waiting)
	}
}

// rewind closes a file as it was at the last commit, without the headroom and with its free space.
func (s *Store) rewind() error {
	s.buffer.discard()
	s.space.rewind()
	s.commit.flips = [steps][]flip{}
	return s.Commit(true)
}

// Committed ends a successful commit on every rank.
func (s *Store) Committed() {
	s.commit.flushed, s.opts.replacing, s.opened = true, false, nil
	s.wrote.Store(false)
	if !s.opts.NoSync {
		s.usage.forget()
	}
}
