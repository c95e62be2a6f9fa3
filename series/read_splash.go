package series

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/splash"
)

// openFiles bounds the files of a set that the collector, and its reader, each keep open.
const openFiles = 256

type splashReader struct {
	collector *splash.Collector
	files     *domain.Files
	base      string
	layout    Layout
	topology  domain.Vec // of the files of a step
}

func openSplash(s *Series, opts []h5.FileOption) (_ reader, err error) {
	r := &splashReader{files: domain.NewFiles(openFiles, opts...), base: s.path, layout: s.Layout, topology: domain.XYZ(1, 1, 1)}
	options := splash.Options{MaxFileHandles: openFiles, File: opts}
	if s.Layout != FilePerRank {
		r.collector, err = splash.OpenParallel(nil, s.path, splash.ModeRead, options)
		return r, err
	}
	if r.collector, err = splash.OpenMerged(nil, s.path, options); err != nil {
		return nil, err
	}
	if r.topology, err = r.collector.MPISize(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *splashReader) Close() error { return errors.Join(r.collector.Close(), r.files.Close()) }

func (r *splashReader) view(file int) *splash.Collector {
	return r.collector.At(domain.Position(r.topology, file))
}

func (r *splashReader) fileName(id, file int) string {
	switch r.layout {
	case FilePerStep:
		return fmt.Sprintf("%s_%d.h5", r.base, id)
	case FilePerRank:
		at := domain.Position(r.topology, file)
		return fmt.Sprintf("%s_%d_%d_%d.h5", r.base, at.X, at.Y, at.Z)
	}
	return r.base
}

// steps asks every file, so that one that is missing shows at once.
func (r *splashReader) steps() ([]int, error) {
	all := map[int]bool{}
	for file := range r.topology.Volume() {
		ids, err := r.view(file).EntryIDs()
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			all[id] = true
		}
	}
	return slices.Collect(maps.Keys(all)), nil
}

func (r *splashReader) list(step *Step) error {
	id := step.Number
	step.within = func(fn func(*h5.Group) error) error {
		return r.files.Use(r.fileName(id, 0), func(f *h5.File) error {
			g, err := f.OpenGroup("/data/" + strconv.Itoa(id))
			if err != nil {
				return err
			}
			return fn(g)
		})
	}
	infos := map[string][]splash.Info{}
	for file := range r.topology.Volume() {
		entries, err := r.view(file).EntriesForID(id)
		if err != nil {
			return err
		}
		for _, info := range entries {
			infos[info.Name] = append(infos[info.Name], info)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		step.entries = append(step.entries, entry{name, func() (*Record, error) { return r.record(step, name, infos[name]) }})
	}
	return nil
}

// record looks up a dataset, of which infos has what each file says.
func (r *splashReader) record(step *Step, name string, infos []splash.Info) (*Record, error) {
	id := step.Number
	for file := 0; len(infos) < r.topology.Volume() && file < r.topology.Volume(); file++ {
		if _, err := r.view(file).ReadMeta(id, name); err != nil {
			return nil, err
		}
	}
	record := &Record{Name: name, Kind: Mesh, Type: infos[0].Type, first: firstName{Splash, name}}
	for file, info := range infos {
		if !dtype.Equal(info.Type, record.Type) {
			return nil, errs.Invalid("the types are mixed: %v in %s, but %v in %s", record.Type, r.fileName(id, 0), info.Type, r.fileName(id, file))
		}
		record.Dims, record.Len = max(record.Dims, info.Dims), record.Len+info.Size.Volume()
	}
	place := r.placeByTopology
	if _, err := r.collector.AttributeInfo(id, name, "_class"); err == nil {
		place = r.placeByDomain
	}
	if err := place(record, id, infos); err != nil {
		return nil, err
	}
	return record, step.within(func(g *h5.Group) error {
		if err := record.describe(g, name, ""); err != nil || record.holderOf(name) == "" {
			return err
		}
		return record.describe(g, name, record.holderOf(name)) // the first name is known only now
	})
}

func (r *splashReader) placeByDomain(record *Record, id int, _ []splash.Info) error {
	found, err := r.collector.Record(id, record.Name)
	if record.Domain, record.Pieces = found.Global, found.Pieces; found.Class == splash.Poly {
		record.Kind, record.Placed, record.Dims = Particles, true, 1
	} else if record.Len > 0 {
		record.Dims = max(record.Dims, record.Domain.Size.Dims(), record.stored().Size.Dims())
	}
	return err
}

// placeByTopology puts datasets that have no domain side by side, as a parallel collector would have.
func (r *splashReader) placeByTopology(record *Record, id int, infos []splash.Info) error {
	sizes := make([]domain.Vec, len(infos))
	for file, info := range infos {
		sizes[file] = info.Size
	}
	if record.Dims > 1 && r.topology.Z > 1 {
		record.Dims = 3
	}
	for file := range infos {
		box, global, err := domain.Arrange(sizes, r.topology, record.Dims, file)
		if err != nil {
			return err
		}
		source := r.files.Source(r.fileName(id, file), fmt.Sprintf("/data/%d/%s", id, record.Name))
		record.Domain, record.Pieces = domain.Box{Size: global}, append(record.Pieces, domain.Piece{Box: box, Len: box.Len(), Source: source})
	}
	return nil
}
