package h5

import (
	"cmp"
	"context"
	"iter"

	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/verify"
)

// Truncated lets Open read what is left of a file that has lost its end, which it otherwise refuses.
// It cannot be combined with ReadWrite.
func Truncated() FileOption { return func(o *fileOptions) { o.Truncated = true } }

// Check verifies every structure, checksum, chunk, heap ID and link count of the file as of its last
// Flush, and that no two allocations overlap. It yields an *Error for each fault, and nothing for a
// sound file. Leaked space, a link count that is too high and a dangling link are not faults.
//
// An error that matches errors.ErrUnsupported or ErrLimit is no damage either: it names something
// that was not checked, such as chunks behind an unknown filter. Check is local, and reads no other file.
func (f *File) Check() iter.Seq[error] { return f.CheckContext(context.Background(), nil) }

// CheckContext is Check that stops when ctx is done, and then yields its cause last. progress, if not
// nil, is told of each stretch of stored elements that is done, from any goroutine; it must not use the file.
func (f *File) CheckContext(ctx context.Context, progress func(bytes int)) iter.Seq[error] {
	return func(yield func(error) bool) {
		if handleOf(f) == nil {
			yield(errNoHandle)
			return
		}
		ctx := cmp.Or(ctx, context.Background())
		var faults []verify.Fault
		err := f.view("check", func(*object.Node) error {
			faults = verify.File(ctx, f.file.store, f.file.engine, progress)
			return nil
		})
		if err != nil {
			yield(err)
		}
		for i := 0; i < len(faults) && yield(f.file.wrap("check", faults[i].Path, faults[i].Err)); i++ {
		}
	}
}
