package view

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// guard keeps out other users of the machine, and other sites in the user's browser.
type guard struct {
	host   string
	token  string
	cookie string // its name is random because viewers on different ports share one cookie jar
}

func newGuard(host string) guard {
	return guard{host: host, token: rand.Text(), cookie: "h5view-" + rand.Text()[:8]}
}

// admit returns the reason to turn a request away, or nil. One that brings the token gets the cookie.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) error {
	if !g.addressed(r) {
		return refuse(http.StatusForbidden, "this viewer does not answer to the host %q", r.Host)
	}
	if g.isToken(r.URL.Query().Get("token")) {
		http.SetCookie(w, &http.Cookie{Name: g.cookie, Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
		return nil
	}
	if cookie, err := r.Cookie(g.cookie); err == nil && g.isToken(cookie.Value) {
		return nil
	}
	return refuse(http.StatusForbidden, "the token is missing or wrong: open the URL that h5 view printed")
}

func (g *guard) isToken(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(g.token)) == 1
}

// addressed reports whether the Host header names this server, and not a site whose name has been
// pointed at it. The port may differ, as it does through a tunnel.
func (g *guard) addressed(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if ip := net.ParseIP(host); ip != nil {
		local, known := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		return ip.IsLoopback() || known && ip.Equal(local.IP)
	}
	return strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, g.host)
}

// restrict tells the browser to run only the bundle, to talk to nobody else, and to keep replies from
// other sites and from its cache. H5Web's arrays compile their accessors, so they need eval.
func restrict(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "+
		"img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}
