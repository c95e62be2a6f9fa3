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
	"strconv"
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

func versionOf(header http.Header, size int64) version {
	return version{size, header.Get("ETag"), header.Get("Last-Modified")}
}

// matches goes by strong entity tags where both have one, as mirrors may differ in their dates. A
// weak tag may outlast a change of bytes (RFC 9110, 8.8.1), so then the dates count too.
func (v version) matches(other version) bool {
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	tag, weak := strings.CutPrefix(v.etag, "W/")
	otherTag, otherWeak := strings.CutPrefix(other.etag, "W/")
	strong := tag != "" && otherTag != "" && !weak && !otherWeak
	return v.size == other.size && agree(tag, otherTag) && (strong || agree(v.modified, other.modified))
}

// transient marks a failure that another try may not meet.
type transient struct {
	error
	after time.Duration // how long the server asks to be left alone
}

func (t transient) Unwrap() error { return t.error }

// span is a range of the file on its way into memory.
type span struct {
	offset       int64
	length, done int
	// room returns where the bytes from done on belong, at least one. All before them have arrived.
	room func(done int) []byte
}

func spanOf(p []byte, offset int64) *span {
	return &span{offset: offset, length: len(p), room: func(done int) []byte { return p[done:] }}
}

func (s *span) next() int64 { return s.offset + int64(s.done) }

// fetch fills s, up to the end of the file, from the known version. If that has an unknown size,
// the first response sets it.
func (f *httpFile) fetch(ctx context.Context, known *version, s *span) error {
	const retries = 3
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A server may send less than was asked for (RFC 9110, 15.3.7), so ask on.
	for failures := 0; s.done < s.length && s.next() != known.size; {
		err := f.request(ctx, known, s)
		if err == nil {
			continue
		}
		passing, ok := errors.AsType[transient](err)
		if !ok || failures == retries || passing.after > f.fs.stall {
			return err
		}
		select {
		case <-time.After(max(f.fs.backoff<<(2*failures), passing.after)):
			failures++
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// errNoLength is a first response that leaves the file's length open (RFC 9110, 14.4).
var errNoLength = errs.Unsupported("the server does not tell the file's length; download the file first")

// request makes one range request for the rest of s. If that does not reveal the version, it asks for that instead.
func (f *httpFile) request(ctx context.Context, known *version, s *span) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.fs.stall, func() {
		cancel(errs.New(os.ErrDeadlineExceeded, "the server sent nothing for %v", f.fs.stall))
	})
	defer watchdog.Stop()

	response, err := f.send(ctx, http.MethodGet, http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", s.next(), s.offset+int64(s.length)-1)}})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	left, err := accept(response, known, s.next(), int64(s.length-s.done))
	if errors.Is(err, errNoLength) {
		_ = response.Body.Close() // the client may have only one connection
		watchdog.Reset(f.fs.stall)
		return f.head(ctx, known)
	}
	for err == nil && left > 0 {
		watchdog.Reset(f.fs.stall)
		room := s.room(s.done)
		n, err := response.Body.Read(room[:min(len(room), left)])
		if s.done, left = s.done+n, left-n; err != nil && left > 0 {
			return networkError(ctx, err)
		}
	}
	return err
}

// head learns the version by a HEAD request (RFC 9110, 9.3.2).
func (f *httpFile) head(ctx context.Context, known *version) error {
	response, err := f.send(ctx, http.MethodHead, http.Header{})
	if err != nil {
		return err
	}
	_ = response.Body.Close() // it is empty
	if response.StatusCode == http.StatusOK && response.ContentLength > 0 {
		*known = versionOf(response.Header, response.ContentLength)
		return nil
	}
	if passing, ok := errors.AsType[transient](statusError(response)); ok {
		return passing
	}
	return errNoLength
}

func (f *httpFile) send(ctx context.Context, method string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, f.url, nil)
	if err != nil {
		return nil, networkError(ctx, err)
	}
	request.Header = header
	header.Set("Accept-Encoding", "identity")
	if f.refreshed.Load() { // a cache on the way may hold the old version (RFC 9111, 5.2.1.4)
		header.Set("Cache-Control", "no-cache")
	}
	response, err := f.fs.client.Do(request)
	if err != nil {
		return nil, networkError(ctx, err)
	}
	return response, nil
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
	return transient{error: err}
}

// accept checks a response to a request for n bytes at offset, and returns the length of its body.
func accept(response *http.Response, known *version, offset, n int64) (int, error) {
	header := response.Header
	seen := versionOf(header, 0)
	sent, length := strings.ToLower(header.Get("Content-Range")), int64(0)
	switch status := response.StatusCode; {
	case status == http.StatusPartialContent:
		if ranged, open := strings.CutSuffix(sent, "/*"); open {
			if known.size == unknownSize {
				return 0, errNoLength
			}
			sent = fmt.Sprint(ranged, "/", known.size)
		}
		var first, last int64
		_, err := fmt.Sscanf(sent, "bytes %d-%d/%d", &first, &last, &seen.size)
		length = last - first + 1
		if err != nil || first != offset || last < first || last-first >= n || last >= seen.size {
			return 0, fmt.Errorf("asked for %d bytes at %d, the server sent the range %q", n, offset, header.Get("Content-Range"))
		}
	case status == http.StatusOK && offset == 0 && response.ContentLength >= 0 && response.ContentLength <= n:
		seen.size, length = response.ContentLength, response.ContentLength // the range covers the file (RFC 9110, 14.2)
	case known.size != unknownSize && (status == http.StatusRequestedRangeNotSatisfiable ||
		status == http.StatusOK && response.ContentLength >= 0 && response.ContentLength != known.size):
		return 0, ErrChanged
	case status == http.StatusRequestedRangeNotSatisfiable && (sent == "" || sent == "bytes */0"): // the file is empty
	default:
		return 0, statusError(response)
	}
	if coding := header.Get("Content-Encoding"); length > 0 && coding != "" && !strings.EqualFold(coding, "identity") {
		return 0, errs.Unsupported("the server sends the file in the %q encoding; download it first", coding)
	}
	if length > 0 && response.ContentLength >= 0 && response.ContentLength != length {
		return 0, fmt.Errorf("the server sent %d bytes as the range %q", response.ContentLength, sent)
	}
	if known.size == unknownSize {
		*known = seen
	} else if !known.matches(seen) {
		return 0, ErrChanged
	}
	return int(length), nil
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
		after := retryAfter(response.Header)
		if after > 0 {
			err = fmt.Errorf("%w, and asks for a pause of %v", err, after)
		}
		return transient{err, after}
	}
	return err
}

// retryAfter reads a number of seconds, or a date by the server's clock (RFC 9110, 10.2.3).
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	then, _ := http.ParseTime(value) // one that is missing or malformed is long past
	return max(then.Sub(now), 0)
}
