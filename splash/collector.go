package splash

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
)

// Mode says how a collector uses its files. Every mode can read.
type Mode int

// The modes: libSplash's FAT_READ, FAT_READ_MERGED, FAT_CREATE and FAT_WRITE.
const (
	ModeRead       Mode = iota
	ModeReadMerged      // the files of all positions as one; the same as ModeRead for a parallel collector
	ModeCreate          // replaces each file that it writes to
	ModeWrite           // adds to files, and creates those that are missing
)

// Options are the settings of a collector. The zero value suits one rank, or ranks in a row along x.
type Options struct {
	// Topology is the number of ranks along each axis, where rank = x + X·(y + Y·z). Readers need none.
	Topology Vec
	// Position picks a serial collector's file.
	Position Vec
	// Compression shuffles and deflates the datasets that are written.
	Compression bool
	// MaxFileHandles bounds the files that are open for reading, or nothing if it is 0.
	MaxFileHandles int
	// File applies to every file: h5.NoSync, h5.Align, h5.Storage and so on.
	File []h5.FileOption
}

// Collector is an open set of libSplash files. One that only reads is safe for concurrent use, so
// long as its ranks make their collective calls in one order.
type Collector struct {
	*collector
	position Vec
}

// collector is what the views made by At share.
type collector struct {
	comm     *comm.Comm
	base     string
	mode     Mode
	opts     Options
	parallel bool
	layout   []h5.DatasetOption
	readers  *domain.Files
	closed   bool

	out     *output         // the file being written, if any
	blocks  []block         // of every rank, in the last write that gathered them
	written map[string]bool // the files that ModeCreate has already replaced
}

// OpenParallel opens the files BASE_ID.h5, each shared by the ranks of c, which all make the call.
// A base that ends in ".h5" names one file for all ids.
func OpenParallel(c *comm.Comm, base string, mode Mode, opts Options) (*Collector, error) {
	if c == nil {
		c = comm.Self()
	}
	if opts.Topology == (Vec{}) {
		opts.Topology = domain.XYZ(c.Size(), 1, 1)
	}
	if mode == ModeReadMerged {
		mode = ModeRead
	}
	opts.Position = Vec{}
	return open(&collector{comm: c, base: base, mode: mode, opts: opts, parallel: true})
}

// OpenSerial opens the file BASE_X_Y_Z.h5 of opts.Position, or with ModeReadMerged those of every
// position. A base that ends in ".h5" names the file itself.
func OpenSerial(base string, mode Mode, opts Options) (*Collector, error) {
	if mode == ModeReadMerged {
		return OpenMerged(nil, base, opts)
	}
	if opts.Topology == (Vec{}) {
		opts.Topology = one
	}
	return open(&collector{comm: comm.Self(), base: base, mode: mode, opts: opts})
}

// OpenMerged is OpenSerial with ModeReadMerged for the ranks of c, however many wrote the files. As
// on a parallel collector they read together, and each learns of any other's failure.
func OpenMerged(c *comm.Comm, base string, opts Options) (*Collector, error) {
	if c == nil {
		c = comm.Self()
	}
	opts.Position = Vec{}
	return open(&collector{comm: c, base: base, mode: ModeReadMerged, opts: opts})
}

func open(shared *collector) (*Collector, error) {
	c := &Collector{shared, shared.opts.Position}
	c.opts.File = slices.Clip(slices.Clone(c.opts.File))
	c.readers, c.written = domain.NewFiles(c.opts.MaxFileHandles, c.opts.File...), map[string]bool{}
	if c.opts.Compression {
		c.layout = []h5.DatasetOption{h5.Filters(filter.Shuffle(), filter.Gzip(1))}
	}
	err := c.checkOptions()
	if err == nil && !c.writable() {
		err = c.probe()
	}
	if c.writable() {
		c.comm.Record("open with a topology", c.base, digest(int(c.mode), c.opts.Topology), nil)
	}
	if err = c.comm.Agree("open", c.base, err, nil, nil); err == nil && c.writable() && !c.filePerID() {
		err = c.openOutput(c.fileName(0))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("splash: open %s: %w", c.base, err), c.readers.Close())
	}
	return c, nil
}

