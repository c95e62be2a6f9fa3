package space_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

// slice returns a parsed selection of one slice per axis, some of them backwards.
func (a array) slice() sample {
	terms, axes := make([]string, len(a.shape)), make([][]int, len(a.shape))
	for i, n := range a.shape {
		first, step := a.IntN(n), []int{-3, -2, -1, 1, 2}[a.IntN(5)]
		terms[i] = fmt.Sprintf("%d::%d", first-n*a.IntN(2), step)
		for x := first; x >= 0 && x < n; x += step {
			axes[i] = append(axes[i], x)
		}
	}
	s, _ := space.Parse(strings.Join(terms, ","), a.shape) // s keeps the error
	return sample{s, cross(axes, a.shape)}
}

const numpyIndexer = `
import json, math, sys, numpy as np
out = []
for case in json.loads(sys.argv[1]):
    a = np.arange(math.prod(case["Shape"])).reshape(case["Shape"])
    try:
        r = np.asarray(eval("a[" + case["Expr"] + "]"))
        out.append({"Shape": r.shape, "Offsets": r.ravel().tolist()})
    except (IndexError, ValueError):
        out.append(None)
print(json.dumps(out))
`

func TestParseAgreesWithNumPy(t *testing.T) {
	python := peer.Current(t)
	a := array{Rand: rand.New(rand.NewPCG(1, 2))}
	number := func() string { return strconv.Itoa(a.IntN(15) - 7) }
	optional := func() string { return []string{"", number(), number()}[a.IntN(3)] }
	cases := make([]struct {
		Expr  string
		Shape []int
	}, 1500)
	for i := range cases {
		cases[i].Shape = a.draw(a.IntN(5), 7)
		if len(cases[i].Shape) > 0 && a.IntN(10) == 0 {
			cases[i].Shape[0] = 0
		}
		var terms []string
		for range 1 + a.IntN(3) {
			pair := optional() + ":" + optional()
			terms = append(terms, []string{number(), "...", pair, pair + ":" + optional(), "::-1"}[a.IntN(5)])
		}
		cases[i].Expr = strings.Join(terms, ", ")
	}
	input, err := json.Marshal(cases)
	if err != nil {
		t.Fatal(err)
	}
	var answers []*struct{ Shape, Offsets []int }
	if err := json.Unmarshal(python.Run(t, numpyIndexer, string(input)), &answers); err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		s, shape, err := space.ParseShape(c.Expr, c.Shape)
		if (err != nil) != (answers[i] == nil) {
			t.Fatalf("%+v: error %v, but NumPy gives %v", c, err, answers[i])
		}
		if err == nil {
			equal(t, fmt.Sprint("shape of ", c), shape, answers[i].Shape)
			equal(t, fmt.Sprint(c), offsetsOf(t, s, c.Shape), answers[i].Offsets)
		}
	}
}

func TestParseExplainsBadExpressions(t *testing.T) {
	for expr, want := range map[string]string{
		"1,2,3":    "too many",
		"..., ...": "ellipsis",
		"::0":      "step is zero",
		"0, -6":    "axis 1: index -6 is out of bounds for size 5",
		"1:2:3:4":  "colons",
		"1.5":      "not an integer",
		",":        "not an integer",
	} {
		s, err := space.Parse(expr, []int{4, 5})
		if err == nil || !strings.Contains(err.Error(), want) || s.Err() == nil {
			t.Errorf("%q: got %v, want %q", expr, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, expr := range []string{"", "1:5, ::2, -1, ...", "::-1,", "-99999999999999999999:99999999999999999999", "::-9223372036854775808"} {
		f.Add(expr, uint8(7), uint8(3))
	}
	f.Fuzz(func(t *testing.T, expr string, rows, columns uint8) {
		shape := []int{int(rows), int(columns), 3}
		s, result, err := space.ParseShape(expr, shape)
		if err != nil {
			return
		}
		if distinct := len(sortedSet(offsetsOf(t, s, shape))); distinct != s.Len() || distinct != product(result) {
			t.Fatalf("%d distinct elements, Len %d, shape %v", distinct, s.Len(), result)
		}
	})
}
