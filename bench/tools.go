package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A duel is an h5 command and the HDF5 tool that does the same, or the nearest thing. Text is thrown away.
type duel struct {
	name, ours, theirs string // IN is the input, TWIN a copy of it, OUT a file to write
	inputs             string
}

// readAll decodes every value, and neither formats nor examines it.
const readAll = "h5dump -b -o /dev/null IN"

var duels = []duel{
	{"ls", "ls IN", "h5ls -r IN", "corpus objects flat chunks"},
	{"ls-sizes", "ls IN", "h5ls -rv IN", "chunks"},
	{"ls-attrs", "ls -a IN", "h5dump -A IN", "corpus objects"},
	{"dump", "dump IN", "h5dump IN", "corpus objects small strings"},
	{"export", "export IN data -o OUT.npy", "h5dump -d data -b -o OUT IN", "plain gzip chunks"},
	{"export-csv", "export IN data -o OUT.csv", "h5dump -d data -y -w 0 -o OUT IN", "small"},
	{"repack", "repack IN OUT", "h5repack IN OUT", "corpus objects plain gzip chunks strings"},
	{"compress", "repack --compress shuffle,gzip:4 --chunks 64,64,64 IN OUT", "h5repack -f SHUF -f GZIP=4 -l CHUNK=64x64x64 IN OUT", "medium"},
	{"decompress", "repack --chunks none IN OUT", "h5repack -f NONE -l CONTI IN OUT", "gzip chunks"},
	{"diff", "diff IN TWIN", "h5diff IN TWIN", "corpus objects plain gzip chunks strings records"},
	{"check", "check IN", readAll, "corpus objects gzip chunks"},
	{"stats", "stats IN", readAll, "corpus objects plain gzip chunks records"},
}

var toolInputs = map[string]spec{
	"small":   {Kind: "slabs", Ranks: 1, Shape: []int{16, 128, 256}},
	"medium":  {Kind: "slabs", Ranks: 1, Shape: smallVolume},
	"plain":   {Kind: "slabs", Ranks: 1, Shape: halfCube},
	"gzip":    serialGzip,
	"chunks":  indexed(""),
	"objects": {Kind: "tree", Ranks: 1, Count: 5000},
	"flat":    {Kind: "tree", Ranks: 1, Count: 5000, Flat: true, Format: "earliest"},
	"records": {Kind: "columns", Ranks: 1, Shape: []int{200_000}},
	"strings": {Kind: "strings", Ranks: 1, Shape: []int{200_000}},
}

const (
	corpusStride = 16              // one file in this many is used, at -scale 1
	corpusLimit  = 2 * time.Second // a file of the corpus that takes either side longer is left out
)

// runTools times whole processes, taking turns.
func (b *bench) runTools(ctx context.Context, table *log.Logger) error {
	command := filepath.Join(b.scratch, "h5")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", command, "github.com/h5/h5/cmd/h5").CombinedOutput(); err != nil {
		return fmt.Errorf("build the command: %w\n%s", err, out)
	}
	table.Print("| Command | Input | Tool | Tool, ms | h5, ms | Ratio |\n|---|---|---|--:|--:|--:|")
	staged := map[string][]string{}
	for _, d := range duels {
		for input := range strings.FieldsSeq(d.inputs) {
			if !b.names.MatchString(d.name + "-" + input) {
				continue
			}
			var err error
			if staged[input] == nil {
				if staged[input], err = b.stageInput(ctx, input); err != nil {
					return err
				}
			}
			lines := [2]string{filepath.Join(b.peers, "py", "bin", d.theirs), command + " " + d.ours}
			total, files := [2]float64{}, 0
			for _, path := range staged[input] {
				best, err := b.race(ctx, lines, path, input == "corpus")
				if err != nil && (input != "corpus" || ctx.Err() != nil) {
					return err
				} else if err != nil {
					b.verbose.Print(err)
					continue
				}
				total[0], total[1], files = total[0]+best[0], total[1]+best[1], files+1
			}
			if input == "corpus" {
				input = fmt.Sprintf("%d files of the corpus", files)
			}
			tool, _, _ := strings.Cut(d.theirs, " ")
			table.Printf("| %s | %s | %s | %s | %s | **%s** |", d.name, input, tool, figure(total[0]*1000), figure(total[1]*1000), figure(total[0]/total[1]))
		}
	}
	return nil
}

// stageInput returns the files of an input, each with a twin in the scratch folder.
func (b *bench) stageInput(ctx context.Context, name string) (paths []string, err error) {
	if name != "corpus" {
		path, err := b.stage(ctx, workload{name: name, action: read, spec: toolInputs[name].scaled(b.scale)})
		if err != nil {
			return nil, err
		}
		return []string{path}, restore(ctx, path, b.twin(path))
	}
	seen, stride := 0, int(math.Ceil(corpusStride/b.scale))
	if b.corpus == "" {
		return nil, errors.New("H5_CORPUS is not set: see CONTRIBUTING.md")
	}
	err = filepath.WalkDir(b.corpus, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if seen++; seen%stride > 0 {
			return nil
		}
		paths = append(paths, path)
		return restore(ctx, path, b.twin(path))
	})
	return paths, err
}

func (b *bench) twin(path string) string {
	return filepath.Join(b.scratch, "twin-"+url.PathEscape(path[max(0, len(path)-60):]))
}

// race returns the best seconds of two command lines on one file.
func (b *bench) race(ctx context.Context, lines [2]string, path string, corpus bool) (best [2]float64, err error) {
	out, limit := filepath.Join(b.scratch, "out"), b.timeout
	if corpus {
		limit = corpusLimit
	}
	fill := strings.NewReplacer("TWIN", b.twin(path), "IN", path, "OUT", out)
	best = [2]float64{math.Inf(1), math.Inf(1)}
	for turn := range 2 * b.rounds {
		words := strings.Fields(lines[turn%2])
		for i, word := range words[1:] {
			words[1+i] = fill.Replace(word)
		}
		limited, cancel := context.WithTimeout(ctx, limit)
		cmd := exec.CommandContext(limited, words[0], words[1:]...)
		cmd.Env = b.environment()
		start := time.Now()
		err = cmd.Run()
		best[turn%2] = min(best[turn%2], time.Since(start).Seconds())
		cancel()
		for _, ending := range []string{"", ".npy", ".csv"} {
			err = errors.Join(err, os.RemoveAll(out+ending))
		}
		if err != nil {
			return best, fmt.Errorf("%s: %w", cmd, err)
		}
	}
	b.verbose.Printf("%s on %s: %s ms against %s", lines[1], path, figure(best[1]*1000), figure(best[0]*1000))
	return best, nil
}
