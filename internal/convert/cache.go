package convert

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"sync/atomic"

	"github.com/h5/h5/dtype"
)

const (
	cacheSetBits = 8
	cacheWays    = 8
)

// cache holds recent plans. It is bounded, as files can bring any number of types.
var cache [1 << cacheSetBits][cacheWays]atomic.Pointer[Plan]

func (o options) plan(stored dtype.Type, mem reflect.Type) (*Plan, error) {
	if mem == nil {
		return nil, errors.New("cannot convert to or from nil")
	}
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(reflect.ValueOf(mem).Pointer())*golden + uint64(fingerprint(stored))) * golden
	set := &cache[hash>>(64-cacheSetBits)]
	way := 0
	for ; way < cacheWays; way++ {
		p := set[way].Load()
		if p == nil {
			break
		}
		if p.options == o && p.mem == mem && dtype.Equal(p.stored, stored) {
			return p, nil
		}
	}
	p, err := o.newPlan(stored, mem)
	if err != nil {
		return nil, err
	}
	if way == cacheWays {
		way = rand.N(cacheWays)
	}
	set[way].Store(p)
	return p, nil
}

// fingerprint is cheap, equal for equal types, and safe on invalid ones.
func fingerprint(t dtype.Type) int {
	switch t := t.(type) {
	case dtype.Integer, dtype.Float, dtype.Text, dtype.Opaque:
		return t.Size()<<4 + int(t.Class())
	case *dtype.Compound:
		if t != nil {
			return t.Bytes<<16 + len(t.Members)
		}
	case *dtype.Enum:
		if t != nil {
			return -len(t.Members)
		}
	case *dtype.Array:
		if t != nil && len(t.Dims) > 0 {
			return t.Dims[0] << 32
		}
	}
	return 0
}
