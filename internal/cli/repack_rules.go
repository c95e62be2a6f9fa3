package cli

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/filter"
)

// leastCompressed is the size below which a chunk index costs more than a filter can save.
const leastCompressed = 1 << 10

// repackFlags are the choices of a repack as they were typed.
type repackFlags struct{ compress, chunks, only, exclude []string }

// repackRules are those choices, by path.
type repackRules struct {
	filters       []rule[[]filter.Filter]
	chunks        []rule[[]int]
	only, exclude []string
}

// rule is a value, or a word that stands in for one, for all at or below a path.
type rule[T any] struct {
	path, word string
	value      T
}

func (f *repackFlags) parse() (r *repackRules, err error) {
	r = new(repackRules)
	if r.filters, err = parseRules("--compress", f.compress, parseFilters, "none", "keep"); err != nil {
		return nil, err
	}
	if r.chunks, err = parseRules("--chunks", f.chunks, parseChunkShape, "auto", "none", "keep"); err != nil {
		return nil, err
	}
	for _, name := range f.only {
		r.only = append(r.only, path.Clean("/"+name))
	}
	for _, name := range f.exclude {
		r.exclude = append(r.exclude, path.Clean("/"+name))
	}
	for _, chunks := range r.chunks {
		for _, filters := range r.filters {
			if chunks.word == "none" && filters.word == "" && chunks.path == filters.path {
				return nil, usagef("filters need chunks, so --chunks none cannot go with --compress")
			}
		}
	}
	return r, nil
}

func parseRules[T any](flag string, typed []string, parse func(string) (T, error), words ...string) (rules []rule[T], err error) {
	for _, text := range typed {
		cut := strings.LastIndexByte(text, '=')
		r := rule[T]{path: path.Clean("/" + text[:max(cut, 0)])}
		if value := text[cut+1:]; slices.Contains(words, value) {
			r.word = value
		} else if r.value, err = parse(value); err != nil {
			return nil, usagef("%s %s: %w", flag, text, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func parseFilters(list string) (filters []filter.Filter, _ error) {
	for text := range strings.SplitSeq(list, ",") {
		f, err := filter.Parse(text)
		if err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return filters, nil
}

func parseChunkShape(list string) (shape []int, _ error) {
	for text := range strings.SplitSeq(strings.ReplaceAll(list, "x", ","), ",") {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < 1 {
			return nil, fmt.Errorf("%q is not a positive size", text)
		}
		shape = append(shape, n)
	}
	return shape, nil
}

// checkAgainst refuses paths that the input lacks, which are probably mistyped.
func (r *repackRules) checkAgainst(in *h5.File) error {
	paths := slices.Concat(r.only, r.exclude)
	for _, f := range r.filters {
		paths = append(paths, f.path)
	}
	for _, c := range r.chunks {
		paths = append(paths, c.path)
	}
	for _, name := range paths {
		if _, err := in.Link(name); err != nil {
			if _, err := openObject(in, name); err != nil {
				return err
			}
		}
		for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
			if link, err := in.Link(parent); err == nil && link.Kind != h5.HardLink {
				return fmt.Errorf("%s is only a link to %s; name the object by that path", parent, link.Target)
			}
		}
	}
	return nil
}

// atOrBelow reports whether name is top, or lies below it.
func atOrBelow(name, top string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(top, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

func (r *repackRules) keeps(name string) bool {
	excludes := func(top string) bool { return atOrBelow(name, top) }
	needs := func(top string) bool { return atOrBelow(name, top) || atOrBelow(top, name) }
	return !slices.ContainsFunc(r.exclude, excludes) && (r.only == nil || slices.ContainsFunc(r.only, needs))
}

// nearest returns the rule with the longest path that applies to name; of equals, the last.
func nearest[T any](rules []rule[T], name string, fits func(rule[T]) bool) rule[T] {
	best := rule[T]{word: "keep"}
	for _, r := range rules {
		if atOrBelow(name, r.path) && len(r.path) >= len(best.path) && (r.path == name || r.word != "" || fits(r)) {
			best = r
		}
	}
	return best
}

func (r *repackRules) arrange(p *h5.CopyPlan) {
	chunks := nearest(r.chunks, p.Path, func(c rule[[]int]) bool { return len(c.value) == len(p.Shape) })
	switch chunks.word {
	case "keep":
	case "none":
		p.Layout, p.Chunks, p.Filters = "contiguous", nil, nil
	default:
		p.Layout, p.Chunks = "chunked", chunks.value
	}
	bytes := p.Type.Size()
	for _, n := range p.Shape {
		bytes = min(bytes, leastCompressed) * min(n, leastCompressed)
	}
	tiny := bytes < leastCompressed && (p.Layout == "contiguous" || p.Layout == "compact")
	filters := nearest(r.filters, p.Path, func(rule[[]filter.Filter]) bool { return !tiny })
	switch {
	case filters.word == "none":
		p.Filters = nil
	case filters.word == "" && (chunks.word != "none" || len(filters.path) > len(chunks.path)):
		p.Layout, p.Filters = "chunked", filters.value
	}
}
