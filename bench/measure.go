package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	launchBudget  = 0.4   // seconds timed, after which a launch stops repeating
	leastTimed    = 0.005 // seconds for each of -reps, so that the shortest runs are repeated until they are warm
	profileBudget = 2
	coldWriteRate = 400 * mib // a second; a first write this slow must not use up the budget
	farBehind     = 1.3       // times its side's best, at which a variant is dropped
)

// An entry is the best that a variant has done.
type entry struct {
	variant
	result
	fileSize          int64
	requests, fetched int64 // over HTTP
}

// A row is a measured workload.
type row struct {
	workload
	best [3]*entry // by side; nil if it did not run
	err  error
}

// measure races the variants of w in rounds.
func (b *bench) measure(ctx context.Context, w workload) row {
	r := row{workload: w}
	t := task{Spec: w.spec, Action: w.action, Reps: b.reps, Budget: launchBudget, Least: leastTimed * float64(b.reps), Cold: b.cold, MPIIO: b.mpiIO}
	if !w.action.reads() || w.Fresh {
		t.Budget += float64(w.roughBytes()) / coldWriteRate
	}
	t.Path, r.err = b.stage(ctx, w)
	if w.action == write || !b.keep {
		defer os.Remove(t.Path) //nolint:errcheck // a failed variant may have left none
	}
	if r.err != nil {
		return r
	}
	if w.action == edit || w.action == replace {
		t.Source, t.Path = t.Path, filepath.Join(b.scratch, "changed.h5")
	}
	var field []*entry
	for _, v := range b.variants(w) {
		field = append(field, &entry{variant: v, result: result{seconds: math.Inf(1)}})
	}
	for round := range b.rounds {
		t.Sample = round == 0
		var finished []*entry
		for _, e := range field {
			if err := b.enter(ctx, w.name, e, t); err != nil {
				if r.err = errors.Join(r.err, err); ctx.Err() != nil {
					return r
				}
				continue
			}
			finished = append(finished, e)
			if best := r.best[e.side]; best == nil || e.seconds < best.seconds {
				r.best[e.side] = e
			}
		}
		field = slices.DeleteFunc(finished, func(e *entry) bool {
			lead := r.best[e.side]
			return e.seconds > farBehind*lead.seconds || round > 0 && e != lead
		})
	}
	return r
}

// enter launches one variant. In the first round it also records memory and checks what h5 wrote.
func (b *bench) enter(ctx context.Context, name string, e *entry, t task) error {
	if b.profiles != "" && e.side != libhdf5 && t.Sample {
		t.Profile = filepath.Join(b.profiles, name+"-"+strings.ReplaceAll(e.String(), " ", "-"))
		t.Reps, t.Budget = math.MaxInt32, profileBudget
	}
	if t.Spec.HTTP {
		s := serve(t.Path)
		t.URL, t.Reps, t.Least = s.URL+"/data.h5", 1, 0
		defer func() { s.Close(); e.requests, e.fetched = s.requests.Load(), s.bytes.Load() }()
	}
	got, err := b.launch(ctx, e.variant, t)
	if err != nil {
		return err
	}
	b.verbose.Printf("%s: %s: %s ms", name, e, figure(got.seconds*1000))
	if !t.Sample {
		e.seconds = min(e.seconds, got.seconds)
		return nil
	}
	info, err := os.Stat(t.Path)
	if err != nil {
		return err
	}
	e.result, e.fileSize = got, info.Size()
	if !t.Action.reads() && e.side != libhdf5 {
		if err := b.check(ctx, t.Spec, t.Path); err != nil {
			return fmt.Errorf("the file of %s: %w", e, err)
		}
	}
	return nil
}

// check has libhdf5, if there is one, read a file back as each rank in turn.
func (b *bench) check(ctx context.Context, s spec, path string) (err error) {
	judge, launches := variant{side: libhdf5}, s.Ranks
	if b.peers == "" {
		judge, launches = variant{side: h5Main}, 1
	}
	for rank := 0; rank < launches && err == nil; rank++ {
		_, err = b.launch(ctx, judge, task{Spec: s, Action: check, Path: path, Reps: 1, Budget: launchBudget, Rank: rank})
	}
	return err
}

// stage makes the file that w starts with. For a read that is its input, synced so that no writeback
// runs beside the timing. For a write it is a scratch file: each repetition first unlinks what is at
// the path, and so gets pages that were just in use, which a virtual machine serves ten times faster.
func (b *bench) stage(ctx context.Context, w workload) (path string, err error) {
	if conventions[w.Kind] != nil {
		if _, err := b.launch(ctx, variant{side: h5Goroutines}, task{Spec: w.spec, Action: write, Path: b.model(), Reps: 1, Budget: launchBudget}); err != nil {
			return "", err
		}
	}
	if w.action == write {
		path = filepath.Join(b.scratch, w.name+".h5")
		return path, os.WriteFile(path, make([]byte, w.roughBytes()), 0o666)
	}
	if w.Kind == "sweep" {
		w.spec = w.whole()
	}
	writer, _, _ := strings.Cut(b.author(w.spec).String(), " ")
	name := fmt.Sprintf("%s-%g-%s.h5", w.name, b.scale, writer)
	path, kept := filepath.Join(b.scratch, name), filepath.Join(b.dir, name)
	if _, err := os.Stat(kept); err == nil && b.keep {
		return kept, nil
	}
	if _, err := b.launch(ctx, b.author(w.spec), task{Spec: w.spec, Action: write, Path: path, Reps: 1, Budget: launchBudget}); err != nil {
		return path, err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return path, err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil || !b.keep {
		return path, err
	}
	return kept, os.Rename(path, kept)
}
