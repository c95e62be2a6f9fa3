package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/h5/h5/internal/peer"
)

type server struct {
	*httptest.Server
	requests, bytes atomic.Int64
}

func serve(t *testing.T, handler http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var first, last int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		s.requests.Add(1)
		s.bytes.Add(last - first + 1)
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) storage() httpFS { return httpFS{client: s.Client(), stall: time.Minute} }

func content(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// answer ignores the request. The header is names and values in turn.
func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestHTTPReadsMatchTheFile(t *testing.T) {
	for _, size := range []int{0, 1, httpBlock, httpBlock + 1, openingBlocks * httpBlock, 3_000_000, 14_000_000} {
		data := noise(size)
		s := serve(t, content(data))
		f := mustOpen(t, HTTP(s.Client()), s.URL, ReadOnly)
		var readers sync.WaitGroup
		for seed := range uint64(4) {
			readers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 50 {
					readsLike(t, f, data, r.IntN(size+10), r.IntN(1<<r.IntN(20)))
				}
			})
		}
		readers.Wait()
		if n := s.bytes.Load(); n > int64(2*size+openingBlocks*httpBlock) {
			t.Errorf("fetched %d bytes of %d", n, size)
		}
		readsLike(t, f, data, 1, size)
		check(t, f.Close())
		wantError(t, "read after Close", errorOf(f.ReadAt(make([]byte, 1), 0)), fs.ErrClosed)
	}
}

type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) { clear(p); return len(p), nil }

func TestAHugeFileIsFetchedOnlyWhereItIsRead(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(zeros{}, 0, 1<<40))
	})
	f, p := mustOpen(t, s.storage(), s.URL, ReadOnly), make([]byte, 4096)
	for i := range int64(20) {
		check(t, errorOf(f.ReadAt(p, i<<32)))
	}
	if n := s.bytes.Load(); n > (19+openingBlocks)*httpBlock {
		t.Errorf("20 small reads fetched %d bytes", n)
	}
	s.requests.Store(0)
	for offset := int64(0); offset < 100<<20; offset += int64(len(p)) {
		check(t, errorOf(f.ReadAt(p, offset)))
	}
	if n, kept := s.requests.Load(), len(f.(*httpFile).cache.Load().blocks); n > 20 || kept > cacheBlocks {
		t.Errorf("reading 100 MiB in order took %d requests and kept %d blocks", n, kept)
	}
}

func TestAllOfAThousandObjectsTakesFewRequests(t *testing.T) {
	for _, elements := range []int{10, 1500} {
		path := filepath.Join(t.TempDir(), "f.h5")
		peer.Current(t).Run(t, `
import h5py, sys
with h5py.File(sys.argv[1], "w") as f:
    for i in range(1000): f.create_dataset(f"g{i % 10}/d{i}", data=range(int(sys.argv[2]))).attrs["unit"] = "m"`, path, strconv.Itoa(elements))
		data, err := os.ReadFile(path)
		check(t, err)
		s := serve(t, content(data))
		f := mustOpen(t, s.storage(), s.URL, ReadOnly)
		for _, page := range rand.New(rand.NewPCG(1, 1)).Perm(len(data)/4096 + 1) {
			readsLike(t, f, data, page*4096, 4096)
		}
		if n := s.requests.Load(); n > 10 {
			t.Errorf("%d requests for %d bytes", n, len(data))
		}
	}
}

func TestAFileThatChangesIsAnErrorUntilRefresh(t *testing.T) {
	data := noise(1 << 20)
	for _, sign := range []string{"ETag", "Last-Modified", "weak ETag", "longer", "shorter"} {
		var changed atomic.Int64
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			n, size := changed.Load(), len(data)-1
			switch {
			case sign == "ETag":
				w.Header().Set(sign, fmt.Sprintf(`"%d"`, n))
			case sign == "weak ETag":
				w.Header().Set("ETag", `W/"same"`)
				fallthrough
			case sign == "Last-Modified":
				w.Header().Set("Last-Modified", time.Unix(1e9+n, 0).UTC().Format(http.TimeFormat))
			case sign == "longer":
				size += int(n)
			case n > 0:
				size = 100
			}
			content(data[:size])(w, r)
		})
		f := mustOpen(t, s.storage(), s.URL, ReadOnly)
		changed.Store(1)
		wantError(t, sign, errorOf(f.ReadAt(make([]byte, 10), 900_000)), ErrChanged)
		check(t, f.(Refresher).Refresh())
		size, err := f.Size()
		check(t, err)
		readsLike(t, f, data[:size], 0, len(data))
	}
}

