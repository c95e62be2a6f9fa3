package comm

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Run calls fn on the given number of ranks, each a goroutine, and waits for them all.
//
// If a rank returns an error or panics, or ctx is cancelled, every call that any rank is waiting in
// or makes later returns that error, and so does Run. A rank that returns nil while others still
// need it does the same with ErrMismatch.
func Run(ctx context.Context, ranks int, fn func(*Comm) error) error {
	if ranks < 1 || ranks > maxInt32 {
		return fmt.Errorf("comm: Run: cannot run %d ranks", ranks)
	}
	if ctx.Err() != nil {
		return cancellation(ctx)
	}
	world := newJob(ranks)
	defer context.AfterFunc(ctx, func() { world.job.abort(cancellation(ctx)) })()
	var running sync.WaitGroup
	var succeeded atomic.Int64
	for i := range world.members {
		running.Go(func() {
			if Serve(&world.members[i], fn) == nil {
				succeeded.Add(1)
			}
		})
	}
	running.Wait()
	if int(succeeded.Load()) == ranks {
		return nil
	}
	return world.job.err()
}

func cancellation(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}

// Serve calls fn as one rank of the job that t connects, and then waits until the other ranks have
// returned too. If fn fails, panics or ends its goroutine, Serve aborts the job. It returns the
// error that the job was aborted with.
func Serve(t Transport, fn func(*Comm) error) (err error) {
	c := newWorld(t)
	err = errors.New("its goroutine exited without returning")
	defer func() {
		if value := recover(); value != nil {
			cause, ok := value.(error)
			if !ok {
				cause = fmt.Errorf("%v", value)
			}
			err = fmt.Errorf("panic: %w\n\n%s", cause, debug.Stack())
		}
		if err == nil {
			t.Leave()
			err = c.begin(call{op: "return", last: true}, nil)
		}
		if err != nil {
			if c.size > 1 && !errors.As(err, new(sharedError)) {
				err = blame(c.rank, err)
			}
			t.Abort(err)
			err = t.Err()
		}
	}()
	return fn(c)
}
