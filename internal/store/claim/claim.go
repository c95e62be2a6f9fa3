// Package claim keeps two writers off one file where the file system's locks do not.
//
// A writer keeps a marker beside the file, and changes it every second. Another that finds a marker
// watches it: one that changes belongs to a live writer, and one that stays the same is replaced.
// No clocks of different machines are compared.
//
// Silence does not prove death, so safety rests on two other rules. A process writes only shortly
// after it has read its own token in the marker, and one that replaces a marker waits longer than
// that before it looks at the file.
package claim

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

const (
	pulse    = time.Second     // between changes of a live writer's marker
	silence  = 5 * time.Second // after which a marker may be replaced
	validity = time.Second     // of a look at the marker
	settling = 3 * time.Second // validity, and time for the writes begun within it to land
)

var errLost = errs.New(vfs.ErrLocked, "another writer has taken the file over, or its lock file was removed")

// Claim is the right to write a file. A nil Claim is that of a file which needs none.
type Claim struct {
	dir         *os.Root // so that the directory may be renamed
	name, token string
	stop        func() // ends the pulse; nil in a follower

	mu        sync.Mutex
	confirmed time.Time
}

// Needed reports whether file, locked for writing, is the system's file at path and is not safe from
// other writers.
func Needed(file vfs.File, path string) bool {
	system, ok := file.(interface{ Unguarded() string })
	return ok && system.Unguarded() == path
}

// Sibling returns the path of a hidden file beside the one at path.
func Sibling(path, extension string) string {
	const longestStem = 240 // leaves room for the affixes in a name of 255 bytes
	dir, name := filepath.Split(path)
	if len(name) > longestStem {
		name = fmt.Sprintf("%08x", format.Checksum([]byte(name)))
	}
	return dir + "." + name + extension
}

// Follow joins the claim that another process of the same job has taken.
func Follow(path, token string) (*Claim, error) {
	path, err := vfs.OS().(vfs.Replacer).Resolve(path)
	if err != nil {
		return nil, err
	}
	dir, name := filepath.Split(Sibling(path, ".lock"))
	root, err := os.OpenRoot(dir + ".")
	if err != nil {
		return nil, err
	}
	return &Claim{dir: root, name: name, token: token}, nil
}

// Take claims the file at path, or is vfs.ErrLocked. It returns nil, nil where the user may not make
// a marker, unless a live writer has one.
func Take(path string) (*Claim, error) {
	c, err := Follow(path, rand.Text())
	if err == nil {
		if err = c.take(); err == nil {
			return c, nil
		}
		c.Release()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

func (c *Claim) take() error {
	for {
		err := c.create(c.name)
		if err == nil {
			c.startPulse()
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := c.awaitSilence(); !errors.Is(err, fs.ErrNotExist) {
			if err != nil {
				return err
			}
			return c.replace()
		}
	}
}

func (c *Claim) create(name string) error {
	file, err := c.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_ = file.Chmod(0o644) // for other users, whatever the umask; some file systems have no modes
	_, err = file.WriteString(c.token + count(0))
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = c.dir.Remove(name)
	}
	return err
}

func count(n int) string { return fmt.Sprintf(" %016x\n", n) }

// awaitSilence watches another writer's marker.
func (c *Claim) awaitSilence() error {
	first, err := c.visit(os.O_RDONLY, nil)
	for start := time.Now(); err == nil && time.Since(start) < silence; {
		time.Sleep(pulse / 4)
		var current []byte
		if current, err = c.visit(os.O_RDONLY, nil); err == nil && !bytes.Equal(current, first) {
			return vfs.ErrLocked
		}
	}
	return err
}

// replace never leaves the name free, or a third writer could start without settling.
func (c *Claim) replace() error {
	spare := ".h5-lock-" + c.token
	if err := c.create(spare); err != nil {
		return err
	}
	if err := c.dir.Rename(spare, c.name); err != nil {
		_ = c.dir.Remove(spare)
		return err
	}
	c.startPulse()
	time.Sleep(settling)
	return c.Check()
}

// visit opens the marker afresh, which gets past the caches of NFS, and returns how it begins. If it
// is this claim's, it writes next after the token.
func (c *Claim) visit(flag int, next []byte) ([]byte, error) {
	file, err := c.dir.OpenFile(c.name, flag, 0)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, 256))
	if err == nil && next != nil && c.owns(text) {
		_, err = file.WriteAt(next, int64(len(c.token)))
	}
	return text, cmp.Or(err, file.Close())
}

func (c *Claim) owns(marker []byte) bool { return bytes.HasPrefix(marker, []byte(c.token)) }

func (c *Claim) startPulse() {
	quit := make(chan struct{})
	var pulsing sync.WaitGroup
	pulsing.Go(func() {
		for n := 1; ; n++ {
			select {
			case <-quit:
				return
			case <-time.After(pulse):
				_, _ = c.visit(os.O_RDWR, []byte(count(n))) // a failure is only silence
			}
		}
	})
	c.stop = sync.OnceFunc(func() { close(quit); pulsing.Wait() })
}

// Token returns what Follow needs, or "".
func (c *Claim) Token() string {
	if c == nil {
		return ""
	}
	return c.token
}

// Check must succeed just before each change to the file or its name.
func (c *Claim) Check() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	// The monotonic clock stops while a machine sleeps, and the wall clock may be set back.
	if now.Sub(c.confirmed) < validity && now.Round(0).Sub(c.confirmed) < validity {
		return nil
	}
	marker, err := c.visit(os.O_RDONLY, nil)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !c.owns(marker) {
		return errLost
	}
	if err == nil {
		c.confirmed = now
	}
	return err
}

// Release ends the claim, once the file is closed. A marker that it fails to remove only delays the next writer.
func (c *Claim) Release() {
	if c == nil {
		return
	}
	if c.stop != nil {
		if c.stop(); c.Check() == nil {
			_ = c.dir.Remove(c.name)
		}
	}
	_ = c.dir.Close()
}
