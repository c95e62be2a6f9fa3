package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
)

func repackCommand() *cobra.Command {
	var flags repackFlags
	var force, verbose bool
	var ranks int
	cmd := &cobra.Command{
		Use:   "repack IN OUT",
		Short: "Copy a file, compacting it or changing its chunks and filters",
		Long: `Copy IN to OUT, keeping everything but unused space. Layouts and filters stay as they are
unless --chunks or --compress says otherwise. Put PATH= before the value of either to apply
it to one dataset or group; the longest path wins.

FILTERS is none, keep, or a list such as shuffle,gzip:6 of these, shown with their defaults:
  gzip:4  zstd:3  lz4  lzf  blosc:lz4:5:byte  bitshuffle:lz4
  shuffle  fletcher32  nbit  scaleoffset:DIGITS
SHAPE is auto, none (contiguous), keep, or sizes such as 1,256,256, which apply to the
datasets that have that many dimensions.

One rank uses all cores. Under mpirun or srun, the job's processes are the ranks.`,
		Example: `  h5 repack old.h5 new.h5
  h5 repack --compress shuffle,zstd --compress /raw=none in.h5 out.h5
  h5 repack --only /fields --chunks /fields/E=1,256,256 in.h5 out.h5
  mpirun -n 64 h5 repack --compress gzip in.h5 out.h5`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			rules, err := flags.parse()
			if err != nil {
				return err
			}
			job := copyJob{cmd: cmd, in: args[0], out: output{path: args[1], force: force, inputs: args[:1]}}
			return repack(job, rules, ranks, verbose)
		},
	}
	f := cmd.Flags()
	f.IntVar(&ranks, "ranks", 1, "split the work among `N` ranks")
	f.StringArrayVar(&flags.compress, "compress", nil, "store chunks through `[PATH=]FILTERS`")
	f.StringArrayVar(&flags.chunks, "chunks", nil, "store datasets in chunks of `[PATH=]SHAPE`")
	f.StringArrayVar(&flags.only, "only", nil, "copy just `PATH`, and any others given so")
	f.StringArrayVar(&flags.exclude, "exclude", nil, "leave out `PATH`")
	f.BoolVarP(&verbose, "verbose", "v", false, "say how much each rank copied")
	addForceFlag(cmd, &force)
	return cmd
}

func repack(job copyJob, rules *repackRules, ranks int, verbose bool) error {
	stderr := job.cmd.ErrOrStderr()
	bar := newProgress(stderr, "repacking", sizeOf(job.in))
	defer bar.clear()
	rank := func(c *comm.Comm) error {
		var copied atomic.Int64
		job := job
		job.arrange = rules.arrange
		job.options = func(in *h5.File) ([]h5.CopyOption, error) {
			return []h5.CopyOption{h5.CopyOnly(rules.keeps), h5.CopyProgress(func(bytes int) {
				copied.Add(int64(bytes))
				bar.add(bytes)
			})}, rules.checkAgainst(in)
		}
		if err := job.run(c); err != nil || !verbose {
			return err
		}
		shares, err := comm.Gather(c, []int64{copied.Load()}, 0)
		bar.clear()
		for i, share := range shares {
			printf(stderr, "rank %d copied %s\n", i, byteSize(int(share[0])))
		}
		return err
	}
	return runRanks(job.cmd, ranks, rank)
}

// copyJob copies a whole file to an output.
type copyJob struct {
	cmd     *cobra.Command
	in      string
	open    []h5.FileOption
	out     output
	options func(in *h5.File) ([]h5.CopyOption, error)
	arrange func(*h5.CopyPlan) // may be nil
}

// run is called by all ranks. The first one names the temporary file, and moves it into place.
func (j *copyJob) run(c *comm.Comm) error {
	in, err := openFile(j.cmd, j.in, append(j.open, h5.Parallel(c))...)
	if err != nil {
		return err
	}
	opts, err := j.options(in)
	started := false
	write := func(temp string, failure error) error {
		started = true
		if err := c.Agree("create", j.out.path, failure, nil, nil); err != nil {
			return err
		}
		name, err := comm.BcastSlice(c, []byte(temp), 0)
		if err != nil {
			return err
		}
		return j.renamed(j.write(c, in, string(name), opts), string(name))
	}
	if c.Rank() == 0 && err == nil {
		err = j.out.build(j.cmd.Context(), func(temp string) error { return write(temp, nil) })
	}
	if !started {
		err = write("", err)
	}
	if agreed := c.Agree("finish", j.out.path, err, nil, nil); agreed != nil {
		return errors.Join(cmp.Or(err, agreed), in.Abort())
	}
	return in.Close()
}

func (j *copyJob) write(c *comm.Comm, in *h5.File, temp string, opts []h5.CopyOption) error {
	block, err := in.UserBlock()
	if err != nil {
		return err
	}
	out, err := h5.Create(temp, h5.Parallel(c), h5.UserBlock(block))
	if err != nil {
		return err
	}
	if err := out.Copy(in, "/", append(opts, h5.CopyContext(j.cmd.Context()), h5.CopyLayout(j.plan))...); err != nil {
		return errors.Join(err, out.Abort())
	}
	return out.Close()
}

// plan stores the values of a dataset that reads from the very file that the output replaces.
func (j *copyJob) plan(p *h5.CopyPlan) {
	for _, name := range p.Files {
		if filepath.Base(name) == filepath.Base(j.out.path) || j.replaces(name) {
			p.Layout = "chunked"
		}
	}
	if j.arrange != nil {
		j.arrange(p)
	}
}

func (j *copyJob) replaces(name string) bool {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(j.in), name)
	}
	source, missing := os.Stat(name)
	old, err := os.Stat(j.out.path)
	return cmp.Or(missing, err) == nil && os.SameFile(source, old)
}

// renamed makes an error speak of the output rather than of its temporary name.
func (j *copyJob) renamed(err error, temp string) error {
	if err == nil || !strings.Contains(err.Error(), temp) {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), temp, j.out.path))
}
