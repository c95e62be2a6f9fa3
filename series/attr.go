package series

import (
	"math"
	"reflect"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
)

// The attributes by which a converted record remembers what its convention has no place for.
const (
	nameAttr   = "_h5_name"   // "convention:name" before the first conversion, or fillerName
	domainAttr = "_h5_domain" // the offset and size of its box as x, y, z, and its dimensions

	fillerName = "filler" // of a record that is there only because openPMD demands it
)

// placing is the attributes that say where a record's elements lie. Each writer makes them anew.
var placing = []string{nameAttr, domainAttr, domain.IndexAttr, "_class", "_start", "_size", "_global_start", "_global_size"}

// attribute is an attribute in memory. Data is a flat slice, or nil if the value means nothing in another file.
type attribute struct {
	name string
	h5.Value
}

type attributes []attribute

func readAttrs(o h5.Object) (all attributes, err error) {
	for a, err := range o.Attrs(h5.ByCreation) {
		if err != nil {
			return nil, err
		}
		value := h5.Value{Type: a.Type, Shape: a.Shape}
		if elem := dtype.LiteralType(a.Type); elem != nil && !dtype.HasRefs(a.Type) {
			value.Data = newSlice(elem, a.Len())
			if err := a.Read(value.Data); err != nil {
				return nil, err
			}
		}
		all = append(all, attribute{a.Name, value})
	}
	return all, nil
}

func newSlice(elem reflect.Type, n int) any {
	return reflect.MakeSlice(reflect.SliceOf(elem), n, n).Interface()
}

func (a attribute) len() int { return reflect.ValueOf(a.Data).Len() }

func (all attributes) find(name string) attribute {
	if i := slices.IndexFunc(all, func(a attribute) bool { return a.name == name }); i >= 0 {
		return all[i]
	}
	return attribute{}
}

func (all attributes) without(names ...string) attributes {
	return slices.DeleteFunc(slices.Clone(all), func(a attribute) bool { return slices.Contains(names, a.name) })
}

// numbers returns nil unless the attribute holds real numbers.
func (a attribute) numbers() (numbers []float64) {
	for i := 0; a.Data != nil && isReal(a.Type) && i < a.len(); i++ {
		numbers = append(numbers, asFloat(reflect.ValueOf(a.Data).Index(i)))
	}
	return numbers
}

// asFloat returns NaN for what is not one of Go's real numbers.
func asFloat(number reflect.Value) float64 {
	if to := reflect.TypeFor[float64](); number.CanConvert(to) {
		return number.Convert(to).Float()
	}
	return math.NaN()
}

// number returns otherwise unless the attribute holds one real number.
func (a attribute) number(otherwise float64) float64 {
	if numbers := a.numbers(); len(numbers) == 1 {
		return numbers[0]
	}
	return otherwise
}

func (a attribute) texts() []string {
	texts, _ := a.Data.([]string)
	return texts
}

func (a attribute) text() string {
	if texts := a.texts(); len(texts) == 1 {
		return texts[0]
	}
	return ""
}

func isReal(t dtype.Type) bool {
	return t.Class() == dtype.ClassInteger || t.Class() == dtype.ClassFloat
}

// textValue stores text at a fixed length, which all the conventions read.
func textValue(shape []int, texts ...string) h5.Value {
	longest := 0
	for _, text := range texts {
		longest = max(longest, len(text))
	}
	return h5.Value{Data: texts, Type: dtype.Text{Bytes: longest + 1}, Shape: shape}
}
