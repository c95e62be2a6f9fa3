package splash

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Info describes a dataset or an attribute.
type Info struct {
	Name string
	Type dtype.Type // see TypeName
	Dims int        // 1 to 3; a scalar has one dimension of size 1
	Size Vec        // (0,0,0) for a null dataspace
}

// Bytes returns the size of the elements as they are stored, before any compression.
func (i Info) Bytes() int {
	if i.Type == nil {
		return 0
	}
	return domain.XYZ(i.Size.Volume(), i.Type.Size(), 1).Volume()
}

func infoOf(name string, t dtype.Type, shape []int) (Info, error) {
	size, err := domain.SizeOf(shape)
	if err != nil {
		return Info{}, errs.Unsupported("%s: %v", name, err)
	}
	return Info{Name: name, Type: t, Dims: max(len(shape), 1), Size: size}, nil
}

// EntryIDs returns the ids of the iterations: in ascending order, but from a serial collector in the
// order of their names, 10 before 2, as libSplash does.
func (c *Collector) EntryIDs() (ids []int, err error) {
	if c.filePerID() {
		ids, err = c.idsInDirectory()
	} else {
		err = c.use(0, func(f *h5.File) (err error) {
			ids, err = idsInFile(f)
			return err
		})
	}
	if c.parallel {
		slices.Sort(ids)
	}
	return ids, c.wrap("list", "", err)
}

// MaxID returns the highest id, or -1 if there is none.
func (c *Collector) MaxID() (int, error) {
	ids, err := c.EntryIDs()
	return highest(ids), err
}

// parseID accepts only the spelling that leads back to the same file or group.
func parseID(text string) (id int, ok bool) {
	id, err := strconv.Atoi(text)
	return id, err == nil && checkID(id) == nil && strconv.Itoa(id) == text
}

func (c *Collector) idsInDirectory() (ids []int, err error) {
	if c.closed {
		return nil, fs.ErrClosed
	}
	dir, prefix := filepath.Split(c.base + "_")
	entries, err := os.ReadDir(dir + ".")
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		number, hasSuffix := strings.CutSuffix(rest, ".h5")
		if id, ok := parseID(number); ok && hasPrefix && hasSuffix && !entry.IsDir() {
			ids = append(ids, id)
		}
	}
	if c.out != nil && !slices.Contains(ids, c.out.id) {
		ids = append(ids, c.out.id)
	}
	return ids, err
}

func idsInFile(f *h5.File) (ids []int, err error) {
	data, err := f.OpenGroup("data")
	if err != nil {
		return nil, err
	}
	for link, err := range data.Links(h5.ByName) {
		if err != nil {
			return nil, err
		}
		if id, ok := parseID(link.Name); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// EntriesForID lists the datasets of an iteration, however deep, in the order of their names.
func (c *Collector) EntriesForID(id int) (entries []Info, err error) {
	path := pathOf(id, "")
	err = c.use(id, func(f *h5.File) error {
		step, err := f.OpenGroup(path)
		if err != nil {
			return err
		}
		for o, err := range step.Walk() {
			if d, ok := o.(*h5.Dataset); ok && err == nil {
				var info Info
				info, err = infoOf(strings.TrimPrefix(d.Path(), path+"/"), d.Type(), d.Shape())
				entries = append(entries, info)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, c.wrap("list", path, err)
	}
	return entries, nil
}

// ReadMeta describes a dataset.
func (c *Collector) ReadMeta(id int, name string) (info Info, err error) {
	err = c.source(id, name)(func(d *h5.Dataset) (err error) {
		info, err = infoOf(name, d.Type(), d.Shape())
		return err
	})
	return info, c.wrap("describe", pathOf(id, name), err)
}

// MPISize returns the topology that the files record: with a file for each id, that of the highest.
// Before there is a file, it is the collector's own.
func (c *Collector) MPISize() (topology Vec, err error) {
	ids, err := c.EntryIDs()
	if err != nil || len(ids) == 0 && c.filePerID() {
		return c.opts.Topology, err
	}
	err = c.use(highest(ids), func(f *h5.File) (err error) {
		topology, err = readTopology(f)
		return err
	})
	return topology, c.wrap("read the topology of", "", err)
}

func readTopology(f *h5.File) (Vec, error) {
	header, err := f.OpenGroup("header")
	if err != nil {
		return Vec{}, err
	}
	topology, err := readVec(header, "mpi_size")
	if ranks := topology.Volume(); err == nil && (ranks == 0 || ranks > math.MaxInt32) {
		err = errs.Corrupt("%s: mpi_size is %v, which is no topology", f.Name(), topology)
	}
	return topology, err
}
