package vfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/h5/h5/internal/errs"
)

const unknownSize = -1

// version is what tells one state of a file on a server from another.
type version struct {
	size           int64
	etag, modified string
}

// matches goes by the entity tag where both have one, as mirrors may differ in their dates.
func (v version) matches(other version) bool {
	if v.etag != "" && other.etag != "" {
		return v.size == other.size && v.etag == other.etag
	}
	return v.size == other.size && (v.modified == other.modified || v.modified == "" || other.modified == "")
}

// transient marks a failure that another try may not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// fetch fills p, up to the end of the file, from the known version. If that has an unknown size,
// the first response sets it.
func (f *httpFile) fetch(ctx context.Context, known *version, p []byte, offset int64) (int, error) {
	const retries = 3
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	// A server may send less than was asked for (RFC 9110, 15.3.7), so ask on.
	done := 0
	for failures := 0; done < len(p) && offset+int64(done) != known.size; {
		n, err := f.request(ctx, known, p[done:], offset+int64(done))
		if done += n; err == nil {
			continue
		}
		if !errors.As(err, new(transient)) || failures == retries {
			return done, err
		}
		select {
		case <-time.After(f.fs.backoff << (2 * failures)):
			failures++
		case <-ctx.Done():
			return done, context.Cause(ctx)
		}
	}
	return done, nil
}

// request makes one range request, and returns how much of p it filled.
func (f *httpFile) request(ctx context.Context, known *version, p []byte, offset int64) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.fs.stall, func() {
		cancel(errs.New(os.ErrDeadlineExceeded, "the server sent nothing for %v", f.fs.stall))
	})
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url, nil)
	if err != nil {
		return 0, networkError(ctx, err)
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))
	request.Header.Set("Accept-Encoding", "identity")
	response, err := f.fs.client.Do(request)
	if err != nil {
		return 0, networkError(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()

	length, err := accept(response, known, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	for n := 0; n < length; {
		watchdog.Reset(f.fs.stall)
		got, err := response.Body.Read(p[n:length])
		if n += got; err != nil && n < length {
			return n, networkError(ctx, err)
		}
	}
	return length, nil
}

// networkError drops the URL that package http puts in its errors.
func networkError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // it must not pass for the end of the file
	}
	return transient{err}
}

// accept checks a response to a request for n bytes at offset, and returns the length of its body.
func accept(response *http.Response, known *version, offset, n int64) (int, error) {
	header := response.Header
	seen := version{etag: strings.TrimPrefix(header.Get("ETag"), "W/"), modified: header.Get("Last-Modified")}
	first, last := offset, offset-1
	switch status := response.StatusCode; {
	case status == http.StatusPartialContent:
		_, err := fmt.Sscanf(strings.ToLower(header.Get("Content-Range")), "bytes %d-%d/%d", &first, &last, &seen.size)
		if err != nil || first != offset || last < first || last-first >= n || last >= seen.size {
			return 0, fmt.Errorf("asked for %d bytes at %d, the server sent the range %q", n, offset, header.Get("Content-Range"))
		}
		if coding := header.Get("Content-Encoding"); coding != "" && coding != "identity" {
			return 0, errs.Unsupported("the server sends the file in the %q encoding; download it first", coding)
		}
	case status == http.StatusRequestedRangeNotSatisfiable, status == http.StatusOK && response.ContentLength == 0:
		if known.size != unknownSize { // the file ends before offset: it has shrunk, or is empty
			return 0, ErrChanged
		}
	default:
		return 0, statusError(response)
	}
	if known.size == unknownSize {
		*known = seen
	} else if !known.matches(seen) {
		return 0, ErrChanged
	}
	return int(last - first + 1), nil
}

func statusError(response *http.Response) error {
	err := fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		return errs.Unsupported("the server ignores range requests; download the file first")
	case http.StatusNotFound, http.StatusGone:
		return errs.New(fs.ErrNotExist, "%w", err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return errs.New(fs.ErrPermission, "%w", err)
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return transient{err}
	}
	return err
}
