package transfer

import (
	"hash/crc32"
	"runtime/debug"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
)

// Encode returns elements as they are stored in a header, as an attribute's or a fill value are.
// Every rank calls it alike; the digest tells whether they did.
func (e *Engine) Encode(t dtype.Type, b Buffer) (data []byte, digest uint32, err error) {
	if b.Elem == nil {
		data = append([]byte(nil), b.bytes()...)
		return data, crc32.Checksum(data, castagnoli), b.rawAllowed(t)
	}
	plan, err := convert.Encoder(t, b.Elem, false)
	if err != nil || b.Len == 0 {
		return nil, 0, err
	}
	data = make([]byte, b.Len*t.Size())
	if plan.Identity() {
		err = plan.Encode(nil, data, b.Ptr, b.Len)
	} else {
		err = e.withEnv(func(w *worker) error {
			w.heap.alike = true
			err := plan.Encode(&w.env, data, b.Ptr, b.Len)
			digest = w.heap.digest
			return err
		})
	}
	if !e.alone() {
		digest = crc32.Update(digest, castagnoli, data)
	}
	return data, digest, err
}

// Rehearse finds what would fail in storing b as type t, and stores nothing. The digest tells ranks
// whether they hold the same values.
func (e *Engine) Rehearse(t dtype.Type, b Buffer) (digest uint32, err error) {
	if b.Elem == nil {
		return crc32.Checksum(b.bytes(), castagnoli), b.rawAllowed(t)
	}
	plan, err := convert.Encoder(t, b.Elem, false)
	if err != nil || e.alone() && !plan.CanFail() {
		return 0, err
	}
	err = e.withEnv(func(w *worker) error {
		w.heap.discard = true
		most := max(stageBytes/t.Size(), 1)
		for done := 0; done < b.Len; done += most {
			n := min(most, b.Len-done)
			data := sized(&w.staged, n*t.Size())
			if err := plan.Encode(&w.env, data, unsafe.Add(b.Ptr, done*int(b.Elem.Size())), n); err != nil {
				return err
			}
			w.heap.digest = crc32.Update(w.heap.digest, castagnoli, data)
		}
		digest = w.heap.digest
		return nil
	})
	return digest, err
}

// Decode is the inverse of Encode.
func (e *Engine) Decode(t dtype.Type, data []byte, b Buffer) error {
	if b.Elem == nil {
		copy(b.bytes(), data)
		return b.rawAllowed(t)
	}
	plan, err := convert.Decoder(t, b.Elem, false)
	switch {
	case err != nil || b.Len == 0:
		return err
	case len(data)/t.Size() < b.Len:
		return errs.Corrupt("%d bytes are too few for %d elements of %d", len(data), b.Len, t.Size())
	case plan.Identity():
		return plan.Decode(nil, b.Ptr, data, b.Len)
	}
	return e.withEnv(func(w *worker) error { return plan.Decode(&w.env, b.Ptr, data, b.Len) })
}

func (e *Engine) withEnv(fn func(*worker) error) (err error) {
	w := e.worker(nil)
	defer w.done(nil)
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	w.needEnv()
	return fn(w)
}

func (b Buffer) bytes() []byte { return unsafe.Slice((*byte)(b.Ptr), b.Len) }

func (b Buffer) rawAllowed(t dtype.Type) error {
	if b.Len == 0 {
		return nil
	}
	return rawAllowed(t)
}

func rawAllowed(t dtype.Type) error {
	if dtype.HasHeap(t) {
		return errs.Unsupported("elements of type %v point into the file, so they have no raw form", t)
	}
	return nil
}
