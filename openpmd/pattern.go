package openpmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var placeholder = regexp.MustCompile(`%(0\d\d?)?T`)

// pattern names the files of a file-based series.
type pattern struct {
	dir, prefix, suffix string
	width               int // 0 if the placeholder does not pad
}

// parsePattern returns nil for a path that names one file.
func parsePattern(path string) *pattern {
	dir, name := filepath.Split(path)
	at := placeholder.FindStringIndex(name)
	if at == nil {
		return nil
	}
	width, _ := strconv.Atoi(name[at[0]+1 : at[1]-1]) // 0 without digits
	return &pattern{dir, name[:at[0]], name[at[1]:], width}
}

// entry is an iteration, and the number of digits in the name of its file or group.
type entry struct{ Index, Digits int }

func (e entry) String() string { return fmt.Sprintf("%0*d", e.Digits, e.Index) }

func parseEntry(digits string) (entry, bool) {
	index, err := strconv.ParseUint(digits, 10, 63)
	return entry{int(index), len(digits)}, err == nil
}

func (p *pattern) file(e entry) string { return p.dir + p.prefix + e.String() + p.suffix }

// list finds the files. A plain %T matches any padding.
func (p *pattern) list() (entries []entry, err error) {
	files, err := os.ReadDir(p.dir + ".")
	for _, file := range files {
		rest, hasPrefix := strings.CutPrefix(file.Name(), p.prefix)
		digits, hasSuffix := strings.CutSuffix(rest, p.suffix)
		e, ok := parseEntry(digits)
		if ok && hasPrefix && hasSuffix && !file.IsDir() && (p.width == 0 || entry{e.Index, p.width}.String() == digits) {
			entries = append(entries, e)
		}
	}
	return entries, err
}
