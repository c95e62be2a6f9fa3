package vfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// ErrChanged means that a file on a server is no longer the one that was opened.
var ErrChanged = errors.New("the file changed on the server; refresh or reopen it")

const (
	maxRequests = 8       // at once, for one file
	bulkRead    = 4 << 20 // reads of at least this size bypass the cache, in pieces of at least this size
)

// HTTP returns a read-only storage, named "http", whose paths are http and https URLs. It reads by
// range request through client, or through one of its own if that is nil. Its files are a Refresher.
func HTTP(client *http.Client) FS {
	if client == nil {
		client = defaultClient()
	}
	return httpFS{client: client, stall: 30 * time.Second, backoff: 100 * time.Millisecond}
}

var defaultClient = sync.OnceValue(func() *http.Client {
	return &http.Client{CheckRedirect: followQuietly, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxRequests, IdleConnTimeout: time.Minute,
	}}
})

// followQuietly keeps the URL's query, where credentials travel, from the server that it redirects to.
func followQuietly(next *http.Request, via []*http.Request) error {
	const mostRedirects = 10
	if next.Header.Del("Referer"); len(via) >= mostRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// IsURL reports whether path starts with http:// or https://, in any case.
func IsURL(path string) bool {
	scheme, _, ok := strings.Cut(path, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// Redact returns path fit for a message. A URL loses its user, password and query, where
// credentials travel; any other path is unchanged.
func Redact(path string) string {
	if !IsURL(path) {
		return path
	}
	u, err := url.Parse(path)
	if err != nil {
		return "(malformed URL)"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

type httpFS struct {
	readOnlyFS
	client  *http.Client
	stall   time.Duration // how long a request may go without progress
	backoff time.Duration // before the first retry
}

func (httpFS) Name() string { return "http" }

func (h httpFS) Open(path string, mode Mode) (File, error) {
	f := &httpFile{fs: h, url: path, name: Redact(path), slots: make(chan struct{}, maxRequests)}
	if _, err := url.Parse(path); err != nil || !IsURL(path) {
		return nil, pathError("open", "(not an http or https URL)", fs.ErrInvalid)
	}
	if mode != ReadOnly {
		return nil, pathError("open", f.name, errReadOnly)
	}
	f.ctx, f.cancel = context.WithCancelCause(context.Background())
	if err := f.start(); err != nil {
		f.cancel(fs.ErrClosed)
		return nil, err
	}
	return f, nil
}

type httpFile struct {
	readOnlyFile
	fs        httpFS
	url, name string
	slots     chan struct{}
	ctx       context.Context // ends at Close
	cancel    context.CancelCauseFunc
	cache     atomic.Pointer[blockCache]
	refreshed atomic.Bool
}

// Refresh forgets what was fetched.
func (f *httpFile) Refresh() error {
	f.refreshed.Store(true)
	return f.start()
}

// start learns the file's version and first blocks in one request, and waits only for the very first.
func (f *httpFile) start() error {
	blocks := int64(openingBlocks)
	if old := f.cache.Load(); old != nil && old.version.size > openingBlocks*httpBlock {
		blocks = 1 // it is known not to be small
	}
	cache, claimed := newBlockCache(blocks)
	go cache.fill(claimed, func(s *span) error { return f.fetch(f.ctx, &cache.version, s) })
	if <-claimed[0].ready; claimed[0].err != nil {
		return pathError("open", f.name, claimed[0].err)
	}
	f.cache.Store(cache)
	return nil
}

func (f *httpFile) Size() (int64, error) {
	cache := f.cache.Load()
	if cache == nil {
		return 0, pathError("stat", f.name, fs.ErrClosed)
	}
	return cache.version.size, nil
}

func (f *httpFile) Close() error {
	f.cancel(fs.ErrClosed)
	if f.cache.Swap(nil) == nil {
		return pathError("close", f.name, fs.ErrClosed)
	}
	return nil
}

func (f *httpFile) ReadAt(p []byte, offset int64) (int, error) {
	cache := f.cache.Load()
	switch {
	case cache == nil:
		return 0, pathError("read", f.name, fs.ErrClosed)
	case offset < 0:
		return 0, pathError("read", f.name, fs.ErrInvalid)
	}
	var eof, err error
	if left := max(cache.version.size-offset, 0); left < int64(len(p)) {
		p, eof = p[:left], io.EOF
	}
	if len(p) >= bulkRead {
		err = f.readBulk(&cache.version, p, offset)
	} else if len(p) > 0 {
		err = cache.read(p, offset, func(s *span) error { return f.fetch(f.ctx, &cache.version, s) })
	}
	if err != nil {
		return 0, pathError("read", f.name, err)
	}
	return len(p), eof
}

// readBulk fetches p in pieces, side by side.
func (f *httpFile) readBulk(known *version, p []byte, offset int64) error {
	group, ctx := errgroup.WithContext(f.ctx)
	pieces := min(len(p)/bulkRead, maxRequests)
	for i := range pieces {
		from, to := len(p)*i/pieces, len(p)*(i+1)/pieces
		group.Go(func() error { return f.fetch(ctx, known, spanOf(p[from:to], offset+int64(from))) })
	}
	return group.Wait()
}
