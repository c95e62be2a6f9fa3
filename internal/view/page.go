package view

import (
	"embed"
	"html"
	"net/http"
	"strings"
)

//go:embed page.html
var pageHTML string

// bundle is sent as it is stored, so it costs nothing until a browser asks for it.
//
//go:embed bundle
var bundle embed.FS

// assets gives the content type of each file of the bundle. Some are stored with ".gz" added.
var assets = map[string]string{
	"app.js":       "text/javascript; charset=utf-8",
	"app.css":      "text/css; charset=utf-8",
	"licenses.txt": "text/plain; charset=utf-8",
}

// page serves the application. Loading it catches up with a live writer.
func (s *Server) page(w http.ResponseWriter, _ *http.Request) error {
	if err := s.file.Refresh(); err != nil {
		return err
	}
	s.targets.Clear()
	send(w, http.StatusOK, "text/html; charset=utf-8", []byte(strings.ReplaceAll(pageHTML, "{{file}}", html.EscapeString(s.name))))
	return nil
}

func asset(name, contentType string) handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		body, err := bundle.ReadFile("bundle/" + name + ".gz")
		if err == nil {
			w.Header().Set("Content-Encoding", "gzip") // every browser takes it
		} else if body, err = bundle.ReadFile("bundle/" + name); err != nil {
			return err
		}
		send(w, http.StatusOK, contentType, body)
		return nil
	}
}
