// Package verdict has checks for tests that work where there is no testing.T, such as inside a rank.
// A check that fails panics. comm reports that as the job's failure, and Caught returns it.
package verdict

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

type failure struct {
	line  string // of the test
	cause error
}

func (f failure) Error() string { return f.line + ": " + f.cause.Error() }
func (f failure) Unwrap() error { return f.cause }

// Try fails if there is an error. It names the first calling line outside a helpers_test.go.
func Try(err error) {
	for depth := 1; err != nil; depth++ {
		_, file, line, _ := runtime.Caller(depth)
		if file = path.Base(file); file != "verdict.go" && file != "helpers_test.go" {
			panic(failure{fmt.Sprintf("%s:%d", file, line), err})
		}
	}
}

// Must is Try for a call with a result.
func Must[T any](v T, err error) T {
	Try(err)
	return v
}

// Assert fails with the message unless ok.
func Assert(ok bool, format string, args ...any) {
	if !ok {
		Try(fmt.Errorf(format, args...))
	}
}

// Equal demands equal values. An empty slice equals a nil one.
func Equal[T any](got, want T) {
	g, w := reflect.ValueOf(got), reflect.ValueOf(want)
	if !reflect.DeepEqual(got, want) && (g.Kind() != reflect.Slice || w.Kind() != reflect.Slice || g.Len()+w.Len() > 0) {
		Try(fmt.Errorf("got %v, want %v", got, want))
	}
}

// Fails demands an error of a kind whose text has all the words.
func Fails(err, kind error, words ...string) {
	if !errors.Is(err, kind) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		Try(fmt.Errorf("got %q, want %q with %q", fmt.Sprint(err), kind.Error(), words))
	}
}

// Caught returns the error with which a check ended body. Other panics pass.
func Caught(body func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.cause
		default:
			panic(r)
		}
	}()
	body()
	return nil
}
