// Command bench times h5 beside tuned libhdf5, and prints a Markdown table.
//
//	go run ./bench                                           # the core workloads
//	go run ./bench -suite tools                              # another table; -h lists them
//	go run ./bench -suite sweeps -seed 7                     # a hundred workloads drawn at random
//	go run ./bench -run gzip -scale 0.1 -v                   # some workloads, smaller, with every variant's time
//	go run ./bench -only-h5 -keep -cpuprofile . -run append  # for tuning
//
// H5_PEERS names a folder of conda environments: mpich and ompi5 (parallel libhdf5 2.x with each MPI)
// and py (hdf5plugin, for zstd). gcc compiles the program in the libhdf5 folder against them. Without
// H5_PEERS only -only-h5 works, and h5 then writes the inputs and checks its own files. MPI launchers run
// under the command that H5_MPI_WRAPPER names, if any.
//
// Each variant of each side runs in processes of its own, in turn, for several rounds; the best time from
// open to close counts. Variants far behind their side's best are dropped after the first round, and
// all but the best after the second. libhdf5 writes the files that are read, and checks those that h5
// writes. Every read is checked. Buffers are touched, and old files unlinked, before the clock starts.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench holds the settings of a run.
type bench struct {
	workloads                 []workload
	names, skip               *regexp.Regexp
	rounds, reps              int
	scale                     float64
	onlyH5, mpiIO, cold, keep bool
	timeout                   time.Duration
	peers, dir, profiles, svg string
	suite, corpus             string
	scratch                   string // a folder in dir, removed at the end
	verbose                   *log.Logger
}

func main() {
	serveIfWorker()
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	b, err := parse(os.Getenv("H5_PEERS"), os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parse(peers string, args []string) (*bench, error) {
	b := &bench{peers: peers, corpus: os.Getenv("H5_CORPUS"), names: regexp.MustCompile(""), verbose: log.New(io.Discard, "", 0)}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	pattern := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) { *into, err = regexp.Compile(text); return err }
	}
	flags.StringVar(&b.suite, "suite", "core", "the `table`: "+strings.Join(slices.Sorted(maps.Keys(suites)), ", ")+", sweeps or tools")
	flags.Func("run", "run only the workloads that match this `regexp`", pattern(&b.names))
	flags.Func("skip", "skip the variants that match this `regexp`, such as 'ompi5|goroutines'", pattern(&b.skip))
	seed := flags.Uint64("seed", 1, "draws the workloads of the suite sweeps")
	flags.IntVar(&b.rounds, "rounds", 3, "launches of each side")
	flags.IntVar(&b.reps, "reps", 5, "repetitions in a launch; fewer if they are slow, and more if they take under 5 ms")
	flags.Float64Var(&b.scale, "scale", 1, "multiply sizes by this, and make shapes odd; 8 gives 4 GiB")
	flags.StringVar(&b.dir, "dir", os.TempDir(), "the `folder` for the files")
	flags.BoolVar(&b.keep, "keep", false, "keep input files in the folder, and use those that are there")
	flags.BoolVar(&b.cold, "cold", false, "drop the input from the page cache before each read")
	flags.BoolVar(&b.onlyH5, "only-h5", false, "do not time libhdf5")
	flags.StringVar(&b.profiles, "cpuprofile", "", "write a CPU profile of each of h5's processes into this `folder`")
	flags.StringVar(&b.svg, "svg", "", "write a chart of the ratios to this `file`")
	flags.DurationVar(&b.timeout, "timeout", 2*time.Minute, "the limit for one launch")
	storage := flags.String("storage", "default", "h5's storage: default or mpi-io")
	verbose := flags.Bool("v", false, "print the time of every launch")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if *verbose {
		b.verbose.SetOutput(os.Stderr)
	}
	if b.workloads = slices.Clone(suites[b.suite]); b.suite == "sweeps" {
		b.workloads = randomSweeps(*seed)
	}
	b.workloads = slices.DeleteFunc(b.workloads, func(w workload) bool { return !b.names.MatchString(w.name) })
	b.mpiIO = *storage == "mpi-io"
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: choose workloads with -run", flags.Arg(0))
	case !b.mpiIO && *storage != "default":
		return nil, fmt.Errorf("-storage is default or mpi-io, not %q", *storage)
	case b.rounds < 1 || b.reps < 1 || b.timeout <= 0 || !(b.scale > 0 && b.scale <= 1024):
		return nil, errors.New("-rounds, -reps, -timeout and -scale must be positive, and -scale at most 1024")
	case b.suite != "tools" && len(b.workloads) == 0:
		return nil, fmt.Errorf("no workload of the suite %q matches %q", b.suite, b.names)
	case b.onlyH5 && (b.suite == "tools" || b.suite == "growth"):
		return nil, fmt.Errorf("the suite %q needs libhdf5", b.suite)
	case b.peers == "" && (!b.onlyH5 || b.mpiIO):
		return nil, errors.New("H5_PEERS is not set (see CONTRIBUTING.md): only -only-h5 on the default storage works without it")
	case b.onlyH5 && b.svg != "":
		return nil, errors.New("-svg draws ratios, which -only-h5 does not give")
	}
	return b, nil
}

// run prints each row as it is measured. A workload that fails does not stop the others.
func (b *bench) run(ctx context.Context, out io.Writer) (err error) {
	if err := b.makeFolders(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if b.peers != "" {
		if err := b.compile(ctx); err != nil {
			return err
		}
	}
	table := log.New(out, "", 0)
	measure := func(w workload, scale float64) row {
		w.spec = w.scaled(scale * b.scale)
		r := b.measure(ctx, w)
		if r.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", w.name, r.err))
		}
		return r
	}
	switch b.suite {
	case "tools":
		return b.runTools(ctx, table)
	case "growth":
		table.Print(growthHead)
		for i := 0; i < len(b.workloads) && ctx.Err() == nil; i++ {
			table.Print(growth(measure(b.workloads[i], growthScales[0]), measure(b.workloads[i], growthScales[1])))
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	table.Print(tableHead)
	var rows []row
	for _, w := range b.workloads {
		r := measure(w, 1)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		table.Print(r)
		rows = append(rows, r)
	}
	table.Print(tableLegend)
	if rows = compared(rows); len(rows) > 0 {
		table.Print("\n", summary(rows))
		if b.svg != "" {
			err = errors.Join(err, os.WriteFile(b.svg, []byte(chart(rows)), 0o666))
		}
	}
	return err
}

func (b *bench) makeFolders() (err error) {
	for _, dir := range []*string{&b.dir, &b.profiles, &b.peers} {
		if *dir == "" {
			continue
		}
		if *dir, err = filepath.Abs(*dir); err == nil && dir != &b.peers {
			err = os.MkdirAll(*dir, 0o777)
		}
		if err != nil {
			return err
		}
	}
	b.scratch, err = os.MkdirTemp(b.dir, "h5-bench-")
	return err
}
