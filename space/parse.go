package space

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Parse selects what a NumPy index such as "10:20, ::2, -1, ..." does in an array of the given
// shape, in NumPy's order. Negative indices count from the end, slices are clamped, a negative step
// walks backwards, and an ellipsis or missing axes stand for whole axes.
func Parse(expr string, shape []int) (Selection, error) {
	s, _, err := ParseShape(expr, shape)
	return s, err
}

// ParseShape is [Parse], and also returns the shape that NumPy gives the result: axes with a plain
// index are dropped.
func ParseShape(expr string, shape []int) (s Selection, result []int, err error) {
	s, result, err = parse(expr, shape)
	if err != nil {
		err = fmt.Errorf("space: parse %q for shape %v: %w", expr, shape, err)
		return failed(err), nil, err
	}
	return s, result, nil
}

func parse(expr string, shape []int) (Selection, []int, error) {
	rank := len(shape)
	terms, err := splitTerms(expr, rank)
	if err != nil {
		return Selection{}, nil, err
	}
	start, stride, count := make([]int, rank), make([]int, rank), make([]int, rank)
	result := []int{}
	var reversed uint32
	for axis, term := range terms {
		first, step, n, err := parseTerm(term, shape[axis])
		if err != nil {
			return Selection{}, nil, fmt.Errorf("axis %d: %w", axis, err)
		}
		if step < 0 && n > 1 {
			first += (n - 1) * step
			reversed |= 1 << axis
		}
		start[axis], stride[axis], count[axis] = first, max(step, -step), n
		if strings.Contains(term, ":") {
			result = append(result, n)
		}
	}
	s := Hyperslab(start, stride, count, nil)
	if s.n > 0 && reversed != 0 {
		s.body = &body{root: regularTree(start, stride, count, ones), reversed: reversed}
	}
	return s, result, s.Err()
}

// splitTerms returns an index or a slice for each axis.
func splitTerms(expr string, rank int) ([]string, error) {
	var terms []string
	if expr = strings.TrimSpace(expr); expr != "" {
		terms = strings.Split(strings.TrimSuffix(expr, ","), ",")
	}
	for i := range terms {
		terms[i] = strings.TrimSpace(terms[i])
	}
	gap := len(terms)
	if i := slices.Index(terms, "..."); i >= 0 {
		gap, terms = i, slices.Delete(terms, i, i+1)
	}
	if slices.Contains(terms, "...") {
		return nil, errors.New("more than one ellipsis")
	}
	if len(terms) > rank {
		return nil, fmt.Errorf("%d indices are too many for rank %d", len(terms), rank)
	}
	return slices.Insert(terms, gap, slices.Repeat([]string{":"}, rank-len(terms))...), nil
}

// parseTerm returns the n coordinates first, first+step, ... that a term picks from an axis.
func parseTerm(term string, size int) (first, step, n int, err error) {
	if size < 0 {
		return 0, 0, 0, fmt.Errorf("size %d is negative", size)
	}
	if strings.Contains(term, ":") {
		return parseSlice(term, size)
	}
	index, err := parseInteger(term)
	if err != nil {
		return 0, 0, 0, err
	}
	if index < -size || index >= size {
		return 0, 0, 0, fmt.Errorf("index %s is out of bounds for size %d", term, size)
	}
	if index < 0 {
		index += size
	}
	return index, 1, 1, nil
}

func parseSlice(term string, size int) (first, step, n int, err error) {
	fields := strings.Split(term, ":")
	if len(fields) > 3 {
		return 0, 0, 0, fmt.Errorf("slice %q has more than two colons", term)
	}
	values, given := [3]int{2: 1}, [3]bool{}
	for i, field := range fields {
		if field = strings.TrimSpace(field); field != "" {
			if values[i], err = parseInteger(field); err != nil {
				return 0, 0, 0, err
			}
			given[i] = true
		}
	}
	if step = values[2]; step == 0 {
		return 0, 0, 0, errors.New("slice step is zero")
	}
	lowest, highest := 0, size
	ends := [2]int{lowest, highest}
	if step < 0 {
		lowest, highest = -1, size-1
		ends = [2]int{highest, lowest}
	}
	for i, x := range values[:2] {
		if x < 0 {
			x += size
		}
		if given[i] {
			ends[i] = min(max(x, lowest), highest)
		}
	}
	if distance := ends[1] - ends[0]; step > 0 && distance > 0 {
		n = (distance-1)/step + 1
	} else if step < 0 && distance < 0 {
		n = (distance+1)/step + 1
	}
	return ends[0], step, n, nil
}

// parseInteger clamps what does not fit, as a slice would, to a value that can be negated.
func parseInteger(text string) (int, error) {
	x, err := strconv.Atoi(text)
	if err != nil && (!errors.Is(err, strconv.ErrRange) || strings.TrimLeft(text[1:], "0123456789") != "") {
		return 0, fmt.Errorf("%q is not an integer", text)
	}
	return max(x, -math.MaxInt), nil
}
