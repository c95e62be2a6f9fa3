package main

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"
)

// latency delays each answer, as a server nearby would.
const latency = 2 * time.Millisecond

// A server offers one file on the loopback interface, and counts what it sends.
type server struct {
	*httptest.Server
	requests, bytes atomic.Int64
}

func serve(path string) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		time.Sleep(latency)
		http.ServeFile(w, r, path)
		length, _ := strconv.ParseInt(w.Header().Get("Content-Length"), 10, 64)
		s.bytes.Add(length)
	}))
	return s
}
