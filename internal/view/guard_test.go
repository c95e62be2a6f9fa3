package view

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
)

var everyRoute = []string{"/", "/app.js", "/app.css", "/licenses.txt", "/meta", "/meta/", "/data", "/attr", "/paths"}

func serveOne(t *testing.T, cfg Config) site {
	return serve(t, create(t, "a.h5", map[string]any{"x": 1}), cfg)
}

func TestEveryRouteNeedsTheTokenOrItsCookie(t *testing.T) {
	s, other := serveOne(t, Config{}), serveOne(t, Config{})
	cookie := s.get("/", "").Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Name == other.viewer.cookie {
		t.Errorf("cookie %v", cookie)
	}
	for _, route := range append([]string{"/unknown"}, everyRoute...) {
		for _, token := range []string{"", other.viewer.token, s.viewer.token[1:]} {
			got := s.do("GET", route+"?path=/x&token="+token, func(r *http.Request) { r.AddCookie(&http.Cookie{Name: cookie.Name, Value: token}) })
			got.fails(t, http.StatusForbidden, "token")
			if len(got.Cookies()) > 0 {
				t.Errorf("%s gave a cookie away", route)
			}
		}
		s.do("GET", route).fails(t, http.StatusForbidden, "token")
	}
	for _, route := range everyRoute {
		byCookie := s.do("GET", route+"?path=/x", func(r *http.Request) { r.AddCookie(cookie) })
		byCookie.is(t, s.get(route, "/x").body)
		if !strings.Contains(byCookie.Header.Get("Content-Security-Policy"), "default-src 'self'") {
			t.Errorf("%s has no policy", route)
		}
	}
}

func TestOnlyTheServersOwnHostsAreAnswered(t *testing.T) {
	s := serveOne(t, Config{Host: "node7"})
	local := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.7")})
	for host, want := range map[string]int{
		"localhost:9": 200, "LOCALHOST": 200, "127.0.0.1:9": 200, "[::1]:9": 200, "node7:9": 200, "192.0.2.7:9": 200,
		"": 403, "site.example": 403, "localhost.site.example:9": 403, "127.0.0.1.site.example": 403, "192.0.2.8:9": 403,
	} {
		for _, route := range everyRoute {
			r, w := httptest.NewRequestWithContext(local, "GET", route+"?path=/x&token="+s.viewer.token, nil), httptest.NewRecorder()
			r.Host = host
			if s.viewer.ServeHTTP(w, r); w.Code != want {
				t.Errorf("%s on %q: %d, want %d", route, host, w.Code, want)
			}
		}
	}
	s.do("GET", "/?token="+s.viewer.token, func(r *http.Request) { r.Host = "site.example" }).fails(t, http.StatusForbidden, "host")
}

func TestOnlyTheNamedFileIsServed(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "in"), 0o700))
	outside := create(t, filepath.Join(dir, "outside.h5"), map[string]any{"x": 3})
	beside := create(t, filepath.Join(dir, "in", "beside.h5"), map[string]any{"x": 2}, func(f *h5.File) { check(t, f.Symlink("/private", "soft")) })
	path := create(t, filepath.Join(dir, "in", "a.h5"), map[string]any{"x": 1}, func(f *h5.File) {
		check(t, f.LinkExternal("beside.h5", "/", "beside"))
		check(t, f.LinkExternal("../outside.h5", "/", "outside"))
		check(t, f.Symlink("/beside/x", "via"))
	})
	s := serve(t, path, Config{})
	s.get("/data", "/x", "file="+path).is(t, "1")
	for _, route := range []string{"/meta", "/data", "/attr", "/paths"} {
		for _, name := range []string{"beside.h5", beside, "../outside.h5", outside} {
			s.get(route, "/x", "file="+name).fails(t, http.StatusNotFound, "File not found")
		}
		s.get(route, "/beside/x").fails(t, http.StatusForbidden, "--allow-outside")
	}
	s.get("/data", "/via").fails(t, http.StatusForbidden, "another file")
	s.get("/meta", "/beside/soft").fails(t, http.StatusNotFound, "not a valid path")
	s.get("/meta", "/beside").is(t, `{"kind":"external_link","name":"beside","target_file":"beside.h5","target_path":"/"}`)
	if root := s.get("/meta", "/").body; strings.Count(root, `"dataset"`) != 1 {
		t.Errorf("the root shows another file: %s", root)
	}
	for _, target := range []string{"/a.h5", "/beside.h5", "/bundle/", "/page.html"} {
		if got := s.get(target, ""); got.StatusCode != http.StatusNotFound {
			t.Errorf("%s: %s", target, got.Status)
		}
	}

	following := serve(t, path, Config{FollowLinks: true})
	following.get("/data", "/via").is(t, "2")
	following.get("/data", "/outside/x").fails(t, http.StatusForbidden, "outside the directory")
}

func TestNoRequestWrites(t *testing.T) {
	path := create(t, "a.h5", map[string]any{"x": 1})
	before := must(os.ReadFile(path))
	s := serve(t, path, Config{})
	for _, route := range everyRoute {
		s.get(route, "/x")
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			if got := s.do(method, route+"?path=/x&token="+s.viewer.token); got.StatusCode != http.StatusMethodNotAllowed {
				t.Errorf("%s %s: %s", method, route, got.Status)
			}
		}
	}
	if !bytes.Equal(before, must(os.ReadFile(path))) || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Error("the file or its folder changed")
	}
}

func TestTheFilesNameStaysTextAndHidesCredentials(t *testing.T) {
	s := serveOne(t, Config{})
	s.viewer.name = `"><script>&.h5`
	if page := s.get("/", "").body; strings.Count(page, "&#34;&gt;&lt;script&gt;&amp;.h5") != 2 {
		t.Error(page)
	}
	if got := shortName("https://user:secret@site.example/runs/a.h5?key=secret"); got != "a.h5" {
		t.Error(got)
	}
}

func TestTheBundleComesWithItsLicences(t *testing.T) {
	licences := serveOne(t, Config{}).get("/licenses.txt", "").body
	for _, want := range []string{"\n@h5web/app ", "\nreact ", "\nthree ", "Permission is hereby granted"} {
		if !strings.Contains(licences, want) {
			t.Errorf("no %q", want)
		}
	}
}
