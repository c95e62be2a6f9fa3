package vfs

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"sync"
)

// sectorSize is the most that a disk writes whole or not at all.
const sectorSize = 512

// Recorder is a MemFS, for tests, that remembers every change and sync, and can show what a disk
// would hold after a crash at any point. The points are numbered from 0 to Len.
type Recorder struct{ *MemFS }

// NewRecorder returns an empty Recorder. What WriteFile puts there is durable once it returns.
func NewRecorder() *Recorder { return &Recorder{&MemFS{journal: new(journal)}} }

// Len returns the number of writes, truncations, syncs and changes of name so far.
func (r *Recorder) Len() int { return len(r.journal.all()) }

// Kill returns the files as they were after the first n events: what a killed process leaves.
func (r *Recorder) Kill(n int) *MemFS { return replay(r.first(n), nil) }

// PowerCut returns what a power cut after the first n events might leave. Of what was not synced,
// each 512-byte sector holds any one of its versions, a file has any one of its lengths, and each
// directory has kept some first part of its changes. The same seed gives the same result.
func (r *Recorder) PowerCut(n int, seed uint64) *MemFS {
	return replay(r.first(n), rand.New(rand.NewPCG(seed, uint64(n))))
}

func (r *Recorder) first(n int) []event {
	events := r.journal.all()
	return events[:min(max(n, 0), len(events))]
}

type eventOp int

const (
	opWrite eventOp = iota
	opTruncate
	opSync
	opLink
	opSyncDir
)

type event struct {
	op       eventOp
	node     *inode
	offset   int64 // the new size, for opTruncate
	data     []byte
	from, to string
}

func (e *event) apply(s *sparse) {
	switch e.op {
	case opWrite:
		s.writeAt(e.data, e.offset)
	case opTruncate:
		s.truncate(e.offset)
	}
}

// scope is what must be synced to make an event durable: a file or a directory.
type scope struct {
	node *inode
	dir  string
}

func (e *event) scope() scope {
	switch {
	case e.op < opLink:
		return scope{node: e.node}
	case e.to == "":
		return scope{dir: filepath.Dir(e.from)}
	}
	return scope{dir: filepath.Dir(e.to)}
}

type journal struct {
	mu     sync.Mutex
	events []event
}

// add does nothing to a nil journal.
func (j *journal) add(e event) {
	if j == nil {
		return
	}
	e.data = bytes.Clone(e.data)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, e)
}

func (j *journal) all() []event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.events
}

// replay builds the files that events lead to. With a source of chance it loses what was not synced.
func replay(events []event, chance *rand.Rand) *MemFS {
	lastSync := map[scope]int{}
	for i, e := range events {
		if e.op == opSync || e.op == opSyncDir {
			lastSync[e.scope()] = i
		}
	}
	disk := Memory()
	copies := map[*inode]*inode{}
	unsynced := map[*inode][]event{}
	var damaged []*inode // in a fixed order, for the seed's sake
	stopped := map[scope]bool{}
	for i, e := range events {
		if copies[e.node] == nil {
			copies[e.node] = new(inode)
		}
		where := e.scope()
		durable := chance == nil || i < lastSync[where]
		e.node = copies[e.node]
		switch {
		case e.op == opSync || e.op == opSyncDir:
		case e.op == opLink:
			if stopped[where] = !durable && (stopped[where] || chance.IntN(3) == 0); !stopped[where] {
				disk.change(e)
			}
		case durable:
			e.apply(&e.node.data)
		default:
			if unsynced[e.node] == nil {
				damaged = append(damaged, e.node)
			}
			unsynced[e.node] = append(unsynced[e.node], e)
		}
	}
	for _, node := range damaged {
		applySome(&node.data, unsynced[node], chance)
	}
	return disk
}

// applySome stops the file's length, and each of its sectors, at a random one of the events.
func applySome(s *sparse, events []event, chance *rand.Rand) {
	survival := chance.Float64() // so that some cuts lose nearly everything and some nearly nothing
	kept := func() int {
		if chance.Float64() < survival {
			return len(events)
		}
		return chance.IntN(len(events))
	}
	size, sizeKept := s.size, kept()
	sectorKept := map[int64]int{}
	for i, e := range events {
		if e.op == opTruncate && i < sizeKept {
			size = e.offset
			s.truncate(size)
		} else if len(e.data) > 0 && i < sizeKept {
			size = max(size, e.offset+int64(len(e.data)))
		}
		for data, at := e.data, e.offset; len(data) > 0; {
			n := min(len(data), int(sectorSize-at%sectorSize))
			if _, chosen := sectorKept[at/sectorSize]; !chosen {
				sectorKept[at/sectorSize] = kept()
			}
			if i < sectorKept[at/sectorSize] {
				s.writeAt(data[:n], at)
			}
			data, at = data[n:], at+int64(n)
		}
	}
	s.truncate(size)
}
