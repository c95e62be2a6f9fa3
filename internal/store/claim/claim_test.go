package claim

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/vfs"
)

func take(path string) *Claim {
	c, err := Take(path)
	verdict.Try(err)
	return c
}

func TestAStalledWriterStopsBeforeItsSuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f")
		stalled := take(path)
		stalled.stop()
		follower, err := Follow(path, stalled.Token())
		verdict.Try(err)
		var lastWrite atomic.Int64
		var writers sync.WaitGroup
		for _, c := range []*Claim{stalled, follower} {
			writers.Go(func() {
				for ; c.Check() == nil; time.Sleep(7 * time.Millisecond) {
					lastWrite.Store(time.Now().UnixNano())
				}
			})
		}
		successor := take(path)
		defer successor.Release()
		started := time.Now()
		writers.Wait()
		if margin := started.Sub(time.Unix(0, lastWrite.Load())); margin < settling-validity {
			t.Errorf("it wrote %v before its successor started", margin)
		}
		stalled.Release()
		follower.Release()
		if _, err := Take(path); !errors.Is(err, vfs.ErrLocked) {
			t.Errorf("the successor's claim is gone: %v", err)
		}
	})
}

func TestOneOfSeveralRestartsWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		verdict.Try(os.WriteFile(filepath.Join(dir, ".f.lock"), nil, 0o600)) // its writer was killed as it made it
		var winners atomic.Int64
		var restarts sync.WaitGroup
		for i := range 12 {
			restarts.Go(func() {
				time.Sleep(time.Duration(i/3) * 2 * time.Second)
				c, err := Take(filepath.Join(dir, "f"))
				if err == nil {
					winners.Add(1)
					time.Sleep(time.Minute)
					c.Release()
				} else if !errors.Is(err, vfs.ErrLocked) {
					t.Error(err)
				}
			})
		}
		restarts.Wait()
		if left, _ := os.ReadDir(dir); winners.Load() != 1 || len(left) > 0 {
			t.Errorf("%d won, and left %v", winners.Load(), left)
		}
	})
}
