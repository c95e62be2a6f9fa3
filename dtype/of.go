package dtype

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"sync"
)

// Of returns the type that stores a T.
//
// Numbers keep their width, with int and uint as 64 bits. Booleans and complex
// numbers are stored as h5py stores them. Strings have variable length, arrays
// are an [Array], slices a [Sequence], and a [Ref] is an [ObjectReference].
// A struct is a [Compound] of its [Fields]. It keeps Go's offsets, so that
// transfers need no conversion, unless it has pointers or skipped fields.
//
// If T cannot be stored, [Validate] and every use of the result give the reason.
func Of[T any]() Type {
	t, err := For(reflect.TypeFor[T]())
	if err != nil {
		return invalid{err.Error()}
	}
	return t
}

var derived sync.Map // reflect.Type to Type

// For is [Of] for a type known only at run time.
func For(goType reflect.Type) (Type, error) {
	if goType == nil {
		return nil, errors.New("cannot store nil")
	}
	if t := basic[goType.Kind()]; t != nil {
		return t, nil
	}
	if t, ok := derived.Load(goType); ok {
		return t.(Type), nil
	}
	t, err := derive(goType, nil)
	if err == nil {
		err = validate(t, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot store Go type %v: %w", goType, err)
	}
	first, _ := derived.LoadOrStore(goType, t)
	return first.(Type), nil
}

var basic = [reflect.UnsafePointer + 1]Type{
	reflect.Bool: Bool, reflect.String: String,
	reflect.Int: Int64, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint: Uint64, reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Float32: Float32, reflect.Float64: Float64, reflect.Complex64: Complex64, reflect.Complex128: Complex128,
}

func derive(goType reflect.Type, outer []reflect.Type) (Type, error) {
	switch {
	case basic[goType.Kind()] != nil:
		return basic[goType.Kind()], nil
	case goType == reflect.TypeFor[Ref]():
		return ObjectReference, nil
	case goType == reflect.TypeFor[*big.Int]():
		return nil, errors.New("*big.Int has no fixed width; give an Integer type")
	case slices.Contains(outer, goType):
		return nil, fmt.Errorf("%v is recursive", goType)
	}
	outer = append(outer, goType)
	switch goType.Kind() {
	case reflect.Struct:
		return deriveCompound(goType, outer)
	case reflect.Slice:
		elem, err := derive(goType.Elem(), outer)
		return SequenceOf(elem), err
	case reflect.Array:
		var dims []int
		for ; goType.Kind() == reflect.Array; goType = goType.Elem() {
			dims = append(dims, goType.Len())
		}
		elem, err := derive(goType, outer)
		return ArrayOf(elem, dims...), err
	}
	return nil, fmt.Errorf("HDF5 has no type for %v (kind %v)", goType, goType.Kind())
}

func deriveCompound(goType reflect.Type, outer []reflect.Type) (Type, error) {
	fields, complete, err := Fields(goType)
	if err != nil {
		return nil, err
	}
	members, inPlace := make([]Member, len(fields)), complete
	for i, f := range fields {
		t, err := derive(f.Type, outer)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		members[i] = Member{Name: f.Name, Offset: f.Offset, Type: t}
		inPlace = inPlace && !HasHeap(t) && !HasRefs(t) && t.Size() == int(f.Type.Size())
	}
	if inPlace {
		return &Compound{Bytes: int(goType.Size()), Members: members}, nil
	}
	return CompoundOf(members...), nil
}

// Field is a field of a Go struct that stands for the compound member Name.
type Field struct {
	Name   string
	Offset int // from the start of the outermost struct
	Type   reflect.Type
}

// Fields lists the fields of a struct that are stored, in order. A field goes by
// its `h5:"name"` tag, or else its own name. Unexported fields and those tagged
// `h5:"-"` are skipped, and the fields of an untagged embedded struct count as
// the outer one's. An `h5name` tag is always a name, even "-".
//
// The result is complete if only blank fields were skipped.
func Fields(structType reflect.Type) (fields []Field, complete bool, err error) {
	if structType.Kind() != reflect.Struct {
		return nil, false, fmt.Errorf("%v is not a struct", structType)
	}
	fields, complete = appendFields(nil, structType, 0)
	if len(fields) == 0 {
		return nil, false, fmt.Errorf("%v has no exported fields", structType)
	}
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		if seen[f.Name] {
			return nil, false, fmt.Errorf("%v has two fields named %q", structType, f.Name)
		}
		seen[f.Name] = true
	}
	return fields, complete, nil
}

func appendFields(fields []Field, structType reflect.Type, base int) (_ []Field, complete bool) {
	complete = true
	for f := range structType.Fields() {
		offset, tag := base+int(f.Offset), f.Tag.Get("h5")
		name := cmp.Or(f.Tag.Get("h5name"), tag)
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && f.Type != reflect.TypeFor[Ref]():
			var all bool
			before := len(fields)
			fields, all = appendFields(fields, f.Type, offset)
			complete = complete && all
			if len(fields) == before && f.IsExported() && f.Type.Size() > 0 {
				// Such as time.Time: left as a field, it is refused rather than lost.
				fields = append(fields, Field{Name: f.Name, Offset: offset, Type: f.Type})
			}
		case tag == "-" || !f.IsExported():
			complete = complete && (f.Name == "_" && isPadding(f.Type) || f.Type.Size() == 0)
		default:
			fields = append(fields, Field{Name: cmp.Or(name, f.Name), Offset: offset, Type: f.Type})
		}
	}
	return fields, complete
}

// isPadding accepts numbers and arrays of them, which any bytes may overwrite.
func isPadding(t reflect.Type) bool {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return t.Kind() <= reflect.Complex128
}
