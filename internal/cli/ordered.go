package cli

import (
	"context"
	"runtime"
)

const (
	taskBytes     = 1 << 20  // of elements that a task takes on, which then stay in the cache
	tinyTaskBytes = 16 << 10 // below this, a goroutine costs more than it saves
	inFlightBytes = 64 << 20 // held by all unfinished tasks together, unless there is only one
)

// orderedTasks does work on all cores, and finishes it on the caller's goroutine in the order it was given.
type orderedTasks struct {
	ctx   context.Context
	queue []orderedTask
	bytes int
}

type orderedTask struct {
	bytes int
	done  chan func() error
}

// start runs work, which holds about that many bytes until the function that it returns has been called.
// The error is that of an earlier task's finish, or of the context.
func (o *orderedTasks) start(bytes int, work func() (finish func() error)) error {
	const longestQueue = 256
	budget := min(inFlightBytes, 3*runtime.GOMAXPROCS(0)*max(bytes, taskBytes))
	for len(o.queue) > 0 && (o.bytes+bytes > budget || len(o.queue) >= longestQueue || len(o.queue[0].done) > 0) {
		if err := o.finishOldest(); err != nil {
			return err
		}
	}
	if err := o.ctx.Err(); err != nil {
		return err
	}
	if bytes < tinyTaskBytes && len(o.queue) == 0 {
		return work()()
	}
	task := orderedTask{bytes, make(chan func() error, 1)}
	o.queue, o.bytes = append(o.queue, task), o.bytes+bytes
	if bytes < tinyTaskBytes {
		task.done <- work()
	} else {
		go func() { task.done <- work() }()
	}
	return nil
}

// then calls finish once every task so far has finished.
func (o *orderedTasks) then(finish func() error) error {
	return o.start(0, func() func() error { return finish })
}

func (o *orderedTasks) finishOldest() error {
	task := o.queue[0]
	o.queue, o.bytes = o.queue[1:], o.bytes-task.bytes
	return (<-task.done)()
}

// wait finishes the remaining tasks, or after an error, the caller's included, only lets their work end.
func (o *orderedTasks) wait(err error) error {
	for len(o.queue) > 0 && err == nil {
		err = o.finishOldest()
	}
	for _, task := range o.queue {
		<-task.done
	}
	o.queue, o.bytes = nil, 0
	return err
}
