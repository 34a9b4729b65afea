package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates are PEM files: an authority, and a certificate from it that is
// good for a server at 127.0.0.1 and for a client.
type Certificates struct {
	CA, Certificate, Key string
	// Client trusts the authority and presents the certificate.
	Client *tls.Config
}

// NewCertificates makes a new authority.
func NewCertificates(t T) *Certificates {
	t.Helper()
	directory := newDirectory(t)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(directory, name)
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		disown(t, directory, path)
		return path
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	issue := func(template, issuer *x509.Certificate) *x509.Certificate {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), key)
		check(t, err)
		issued, err := x509.ParseCertificate(der)
		check(t, err)
		return issued
	}
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	authority = issue(authority, authority)
	leaf := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "certified"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)

	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &Certificates{
		CA:          write("ca.pem", "CERTIFICATE", authority.Raw),
		Certificate: write("certificate.pem", "CERTIFICATE", leaf.Raw),
		Key:         write("key.pem", "PRIVATE KEY", keyDER),
		Client:      &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}}},
	}
}
