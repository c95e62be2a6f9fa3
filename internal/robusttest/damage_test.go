package robusttest

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/h5/h5/internal/cli"
)

// What one damaged file may cost, for all the commands together.
const (
	mostMemory = 1 << 30
	mostTime   = 5 * time.Second
)

// throughCommands runs dump, check and repack on a file. They may fail, but must end.
// A few bytes can declare more unwritten elements than could ever be printed, hence the limit.
func throughCommands(dir string, data []byte) (succeeded int) {
	in, out := filepath.Join(dir, "in.h5"), filepath.Join(dir, "out.h5")
	try(os.WriteFile(in, data, 0o600))
	dump, repack := []string{"dump", "--limit=200", in}, []string{"repack", in, out}
	variant := crc32.ChecksumIEEE(data)
	if variant&1 == 0 {
		dump = append(dump, "--json")
	}
	if variant&6 == 0 {
		repack = []string{"check", in, "--salvage", out}
	}
	for _, args := range [][]string{dump, {"check", in}, repack} {
		status := cli.Run(context.Background(), args, io.Discard, io.Discard)
		assert(status == 0 || status == 1, "h5 %v: status %d", args, status)
		succeeded += 1 - status
	}
	try(os.RemoveAll(out))
	return succeeded
}

// besideFixtures returns a folder that holds the files which the fixtures name.
func besideFixtures(t testing.TB) string {
	dir := t.TempDir()
	for _, pattern := range []string{"*.bin", "virtual_part*.h5", "virtual_source.h5"} {
		for _, path := range must(filepath.Glob(filepath.Join(fixtureDir, pattern))) {
			try(os.WriteFile(filepath.Join(dir, filepath.Base(path)), must(os.ReadFile(path)), 0o600))
		}
	}
	return dir
}

// bounded runs fn, and ends the process with every goroutine's stack if it takes too long or too much.
func bounded(what string, patience time.Duration, fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	deadline := time.Now().Add(patience)
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(10 * time.Millisecond):
		}
		metrics.Read(samples)
		used := samples[0].Value.Uint64() + samples[1].Value.Uint64()
		if used > mostMemory || time.Now().After(deadline) {
			stacks := make([]byte, 16<<10)
			fmt.Fprintf(os.Stderr, "%s: stopped with %d MiB in use and %v left\n%s",
				what, used>>20, time.Until(deadline), stacks[:runtime.Stack(stacks, true)])
			os.Exit(3)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, fixture := range fixtures() {
		if len(fixture.data) < 16<<10 {
			f.Add(fixture.data, true)
		}
	}
	dir := besideFixtures(f)
	f.Fuzz(func(_ *testing.T, data []byte, repair bool) {
		i := slices.IndexFunc(fixtures(), func(f *fixture) bool { return len(f.data) == len(data) })
		if repair && i >= 0 {
			data = slices.Clone(data)
			fixtures()[i].repair(data)
		}
		bounded("the input", stuck, func() { throughCommands(dir, data) })
	})
}

// stuck is the time after which a case has hung, however busy the machine is.
const stuck = 12 * mostTime

// mutations returns the range of mutants to try.
func mutations(quick int) (first, end int) {
	setting := os.Getenv("H5_TEST_MUTATIONS")
	if setting == "" {
		return 0, quick
	}
	if before, after, ok := strings.Cut(setting, "+"); ok {
		first, setting = must(strconv.Atoi(before)), after
	}
	return first, first + must(strconv.Atoi(setting))
}

// childDir tells a child process to try its mutants itself, in that folder.
const childDir = "H5_TEST_CHILD_DIR"

// The mutants run in child processes, so that one which kills its process is named and the rest go on.
func TestDamagedFilesEndInTimeAndMemory(t *testing.T) {
	first, end := mutations(2000)
	if dir := os.Getenv(childDir); dir != "" {
		patience := mostTime
		if end == first+1 {
			patience = stuck
		}
		for seed := first; seed < end; seed++ {
			fmt.Printf("mutant %d\n", seed)
			m := mutate(seed)
			bounded(m.story, patience, func() { throughCommands(dir, m.data) })
		}
		return
	}
	dir := besideFixtures(t)
	if n := throughCommands(dir, sample()); n != 3 {
		t.Fatalf("only %d commands succeed on a sound file", n)
	}
	child := func(first, end int) (last int, cpu time.Duration, err error) {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), childDir+"="+dir, fmt.Sprintf("H5_TEST_MUTATIONS=%d+%d", first, end-first))
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("%w\n%.6000s", err, &stderr)
		}
		assert(bytes.Contains(out, []byte("mutant")), "the child did not start: %v", err)
		return first + bytes.Count(out, []byte("mutant ")) - 1, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), err
	}
	for next := first; next < end; {
		last, cpu, err := child(next, min(end, next+5000))
		t.Logf("mutants %d to %d took %v of processor time", next, last, cpu)
		if next = last + 1; err == nil {
			continue
		}
		// A busy machine can stop a case that is fine, so its processor time alone decides.
		if strings.Contains(err.Error(), "stopped with") {
			_, cpu, err = child(last, last+1)
			if err == nil && cpu > mostTime {
				err = fmt.Errorf("it took %v", cpu)
			}
		}
		if err != nil {
			t.Errorf("%s: %v", mutate(last).story, err)
		}
	}
}
