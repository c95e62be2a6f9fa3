package cli

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/h5/h5/internal/peer"
)

// readableByLibhdf5 prints those of its FILE OBJECT pairs that libhdf5 reads.
const readableByLibhdf5 = `
import sys, h5py, hdf5plugin
for name, path in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        with h5py.File(name) as f:
            owner, _, attr = path.partition("@")
            o = f[owner]
            if attr:
                o.attrs[attr]
            elif isinstance(o, h5py.Dataset):
                o[()]
    except (OSError, KeyError, RuntimeError):
        continue
    except TypeError:
        pass  # NumPy has no such type, which is not libhdf5's failure.
    print(name + ":" + path)
`

func TestReadingCommandsFailOnTheCorpusOnlyWhereLibhdf5Does(t *testing.T) {
	corpus, python := peer.Corpus(t), peer.Current(t)
	complaints, files := map[string]string{}, 0
	var pairs []string
	noError(t, filepath.WalkDir(corpus+"/", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if data, err := os.ReadFile(name); err != nil || !bytes.Contains(data, []byte("\x89HDF\r\n\x1a\n")) {
			return err
		}
		files++
		for _, args := range [][]string{{"ls", "--attrs", name}, {"stats", name}, {"diff", name, name}} {
			status, out, said := invoke(t.Context(), args...)
			if status == 0 {
				continue
			} else if args[0] == "diff" && out != "" {
				said = out[:strings.LastIndex(strings.TrimSpace(out), "\n")+1] // without the summary
			}
			about := regexp.MustCompile(regexp.QuoteMeta(name) + `(?::(/.*?))?: `)
			for line := range strings.Lines(said) {
				match := about.FindStringSubmatch(line)
				if match == nil {
					t.Errorf("%s %s: %s", args[0], name, line)
					continue
				}
				object := "/" + strings.TrimPrefix(match[1], "/")
				complaints[name+":"+object], pairs = line, append(pairs, name, object)
			}
		}
		return nil
	}))
	if files == 0 {
		t.Fatal("the corpus holds no HDF5 files")
	}
	for line := range strings.Lines(string(python.Run(t, readableByLibhdf5, pairs...))) {
		object := strings.TrimSuffix(line, "\n")
		if complaint, ok := complaints[object]; ok {
			t.Errorf("libhdf5 reads it, but: %s", complaint)
			delete(complaints, object)
		}
	}
	t.Logf("%d files, with %d objects that libhdf5 cannot read either", files, len(complaints))
}
