package view

import (
	"net/http"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// record is a JSON object. The keys of each kind are those that H5Web's parseEntity and parseDType read.
type record = map[string]any

// meta describes the object at a path and, for a group, its children.
func (s *Server) meta(w http.ResponseWriter, r *http.Request, path string) error {
	name := path[strings.LastIndexByte(path, '/')+1:]
	o, err := s.open(path)
	if err != nil {
		if link, failed := s.linkAt(path); failed == nil && link.Kind != h5.HardLink {
			return sendJSON(w, describeLink(link))
		}
		return err
	}
	entity, err := describe(name, o)
	if err != nil {
		return err
	}
	if g, ok := o.(*h5.Group); ok {
		children := []record{}
		for link, err := range g.Links(h5.ByName) {
			if err == nil {
				err = r.Context().Err()
			}
			if err != nil {
				return err
			}
			children = append(children, s.describeChild(g, link))
		}
		entity["children"] = children
	}
	return sendJSON(w, entity)
}

// linkAt returns the last link of a path, if the group that holds it is served.
func (s *Server) linkAt(path string) (h5.Link, error) {
	if _, err := s.open("/" + path[:strings.LastIndexByte(path, '/')+1]); err != nil {
		return h5.Link{}, err
	}
	return s.file.Link(s.storedPath(path))
}

// describeChild falls back on the link itself, so that one bad object does not hide its neighbours.
func (s *Server) describeChild(g *h5.Group, link h5.Link) record {
	if link.Kind == h5.ExternalLink && !s.followLinks {
		return describeLink(link)
	}
	if o, err := g.OpenObject(link.Name); err == nil && s.serves(o) {
		if entity, err := describe(link.Name, o); err == nil {
			return entity
		}
	}
	return describeLink(link)
}

func describeLink(link h5.Link) record {
	switch link.Kind {
	case h5.SoftLink:
		return record{"name": link.Name, "kind": "soft_link", "target_path": link.Target}
	case h5.ExternalLink:
		return record{"name": link.Name, "kind": "external_link", "target_file": link.File, "target_path": link.Target}
	}
	return record{"name": link.Name, "kind": "other"}
}

func describe(name string, o h5.Object) (record, error) {
	attrs := []record{}
	for a, err := range o.Attrs(h5.ByName) {
		if err != nil {
			return nil, err
		}
		attrs = append(attrs, record{"name": a.Name, "shape": a.Shape, "type": describeType(a.Type)})
	}
	entity := record{"name": name, "kind": "group", "attributes": attrs}
	switch o := o.(type) {
	case *h5.Datatype:
		entity["kind"], entity["type"] = "datatype", describeType(o.Type())
	case *h5.Dataset:
		var filters []record
		for _, f := range o.Filters() {
			filters = append(filters, record{"id": f.ID, "name": f.String()})
		}
		entity["kind"], entity["type"] = "dataset", describeType(o.Type())
		entity["shape"], entity["chunks"], entity["filters"] = o.Shape(), o.Chunks(), filters
	}
	return entity, nil
}

// describeType numbers classes, orders, character sets and paddings as libhdf5 does, and so does dtype.
func describeType(t dtype.Type) record {
	r := record{"class": int(t.Class()), "size": t.Size()}
	switch t := t.(type) {
	case dtype.Integer:
		r["order"], r["sign"] = int(t.Order), 0
		if t.Signed {
			r["sign"] = 1
		}
	case dtype.Float:
		r["order"] = int(t.Order)
	case dtype.Bitfield:
		r["order"] = int(t.Order)
	case dtype.Text:
		r["cset"], r["strPad"], r["vlen"] = int(t.Charset), int(t.Pad), t.Variable
	case dtype.Opaque:
		r["tag"] = t.Tag
	case dtype.Complex: // H5Web knows only h5py's
		return describeType(dtype.CompoundOf(dtype.Member{Name: "r", Type: t.Part}, dtype.Member{Name: "i", Type: t.Part}))
	case *dtype.Compound:
		r["members"] = describeMembers(t.Members)
	case *dtype.Enum:
		values := record{}
		for _, m := range t.Members {
			values[m.Name] = t.Base.Value(m.Value)
		}
		r["base"], r["members"] = describeType(t.Base), values
	case *dtype.Sequence:
		r["base"] = describeType(t.Elem)
	case *dtype.Array:
		r["base"], r["dims"] = describeType(t.Elem), t.Dims
	}
	return r
}

// describeMembers adds a space to the name r in a table such as {g, r, i, z}: H5Web takes any compound
// that has r and i for a complex number.
func describeMembers(members []dtype.Member) []record {
	i := slices.IndexFunc(members, func(m dtype.Member) bool { return m.Name == "i" })
	misleads := i >= 0 && (i != 1 || len(members) != 2)
	described := make([]record, len(members))
	for at, m := range members {
		if m.Name == "r" && misleads {
			m.Name += " "
		}
		described[at] = describeType(m.Type)
		described[at]["name"] = m.Name
	}
	return described
}
