package view

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/verdict"
)

const fixtures = "../../testdata/fixtures"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T { return verdict.Must(v, err) }

// create makes a file that holds the given datasets, and whatever more adds.
func create(t testing.TB, path string, datasets map[string]any, more ...func(*h5.File)) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.TempDir(), path)
	}
	f := must(h5.Create(path, h5.NoSync()))
	for name, value := range datasets {
		must(f.WriteDataset(name, value))
	}
	for _, add := range more {
		add(f)
	}
	check(t, f.Close())
	return path
}

// site is a viewer on a test server.
type site struct {
	*httptest.Server
	viewer *Server
	t      testing.TB
}

func serve(t testing.TB, path string, cfg Config) site {
	t.Helper()
	return serveFile(t, must(h5.Open(path)), cfg)
}

func serveFile(t testing.TB, f *h5.File, cfg Config) site {
	viewer := New(f, cfg)
	server := httptest.NewServer(viewer)
	t.Cleanup(func() {
		server.Close()
		check(t, f.Close())
	})
	return site{server, viewer, t}
}

// link is the URL that the command prints.
func (s site) link() string { return s.viewer.URL(s.Listener.Addr().(*net.TCPAddr)) }

type reply struct {
	*http.Response
	body string
}

// do sends a request as it is, after change has had its way with it.
func (s site) do(method, target string, change ...func(*http.Request)) reply {
	s.t.Helper()
	r := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+target, nil))
	for _, apply := range change {
		apply(r)
	}
	response := must(s.Client().Do(r))
	body := must(io.ReadAll(response.Body))
	check(s.t, response.Body.Close())
	return reply{response, string(body)}
}

// get calls a route with the token, a path, and more parameters of the form "key=value".
func (s site) get(route, path string, params ...string) reply {
	s.t.Helper()
	query := url.Values{"token": {s.viewer.token}, "file": {s.viewer.name}, "path": {path}}
	for _, param := range params {
		key, value, _ := strings.Cut(param, "=")
		query.Set(key, value)
	}
	return s.do(http.MethodGet, route+"?"+query.Encode())
}

// is wants success and exactly that body.
func (r reply) is(t testing.TB, want string) {
	t.Helper()
	if r.StatusCode != http.StatusOK || r.body != want {
		t.Errorf("%s: %s\n got %.500q\nwant %.500q", r.Request.URL, r.Status, r.body, want)
	}
}

// fails wants that status, and an error in h5grove's form that holds words.
func (r reply) fails(t testing.TB, status int, words string) {
	t.Helper()
	var failure struct{ Message string }
	if err := json.Unmarshal([]byte(r.body), &failure); err != nil || r.StatusCode != status || !strings.Contains(failure.Message, words) {
		t.Errorf("%s: %s %.200q, want %d and %q", r.Request.URL, r.Status, r.body, status, words)
	}
}
