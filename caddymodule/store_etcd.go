package caddymodule

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/etcd"
)

func init() {
	caddy.RegisterModule(new(EtcdStore))
}

// EtcdStore keeps leases in an etcd cluster, for any number of Caddy nodes. Its
// settings take placeholders such as {env.NAME}.
type EtcdStore struct {
	// The members, each as host:port or as an http or https URL. Commas may
	// separate several.
	Endpoints []string `json:"endpoints,omitempty"`

	// What the keys begin with. The default is arcs.
	Prefix string `json:"prefix,omitempty"`

	// The etcd user, if authentication is on.
	Username string `json:"username,omitempty"`
	// That user's password.
	Password string `json:"password,omitempty"`

	// A PEM file of the authorities to trust, in place of the system's.
	TLSCA string `json:"tls_ca,omitempty"`
	// A PEM file of the certificate to present.
	TLSCertificate string `json:"tls_certificate,omitempty"`
	// A PEM file of that certificate's key.
	TLSKey string `json:"tls_key,omitempty"`

	// With "off", compacting etcd's history is left to the operator. With "on", the
	// store compacts it. By default it does too, but a new store refuses an etcd
	// that has other programs' keys.
	Compaction string `json:"compaction,omitempty"`

	config   etcd.Config
	location string
}

// CaddyModule returns the Caddy module information.
func (*EtcdStore) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: storeNamespace + ".etcd", New: func() caddy.Module { return new(EtcdStore) }}
}

// UnmarshalCaddyfile reads this syntax:
//
//	etcd <endpoint...> {
//		prefix <prefix>
//		username <name>
//		password <secret>
//		tls_ca <file>
//		tls_client_auth <certificate-file> <key-file>
//		compaction on|off
//	}
func (s *EtcdStore) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if s.Endpoints = d.RemainingArgs(); len(s.Endpoints) == 0 || slices.Contains(s.Endpoints, "") {
		return d.Err("an endpoint is missing: write `store etcd <endpoint...>`, as in `store etcd 10.0.0.1:2379`")
	}
	for d.NextBlock(0) {
		var err error
		switch d.Val() {
		case "prefix":
			err = parseSetting(d, "<prefix>", &s.Prefix)
		case "username":
			err = parseSetting(d, "<name>", &s.Username)
		case "password":
			err = parseSetting(d, "<secret>", &s.Password)
		case "tls_ca":
			err = parseSetting(d, "<file>", &s.TLSCA)
		case "tls_client_auth":
			err = parseSetting(d, "<certificate-file> <key-file>", &s.TLSCertificate, &s.TLSKey)
		case "compaction":
			err = s.parseCompaction(d)
		default:
			err = d.Errf("unknown etcd option %q: use prefix, username, password, tls_ca, tls_client_auth or compaction", d.Val())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *EtcdStore) parseCompaction(d *caddyfile.Dispenser) error {
	if err := parseSetting(d, "on|off", &s.Compaction); err != nil {
		return err
	}
	if err := s.checkCompaction(); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

func (s *EtcdStore) checkCompaction() error {
	if !slices.Contains([]string{"", "on", "off"}, s.Compaction) {
		return fmt.Errorf("compaction is %q: write on or off", s.Compaction)
	}
	return nil
}

// Provision checks the settings and reads the TLS files. It connects to nothing.
func (s *EtcdStore) Provision(caddy.Context) error {
	errs := []error{s.checkCompaction()}
	expand := func(name, text string) string {
		value, err := expandOptional(name, text)
		errs = append(errs, err)
		return value
	}
	read := func(name, path string) []byte {
		if path = expand(name, path); path == "" {
			return nil
		}
		contents, err := os.ReadFile(path)
		errs = append(errs, err)
		return contents
	}
	config := etcd.Config{
		Prefix:        expand("prefix", s.Prefix),
		Username:      expand("username", s.Username),
		Password:      expand("password", s.Password),
		KeepHistory:   s.Compaction == "off",
		CompactOthers: s.Compaction == "on",
	}
	for _, endpoints := range s.Endpoints {
		config.Endpoints = append(config.Endpoints, strings.Fields(strings.ReplaceAll(expand("endpoint", endpoints), ",", " "))...)
	}
	ca, certificate, key := read("tls_ca", s.TLSCA), read("TLS certificate", s.TLSCertificate), read("TLS key", s.TLSKey)
	err := errors.Join(errs...)
	if err != nil {
		return err
	}
	if config.TLS, err = clientTLS(ca, certificate, key); err != nil {
		return err
	}
	if s.config, err = config.Clean(); err != nil {
		return err
	}
	place := fmt.Sprintf("etcd %s prefix %s", strings.Join(s.config.Endpoints, ","), s.config.Prefix)
	s.location = sharedLocation(place, config.Username, config.Password, string(ca), string(certificate), string(key), s.Compaction)
	s.config.Warn = warnOfStore(s.location)
	return nil
}

// clientTLS takes the contents of PEM files, and returns nil if there are none.
func clientTLS(ca, certificate, key []byte) (*tls.Config, error) {
	if ca == nil && certificate == nil && key == nil {
		return nil, nil
	}
	config := new(tls.Config)
	if ca != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("tls_ca has no certificate: name a PEM file")
		}
	}
	if certificate != nil || key != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Location implements StoreModule.
func (s *EtcdStore) Location() string { return s.location }

// Open implements StoreModule.
func (s *EtcdStore) Open(context.Context) (store.Store, error) { return etcd.Open(s.config) }

var (
	_ StoreModule           = (*EtcdStore)(nil)
	_ caddy.Provisioner     = (*EtcdStore)(nil)
	_ caddyfile.Unmarshaler = (*EtcdStore)(nil)
)
