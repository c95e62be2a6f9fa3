// Package view serves one HDF5 file to a browser: the H5Web application, and the routes of h5grove 4
// that it calls. It uses only the public API of the library, and only reads.
//
// The folder bundle is built from the folder web by web/build.sh.
package view

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/h5/h5"
)

// Config says what a Server allows.
type Config struct {
	Host        string // a name that requests may be addressed to, beside localhost and the server's address
	FollowLinks bool   // serve the objects of other files that external links lead to
}

// Server is the viewer's http.Handler.
type Server struct {
	guard
	file        *h5.File
	name        string // of the file, as the page knows it
	followLinks bool
	routes      *http.ServeMux
	memory      *semaphore.Weighted // bytes that the replies in progress may hold
	targets     sync.Map            // by name of file: a func() map[int]string that gives the path at each address
}

// New returns a server of f with a fresh token. The caller closes f.
func New(f *h5.File, cfg Config) *Server {
	s := &Server{
		guard:       newGuard(cfg.Host),
		file:        f,
		name:        shortName(f.Name()),
		followLinks: cfg.FollowLinks,
		routes:      http.NewServeMux(),
		memory:      semaphore.NewWeighted(maxReplyBytes),
	}
	s.routes.Handle("GET /{$}", handler(s.page))
	for name, contentType := range assets {
		s.routes.Handle("GET /"+name, asset(name, contentType))
	}
	for name, serve := range map[string]route{"meta": s.meta, "data": s.data, "attr": s.attr, "paths": s.paths} {
		s.routes.Handle("GET /"+name, s.about(serve))
		s.routes.Handle("GET /"+name+"/{$}", s.about(serve))
	}
	return s
}

// shortName drops a file's folder, and a URL's credentials and query.
func shortName(name string) string {
	if u, err := url.Parse(name); err == nil && u.Scheme != "" && u.Host != "" {
		return path.Base(u.Path)
	}
	return filepath.Base(name)
}

// URL returns the link, with the token, to a server that listens on addr.
func (s *Server) URL(addr *net.TCPAddr) string {
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port)) + "/?token=" + s.token
}

// ServeHTTP answers a request that passes the guard.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	restrict(w.Header())
	if err := s.admit(w, r); err != nil {
		fail(w, err)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// handler is an http.Handler that may fail, if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		fail(w, err)
	}
}

// route answers a request about the object at a path.
type route func(w http.ResponseWriter, r *http.Request, path string) error

// about checks the parameters that every route of h5grove has. The file's name is only compared, never opened.
func (s *Server) about(serve route) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		query := r.URL.Query()
		if name := query.Get("file"); name != "" && name != s.name && name != s.file.Name() {
			return refuse(http.StatusNotFound, "File not found: this viewer serves only %s", s.name)
		}
		return serve(w, r, cmp.Or(query.Get("path"), "/"))
	}
}

// refusal is an error that has its own HTTP status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// fail sends an error as h5grove does. H5Web shows the message.
func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	var refused refusal
	switch {
	case errors.As(err, &refused):
		status = refused.status
	case errors.Is(err, fs.ErrNotExist):
		status = http.StatusNotFound
	case errors.Is(err, fs.ErrPermission):
		status = http.StatusForbidden
	case errors.Is(err, fs.ErrInvalid), errors.Is(err, errors.ErrUnsupported), errors.Is(err, h5.ErrLimit):
		status = http.StatusUnprocessableEntity
	}
	body, _ := json.Marshal(map[string]string{"message": err.Error()}) // strings cannot fail
	send(w, status, jsonType, body)
}

const jsonType = "application/json"

func sendJSON(w http.ResponseWriter, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		send(w, http.StatusOK, jsonType, body)
	}
	return err
}

// sendPatience bounds how long a client that has stopped reading keeps a reply's memory from others.
const sendPatience = 10 * time.Minute

// send writes a whole reply. It can fail only when the client has gone, so nobody is left to tell.
func send(w http.ResponseWriter, status int, contentType string, body ...[]byte) {
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendPatience))
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.WriteHeader(status)
	pieces := net.Buffers(body)
	_, _ = pieces.WriteTo(w)
}
