package convert

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
)

// column is the conversion of one member of a record.
type column struct {
	step
	name     string
	dst, src int // offsets
	size     int // in the file
	// solid is set if the member is a plain copy with no padding inside.
	solid bool
}

func memberError(name string, err error) error { return fmt.Errorf("member %q: %w", name, err) }

func (o options) compound(t *dtype.Compound, mem reflect.Type) (step, error) {
	switch {
	case mem.Kind() == reflect.Struct:
		return o.structure(t, mem)
	case mem.Kind() == reflect.Map && mem.Key().Kind() == reflect.String:
		return o.mapping(t, mem)
	case goNumber(mem) != nil:
		return o.complex(t, mem)
	}
	return step{}, o.mismatch(t, mem)
}

func (o options) structure(t *dtype.Compound, mem reflect.Type) (step, error) {
	fields, complete, err := dtype.Fields(mem)
	if err != nil {
		return step{}, fmt.Errorf("%w: %w", o.mismatch(t, mem), err)
	}
	unmatched := make(map[string]dtype.Member, len(t.Members))
	for _, m := range t.Members {
		unmatched[m.Name] = m
	}
	columns := make([]column, len(fields))
	for i, f := range fields {
		m, ok := unmatched[f.Name]
		if !ok {
			return step{}, fmt.Errorf("%w: the file has no member %q", o.mismatch(t, mem), f.Name)
		}
		delete(unmatched, f.Name)
		if columns[i], err = o.column(m, f); err != nil {
			return step{}, err
		}
	}
	for _, m := range t.Members {
		if _, missing := unmatched[m.Name]; missing && o.encode {
			return step{}, fmt.Errorf("%w: no field supplies member %q", o.mismatch(t, mem), m.Name)
		}
	}
	return o.record(columns, t.Bytes, int(mem.Size()), complete && len(unmatched) == 0), nil
}

func (o options) column(m dtype.Member, f dtype.Field) (column, error) {
	s, err := o.compile(m.Type, f.Type)
	if err != nil {
		return column{}, memberError(m.Name, err)
	}
	dst, src := orient(o, m.Offset, f.Offset)
	solid := s.identity && (!o.encode || !hasGaps(m.Type))
	return column{step: s, name: m.Name, dst: dst, src: src, size: m.Type.Size(), solid: solid}, nil
}

func hasGaps(t dtype.Type) bool {
	switch t := t.(type) {
	case *dtype.Array:
		return hasGaps(t.Elem)
	case *dtype.Compound:
		used := 0
		for _, m := range t.Members {
			if used += m.Type.Size(); hasGaps(m.Type) {
				return true
			}
		}
		return used < t.Bytes
	}
	return false
}

// recordBlock bytes of records are converted a column at a time. The block is so
// small that the processor fetches the next one meanwhile.
const recordBlock = 2 << 10

// record converts the columns. If they are complete, neither side has other data.
func (o options) record(columns []column, storedSize, memSize int, complete bool) step {
	s, used := step{identity: complete && storedSize == memSize}, 0
	for _, c := range columns {
		s.identity = s.identity && c.identity && c.dst == c.src
		s.canFail, s.usesEnv = s.canFail || c.canFail, s.usesEnv || c.usesEnv
		used += c.size
	}
	if s.identity && !o.encode {
		return copyStep(storedSize)
	}
	columns = pairCopies(mergeCopies(columns))
	padded := o.encode && used < storedSize
	batch := max(24, recordBlock/(storedSize+memSize))
	if len(columns) == 1 && !padded {
		batch = math.MaxInt32
	}
	s.run = func(env *Env, dst, src span, n int) error {
		for i := 0; i < n; i += batch {
			d, s, count := dst.from(i), src.from(i), min(batch, n-i)
			if padded {
				clearEach(d, storedSize, count)
			}
			for j := range columns {
				c := &columns[j]
				if err := c.run(env, d.member(c.dst), s.member(c.src), count); err != nil {
					return memberError(c.name, err)
				}
			}
		}
		return nil
	}
	return s
}

// mergeCopies joins plain copies that are neighbours on both sides.
func mergeCopies(columns []column) []column {
	slices.SortFunc(columns, func(a, b column) int { return a.src - b.src })
	merged := columns[:1]
	for _, c := range columns[1:] {
		last := &merged[len(merged)-1]
		if last.solid && c.solid && c.src == last.src+last.size && c.dst == last.dst+last.size {
			last.size += c.size
			last.step = copyStep(last.size)
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}

// pairCopies fuses copies of single words two by two. A pass over wide records
// waits on memory, and leaves it idle while a second pass runs from the cache.
func pairCopies(columns []column) []column {
	var paired []column
	for i := 0; i < len(columns); i++ {
		c := columns[i]
		if i+1 < len(columns) && c.solid && columns[i+1].solid && c.size == columns[i+1].size && (c.size == 4 || c.size == 8) {
			i++
			pair := copyPairs[uint64]
			if c.size == 4 {
				pair = copyPairs[uint32]
			}
			c.run = pair(columns[i].dst-c.dst, columns[i].src-c.src)
		}
		paired = append(paired, c)
	}
	return paired
}
