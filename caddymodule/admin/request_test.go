package admin

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/zap/zapcore"
)

func TestSenderNamesTheCertificate(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/arcs/end", nil)
	r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte("abc"), Subject: pkix.Name{CommonName: "ops"}}}}
	got := zapcore.NewMapObjectEncoder()
	for _, field := range sender(r, "root") {
		field.AddTo(got)
	}
	want := map[string]string{
		"via": "admin", "client": r.RemoteAddr, "reported_operator": "root", "certificate": "CN=ops",
		"certificate_sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
	}
	if !maps.EqualFunc(want, got.Fields, func(w string, g any) bool { return g == w }) {
		t.Errorf("got %v, want %v", got.Fields, want)
	}
}

func TestSinceTakesDurationsDatesAndTimes(t *testing.T) {
	now, want := time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC), time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"48h", "2d", "2D", "2026-03-02", "2026-03-02 00:00", "2026-03-02 00:00:00", "2026-03-02t00:00:00z", "2026-03-02T01:00:00+01:00"} {
		if got, err := parseSince(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"-1h", "7", "yesterday", "2026-13-01"} {
		if got, err := parseSince(text, now); err == nil {
			t.Errorf("%s: got %v, want an error", text, got)
		}
	}
}