func (c *Collector) checkOptions() error {
	topology := c.opts.Topology
	switch {
	case c.mode < ModeRead || c.mode > ModeWrite:
		return errs.Invalid("there is no mode %d", c.mode)
	case c.base == "":
		return errs.Invalid("the base name is empty")
	case c.opts.MaxFileHandles < 0:
		return errs.Invalid("MaxFileHandles is negative")
	case !c.writable():
	case c.parallel && topology.Volume() != c.comm.Size():
		return errs.Invalid("the topology %v does not have %d ranks", topology, c.comm.Size())
	case domain.RankAt(topology, c.position) == comm.NoRank:
		return errs.Invalid("the position %v is outside the topology %v", c.position, topology)
	case !c.parallel && c.fullName() && topology != one:
		return errs.Invalid("the ranks of the topology %v cannot each write this one file; drop the .h5", topology)
	}
	return nil
}

// probe checks that there is something to read, and takes a serial set's topology from its header.
func (c *Collector) probe() error {
	if c.filePerID() {
		ids, err := c.idsInDirectory()
		if err == nil && len(ids) == 0 {
			err = errs.New(fs.ErrNotExist, "there is no file %s_ID.h5", c.base)
		}
		return err
	}
	return c.use(0, func(f *h5.File) (err error) {
		if !c.parallel {
			c.opts.Topology, err = readTopology(f)
		}
		return err
	})
}

// At returns a view of a merged collector whose plain reads, attributes, listings and local domains
// come from the file of another position than (0,0,0). It needs no closing. Any other collector has
// one position, and returns itself.
func (c *Collector) At(position Vec) *Collector {
	if c.mode != ModeReadMerged {
		return c
	}
	return &Collector{c.collector, position}
}

// Flush commits what has been written. All ranks call it.
func (c *Collector) Flush() error {
	if c.closed {
		return c.wrap("flush", "", fs.ErrClosed)
	}
	if c.out == nil {
		return nil
	}
	return c.out.file.Flush()
}

// Close commits what has been written and releases the files. All ranks call it.
func (c *Collector) Close() error { return c.release("close", (*h5.File).Close) }

// Abort releases the files and drops what has not been committed. It does not wait for other ranks.
func (c *Collector) Abort() error { return c.release("abort", (*h5.File).Abort) }

func (c *Collector) release(op string, end func(*h5.File) error) error {
	if c.closed {
		return c.wrap(op, "", fs.ErrClosed)
	}
	c.closed = true
	return errors.Join(c.endOutput(end), c.readers.Close())
}

func (c *Collector) writable() bool  { return c.mode == ModeCreate || c.mode == ModeWrite }
func (c *Collector) fullName() bool  { return strings.HasSuffix(c.base, ".h5") }
func (c *Collector) filePerID() bool { return c.parallel && !c.fullName() }

func (c *Collector) fileName(id int) string {
	switch {
	case c.fullName():
		return c.base
	case c.parallel:
		return c.base + "_" + strconv.Itoa(id) + ".h5"
	}
	return fmt.Sprintf("%s_%d_%d_%d.h5", c.base, c.position.X, c.position.Y, c.position.Z)
}

// pathOf returns where a dataset or group of an iteration is, or with no name the iteration's group.
func pathOf(id int, name string) string {
	if name == "" {
		return "/data/" + strconv.Itoa(id)
	}
	return "/data/" + strconv.Itoa(id) + "/" + name
}

func checkID(id int) error {
	if id < math.MinInt32 || id > math.MaxInt32 {
		return errs.New(errs.ErrRange, "the id %d does not fit 32 bits", id)
	}
	return nil
}

// use calls fn with the file of an id. It is local.
func (c *Collector) use(id int, fn func(*h5.File) error) error {
	name := c.fileName(id)
	if c.out != nil && c.out.name == name {
		return fn(c.out.file)
	}
	return c.readers.Use(name, fn)
}

func (c *Collector) source(id int, name string) domain.Source {
	return func(fn func(*h5.Dataset) error) error {
		return c.use(id, func(f *h5.File) error {
			d, err := f.OpenDataset(pathOf(id, name))
			if err != nil {
				return err
			}
			return fn(d)
		})
	}
}

// wrap names the operation and object in an error, unless package h5 already has.
func (c *Collector) wrap(op, path string, err error) error {
	return convention.Wrap("splash", op, c.base, path, err)
}

// digest sums up arguments that must be the same on all ranks.
func digest(first int, rest ...Vec) uint64 {
	const prime = 0x100000001b3
	sum := uint64(first + 1)
	for _, v := range rest {
		for _, n := range [...]int{v.X, v.Y, v.Z} {
			sum = (sum*prime ^ uint64(n)) * prime
		}
	}
	return sum
}
