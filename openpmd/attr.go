package openpmd

import (
	"errors"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// SetAttr is o.SetAttr with a string, or a slice of them, stored at a fixed length as the standard demands.
func SetAttr(o h5.Object, name string, value any) error {
	switch text := value.(type) {
	case string:
		value = h5.Value{Data: value, Type: dtype.Text{Bytes: len(text) + 1}}
	case []string:
		longest := 0
		for _, s := range text {
			longest = max(longest, len(s))
		}
		value = h5.Value{Data: value, Type: dtype.Text{Bytes: longest + 1}}
	}
	return o.SetAttr(name, value)
}

// attrs writes or reads the attributes of an object, and keeps the first error.
type attrs struct {
	h5.Object
	err error
}

func (a *attrs) set(name string, value any) {
	if a.err == nil {
		a.err = SetAttr(a.Object, name, value)
	}
}

// setText leaves out an empty text.
func (a *attrs) setText(name, text string) {
	if text != "" {
		a.set(name, text)
	}
}

// get returns an attribute, or a default if it is missing: real files lack some that are required.
func get[T any](a *attrs, name string, missing T) T {
	value, err := h5.ReadAttr[T](a.Object, name)
	if err == nil {
		return value
	}
	if a.err == nil && !errors.Is(err, fs.ErrNotExist) {
		a.err = err
	}
	return missing
}

func (a *attrs) fault(format string, args ...any) {
	if a.err == nil {
		a.err = wrap("read", a.File().Name(), a.Path(), errs.Corrupt(format, args...))
	}
}

// Dimension is the powers of the seven SI base quantities that make up a unit.
type Dimension struct{ Length, Mass, Time, Current, Temperature, Amount, LuminousIntensity float64 }

// The dimensions of common records.
var (
	Length        = Dimension{Length: 1}
	Mass          = Dimension{Mass: 1}
	Charge        = Dimension{Time: 1, Current: 1}
	Momentum      = Dimension{Length: 1, Mass: 1, Time: -1}
	ElectricField = Dimension{Length: 1, Mass: 1, Time: -3, Current: -1}
	MagneticField = Dimension{Mass: 1, Time: -2, Current: -1}
)

func (d Dimension) powers() []float64 {
	return []float64{d.Length, d.Mass, d.Time, d.Current, d.Temperature, d.Amount, d.LuminousIntensity}
}

func (a *attrs) dimension() Dimension {
	p := get(a, "unitDimension", Dimension{}.powers())
	if len(p) != 7 {
		a.fault("unitDimension has %d numbers, not 7", len(p))
		return Dimension{}
	}
	return Dimension{p[0], p[1], p[2], p[3], p[4], p[5], p[6]}
}
