package transfer

import (
	"iter"
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/recycle"
	"github.com/h5/h5/space"
)

// An exchange of many tiles goes in waves, since a rank holds some 600 bytes for each tile in hand.
// A hash of the tile gives its wave, so all stakes in a tile meet, and every rank has work in each.
const (
	waveTiles = 1 << 14
	// mostWaves keeps the time linear, as each wave splits the selections again. Past a million
	// tiles a rank, the waves grow instead.
	mostWaves = 64
	// waveRun is how many tiles in a row share a wave, and so fill whole nodes of the index.
	waveRun = 512
)

// A feed is a job whose parts become stakes.
type feed struct {
	j         *job
	leftovers bool         // the parts that can go in place have been written
	parts     []space.Part // kept if splitting again would cost as much as all the elements
}

// addJob has a job take part in the exchange.
func (x *exchange) addJob(j job, leftovers bool) {
	if x.datasets == nil {
		x.datasets = map[int]*Dataset{}
	}
	if x.datasets[j.d.addr] = j.d; j.n > 0 {
		x.feeds = append(x.feeds, feed{j: &j, leftovers: leftovers})
	}
}

func (f *feed) split(again bool) iter.Seq[space.Part] {
	parts := f.j.selection().Split(f.j.d.tile)
	if again && f.parts == nil && !f.j.selection().Ordered() {
		f.parts = slices.Collect(parts)
	}
	if f.parts != nil {
		return slices.Values(f.parts)
	}
	return parts
}

// gather makes the stakes of the current wave, and returns about how many there are. Until the
// waves have been counted, it makes no more than one wave takes.
func (x *exchange) gather() int {
	clear(x.stakes)
	x.met = 0
	if x.writing {
		x.gatherLog()
	}
	w := x.e.worker(nil)
	defer w.done(nil)
	for i := range x.feeds {
		f := &x.feeds[i]
		d := f.j.d
		for part := range f.split(x.waves > 1) {
			if x.writing && d.inPlace() {
				x.addWindows(w, f.j, part)
			} else if key := d.key(part.Tile); x.inWave(d, key) && !x.written(f, part.Tile, key) {
				x.stake(d, key).add(jobPart{j: f.j, part: part}, part.Len())
			}
		}
	}
	return x.met
}

func (x *exchange) gatherLog() {
	var d *Dataset
	for id, logged := range x.e.log.tiles {
		if d == nil || d.addr != id.dataset {
			d = x.e.datasets[id.dataset]
		}
		if d.desc.Layout.Class == format.Compact || !x.inWave(d, id.key) {
			continue
		}
		if s := x.stake(d, id.key); s != nil {
			s.logged, s.bytes = logged.fragments, logged.size
		}
	}
}

func (x *exchange) written(f *feed, tile []int, key int) bool {
	if !f.leftovers {
		return false
	}
	_, inPlace, err := f.j.d.locate(tile, key)
	x.fail(err)
	return inPlace
}

func (x *exchange) inWave(d *Dataset, key int) bool {
	const odd = 0x9e3779b97f4a7c15
	return x.waves <= 1 || int(uint64(d.addr+key/waveRun)*odd>>32*uint64(x.waves)>>32) == x.wave
}

// stake returns this rank's stake in a tile of the current wave, or nil if it is only counted.
func (x *exchange) stake(d *Dataset, key int) *stake {
	if x.met++; x.waves == 0 && x.met > waveTiles {
		return nil
	}
	id := tileID{d.addr, key}
	s := x.stakes[id]
	if s == nil {
		if x.stakes == nil {
			x.stakes = map[tileID]*stake{}
		}
		s = &stake{d: d}
		x.stakes[id] = s
	}
	return s
}

func (s *stake) add(p jobPart, elements int) {
	if s != nil {
		s.parts, s.bytes = append(s.parts, p), s.bytes+elements*s.d.size
	}
}

// inWaves, on all ranks, calls move with the stakes of each wave. total and most are the sum and
// the maximum of what the ranks' first gather returned.
func (x *exchange) inWaves(total, most int, move func(last bool) error) error {
	if x.aggregators > 0 {
		most = max(most, total/x.aggregators)
	}
	defer func() { recycle.Put(x.arena) }()
	x.waves = min(max((most+waveTiles-1)/waveTiles, 1), mostWaves)
	for x.wave = range x.waves {
		if x.waves > 1 {
			x.gather()
		}
		if err := move(x.wave == x.waves-1); err != nil {
			return err
		}
	}
	return nil
}
