package store

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/h5/h5/vfs"
)

func (s *Store) endAddress() int { return s.super.EOF - s.super.Base }

// moveEnd makes the file long enough and queues the flip of the end-of-file address.
func (s *Store) moveEnd(closing bool) error {
	end, ahead := s.space.limit(), headroom
	if _, onDisk := s.file.(vfs.Mapper); !onDisk {
		ahead = headroom >> 10 // elsewhere a hole may cost what it spans
	}
	length := end
	switch {
	case closing && end == s.endAddress(), !closing && end+ahead/2 <= s.endAddress():
		return nil
	case !closing:
		// The length runs further ahead still: a reader may compare an old one with the new address.
		end, length = end+ahead, end+2*ahead
	}
	if err := s.measure(); err != nil {
		return err
	}
	if length > int(s.size.Load()) {
		err := s.setLength(length)
		if errors.Is(err, syscall.EFBIG) && !closing { // the data may still fit under the limit on a file's size
			end = max(s.space.limit(), s.endAddress())
			length, err = end, s.setLength(max(end, int(s.size.Load())))
		}
		if err != nil {
			return err
		}
	}
	s.commit.knownSize = max(s.commit.knownSize, length) // the commit may fail with either address in place
	step := grow
	if end < s.endAddress() {
		step = Publish
	}
	s.super.EOF = s.super.Base + end
	return s.Flip(step, 0, s.superblockBytes())
}

// superblockBytes encodes the superblock up to the root's symbol table entry, which belongs to
// whoever edits the root group.
func (s *Store) superblockBytes() []byte {
	b := s.super.Append(nil)
	if s.super.Version < 2 {
		entry := s.super.Sizes.Length + s.super.Sizes.Offset + 24
		return b[:len(b)-entry]
	}
	return b
}

// trim ends the file where its contents end.
func (s *Store) trim() error {
	end := s.space.limit()
	err := s.measure()
	if err == nil && int(s.size.Load()) != end {
		err = s.setLength(end)
	}
	if err == nil {
		s.commit.knownSize = end
	}
	return err
}

func (s *Store) setLength(length int) error {
	if err := s.file.Truncate(int64(s.base + length)); err != nil {
		return fmt.Errorf("set the length to %d: %w", s.base+length, err)
	}
	s.size.Store(int64(length))
	return nil
}
