package cli

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/h5/h5"
)

const limitsFlag = "set-limit"

// limitsValue is a flag that sets the fields of h5.Limits by name.
type limitsValue struct{ h5.Limits }

func (*limitsValue) String() string { return "" }
func (*limitsValue) Type() string   { return "limit" }

func (v *limitsValue) Set(setting string) error {
	name, size, _ := strings.Cut(strings.TrimPrefix(setting, "Limits."), "=")
	var names []string
	for field, value := range reflect.ValueOf(&v.Limits).Elem().Fields() {
		if names = append(names, field.Name); !strings.EqualFold(field.Name, name) {
			continue
		}
		n, err := humanize.ParseBytes(size)
		if err != nil || n == 0 || n > math.MaxInt {
			return fmt.Errorf("%q is not a positive number, such as 2000 or 4GiB", size)
		}
		value.SetInt(int64(n))
		return nil
	}
	return fmt.Errorf("the limits are %s", strings.Join(names, ", "))
}