func TestBadServersGiveClearErrorsWithoutCredentials(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	partial := func(contentRange, body string, stall bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Range", contentRange)
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, body)
			if w.(http.Flusher).Flush(); stall {
				<-r.Context().Done()
			}
		}
	}
	for _, c := range []struct {
		handler http.HandlerFunc
		kind    error
		text    string
	}{
		{status(http.StatusNotFound), fs.ErrNotExist, "404"},
		{status(http.StatusForbidden), fs.ErrPermission, "403"},
		{status(http.StatusServiceUnavailable), nil, "503"},
		{func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(noise(openingBlocks*httpBlock + 1)) }, errors.ErrUnsupported, "ignores range"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, nil, "EOF"},
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, os.ErrDeadlineExceeded, "sent nothing"},
		{partial("bytes 0-9/10", "abc", true), os.ErrDeadlineExceeded, "sent nothing"},
		{partial("bytes 0-9/10", "", false), io.ErrUnexpectedEOF, "EOF"},
		{partial("bytes 5-9/10", "abcde", false), nil, "sent the range"},
		{answer(http.StatusPartialContent, "abcde", "Content-Range", "bytes 0-2/3"), nil, "sent 5 bytes"},
		{answer(http.StatusOK, "abc", "Content-Encoding", "br"), errors.ErrUnsupported, "encoding"},
		{answer(http.StatusRequestedRangeNotSatisfiable, "", "Content-Range", "bytes */9"), nil, "416"},
		{answer(http.StatusTooManyRequests, "", "Retry-After", "3600"), nil, "pause of 1h"},
		{answer(http.StatusServiceUnavailable, "", "Date", "Sun, 06 Nov 1994 08:00:00 GMT", "Retry-After", "Sun, 06 Nov 1994 10:00:00 GMT"), nil, "pause of 2h"},
		{partial("bytes 0-2/*", "abc", false), errors.ErrUnsupported, "length"},
	} {
		s := serve(t, c.handler)
		storage := s.storage()
		if errors.Is(c.kind, os.ErrDeadlineExceeded) {
			storage.stall = 50 * time.Millisecond
		}
		_, err := storage.Open(strings.Replace(s.URL, "//", "//secret:secret@", 1)+"/f.h5?token=secret", ReadOnly)
		if text := fmt.Sprint(err); !strings.Contains(text, c.text) || !strings.Contains(text, "/f.h5") ||
			strings.Contains(text, "secret") || c.kind != nil && !errors.Is(err, c.kind) {
			t.Errorf("want %q, got %v", c.text, err)
		}
	}
}

func TestPassingFailuresAndShortRangesAreRiddenOut(t *testing.T) {
	data := noise(900_000)
	var calls atomic.Int64
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1)%5 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var first, last int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", first, min(last, first+50_000)))
		content(data)(w, r)
	})
	readsLike(t, mustOpen(t, s.storage(), s.URL, ReadOnly), data, 0, len(data))
}

func TestASmallFileTakesOneRequest(t *testing.T) {
	data := noise(400_000)
	s := serve(t, content(data))
	readsLike(t, mustOpen(t, s.storage(), s.URL, ReadOnly), data, 0, len(data))
	if n := s.requests.Load(); n != 1 {
		t.Errorf("it took %d requests", n)
	}
}

func TestALengthThatRangesLeaveOpenIsAskedFor(t *testing.T) {
	for _, size := range []int{10, 3_000_000} {
		data := noise(size)
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			var first, last int
			if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err != nil {
				content(data)(w, r)
				return
			}
			last = min(last, size-1)
			answer(http.StatusPartialContent, string(data[first:last+1]), "Content-Range", fmt.Sprintf("bytes %d-%d/*", first, last))(w, r)
		})
		s.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
		readsLike(t, mustOpen(t, s.storage(), s.URL, ReadOnly), data, 1, size)
	}
}

func TestASmallFileMayComeWhole(t *testing.T) {
	s := serve(t, answer(http.StatusOK, "whole"))
	readsLike(t, mustOpen(t, s.storage(), s.URL, ReadOnly), []byte("whole"), 1, 10)
}

func TestARetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	ready := time.Now().Add(time.Second)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(ready) {
			answer(http.StatusTooManyRequests, "", "Retry-After", "1")(w, r)
		} else {
			content(noise(10))(w, r)
		}
	})
	mustOpen(t, s.storage(), s.URL, ReadOnly)
}

func TestRefreshGetsPastACacheOnTheWay(t *testing.T) {
	old, current := noise(10), noise(900_000)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cache-Control") == "no-cache" {
			content(current)(w, r)
		} else {
			content(old)(w, r)
		}
	})
	f := mustOpen(t, s.storage(), s.URL, ReadOnly)
	check(t, f.(Refresher).Refresh())
	readsLike(t, f, current, 0, len(current))
}

func TestARedirectKeepsTheRangeAndDropsTheCredentials(t *testing.T) {
	data := noise(900_000)
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if text := fmt.Sprint(r.Header); strings.Contains(text, "secret") {
			t.Errorf("the mirror was sent %s", text)
		}
		content(data)(w, r)
	})
	s := serve(t, answer(http.StatusFound, "", "Location", mirror.URL))
	readsLike(t, mustOpen(t, HTTP(nil), s.URL+"/f.h5?token=secret", ReadOnly), data, 0, len(data))
}

func TestAReadDoesNotWaitForWhatIsFetchedAhead(t *testing.T) {
	data := noise(4 * openingBlocks * httpBlock)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var first, last int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		answer(http.StatusPartialContent, string(data[first:][:httpBlock]), "Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, len(data)))(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	f := mustOpen(t, s.storage(), s.URL, ReadOnly)
	readsLike(t, f, data, openingBlocks*httpBlock, 100)
	check(t, f.Close())
}
