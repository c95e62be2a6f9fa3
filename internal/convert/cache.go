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

// fingerprint is equal for equal types, and cheap.
func fingerprint(t dtype.Type) int {
	switch t := t.(type) {
	case nil:
		return 0
	case *dtype.Array:
		return len(t.Dims) + 31*fingerprint(t.Elem)
	case *dtype.Sequence:
		return 37 * fingerprint(t.Elem)
	}
	return t.Size()<<4 + int(t.Class())
}
