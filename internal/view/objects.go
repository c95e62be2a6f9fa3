package view

import (
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// open returns the object at a path that the browser sent.
func (s *Server) open(path string) (h5.Object, error) {
	o, err := s.file.OpenObject(s.storedPath(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, refuse(http.StatusNotFound, "%s is not a valid path in %s", path, s.name) // H5Web knows these words
	case err != nil:
		return nil, err
	case !s.serves(o):
		return nil, refuse(http.StatusForbidden, "%s is in another file; --allow-outside DIR follows external links", path)
	}
	return o, nil
}

func (s *Server) serves(o h5.Object) bool { return s.followLinks || o.File().Name() == s.file.Name() }

// storedPath undoes what JSON does to names that are not UTF-8, which is to put U+FFFD for each bad byte.
func (s *Server) storedPath(path string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		if !strings.ContainsRune(name, utf8.RuneError) {
			continue
		}
		parent, err := s.file.OpenGroup("/" + strings.Join(names[:i], "/"))
		if err != nil {
			break
		}
		for link, err := range parent.Links(h5.ByName) {
			if err == nil && string([]rune(link.Name)) == name {
				names[i] = link.Name
				break
			}
		}
	}
	return strings.Join(names, "/")
}

// paths lists an object and all below it that can be read, for H5Web's search.
func (s *Server) paths(w http.ResponseWriter, r *http.Request, path string) error {
	top, err := s.open(path)
	if err != nil {
		return err
	}
	paths := []string{top.Path()}
	if g, ok := top.(*h5.Group); ok {
		for o, err := range g.Walk() {
			if err := r.Context().Err(); err != nil {
				return err
			}
			if err == nil {
				paths = append(paths, o.Path())
			}
		}
	}
	return sendJSON(w, paths)
}

// refText spells out a reference that is stored in f. A null one is empty.
func (s *Server) refText(f *h5.File, ref dtype.Ref) string {
	if ref.Addr == 0 {
		return ""
	}
	text := ref.File + "#" + strconv.Itoa(ref.Addr)
	if ref.File == "" {
		if path, ok := s.pathsByAddress(f)[ref.Addr]; ok {
			text = path
		}
	}
	switch {
	case ref.Attr != "":
		return text + "@" + ref.Attr
	case ref.Region != nil:
		return text + " " + ref.Region.String()
	}
	return text
}

// pathsByAddress walks f the first time that one of its references is shown.
func (s *Server) pathsByAddress(f *h5.File) map[int]string {
	find, ok := s.targets.Load(f.Name())
	if !ok {
		find, _ = s.targets.LoadOrStore(f.Name(), sync.OnceValue(func() map[int]string {
			paths := map[int]string{f.Ref().Addr: "/"}
			for o, err := range f.Walk() {
				if err == nil {
					paths[o.Ref().Addr] = o.Path()
				}
			}
			return paths
		}))
	}
	return find.(func() map[int]string)()
}
