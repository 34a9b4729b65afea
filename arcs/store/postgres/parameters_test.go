package postgres

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// Between them, this test and the next have every parameter of PostgreSQL 18's libpq.
func TestParametersThatWork(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	db := servers.StartPostgresTLS(t, certificates)
	_, port, _ := net.SplitHostPort(db.Address())
	base, verified := "postgres://postgres@"+db.Address()+"/postgres?", "sslmode=verify-full&sslrootcert="+certificates.CA
	stores := 0
	open := func(t *testing.T, config Config) *storetest.Driver {
		if location, err := config.Location(); !strings.HasPrefix(location, db.Address()+"/") {
			t.Fatalf("%s leads to %q (%v), and not to the test's server", config.URL, location, err)
		}
		return storetest.Drive(t, Open, config)
	}
	// session appends a batch, and returns what a query said in the transaction that did.
	session := func(t *testing.T, url, query string) string {
		stores++
		prefix := fmt.Sprint("store", stores)
		d := open(t, Config{URL: url, Prefix: prefix})
		d.WantRead(1, nil)
		db.Query(fmt.Sprintf(`create function %[1]s() returns text language sql as $$ select (%[2]s)::text $$;
			alter table %[1]s_store add said text default %[1]s()`, prefix, query))
		d.Add(1)
		return db.Query("select said from " + prefix + "_store where kind = 'batch'")
	}
	const (
		name    = "current_setting('application_name')"
		version = "select version from pg_stat_ssl where pid = pg_backend_pid()"
	)
	for _, c := range []struct{ url, query, want string }{
		{base + "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&tcp_user_timeout=9000", name, "caddy-arcs"},
		{base + "keepalives=0&connect_timeout=5&target_session_attrs=read-write&load_balance_hosts=random&replication=false", name, "caddy-arcs"},
		{base + "client_encoding=auto&sslcompression=0&sslsni=1&sslcertmode=allow&sslnegotiation=postgres&sslpassword=x&requiressl=0", name, "caddy-arcs"},
		{base + "gssencmode=disable&gsslib=gssapi&gssdelegation=0&krbsrvname=postgres&channel_binding=prefer&require_auth=none", name, "caddy-arcs"},
		{base + "min_protocol_version=3.0&max_protocol_version=3.0&passfile=/missing&sslcrl=&hostaddr=&keepalives=", name, "caddy-arcs"},
		{base + "fallback_application_name=spare", name, "spare"},
		{base + "fallback_application_name=spare&application_name=mine", name, "mine"},
		{base + "options=-c%20work_mem%3D5MB", "current_setting('work_mem')", "5MB"},
		{base + "search_path=public&TimeZone=UTC&statement_timeout=7s&my.setting=1", "current_setting('statement_timeout')", "7s"},
		{base + "ssl_min_protocol_version=TLSv1.3&sslcert=" + certificates.Certificate + "&sslkey=" + certificates.Key, version, "TLSv1.3"},
		{base + "ssl_max_protocol_version=tlsv1.2", version, "TLSv1.2"},
		{base + "hostaddr=127.0.0.1&" + verified, version, "TLSv1.3"},
		{"postgres://?user=postgres&password=x&dbname=postgres&hostaddr=127.0.0.1&port=" + port + "&" + verified, version, "TLSv1.3"},
		{"postgres://postgres@:" + port + "/postgres?hostaddr=127.0.0.1", version, "TLSv1.3"},
		{"postgres://postgres@/postgres?host=db.invalid&port=" + port + "&hostaddr=127.0.0.1&sslmode=require", version, "TLSv1.3"},
	} {
		t.Run("", func(t *testing.T) {
			if got := session(t, c.url, c.query); got != c.want {
				t.Errorf("%s gave %q, want %q", c.url, got, c.want)
			}
		})
	}

	// The certificate is for the address, but it is the host's name that must be on it.
	_ = open(t, Config{URL: "postgres://postgres@db.invalid:" + port + "/postgres?hostaddr=127.0.0.1&" + verified}).WantRefusal("wanted to match db.invalid")
}

func TestParametersThatAreRefusedByName(t *testing.T) {
	for _, parameter := range strings.Fields(`
		sslcrl=/a sslcrldir=/a requirepeer=postgres sslkeylogfile=/a requiressl=1 sslcertmode=require gssencmode=require gssdelegation=1
		replication=database oauth_issuer=a oauth_client_id=a oauth_client_secret=hunter2 oauth_scope=a
		scram_client_key=hunter2 scram_server_key=hunter2 service=missing
		keepalives=yes keepalives_idle=-1 keepalives_count=x tcp_user_timeout=1s load_balance_hosts=always
		hostaddr=db.example.com hostaddr=192.0.2.1,192.0.2.2 ssl_min_protocol_version=1.2 ssl_max_protocol_version=TLSv1.1
		sslmode=always connect_timeout=soon target_session_attrs=best channel_binding=yes require_auth=magic min_protocol_version=9 port=x
		sslmod=disable SSLMODE=disable pool_max_conns=4 pgbouncer=true schema=public ssl=false`) {
		name, _, _ := strings.Cut(parameter, "=")
		_, err := Config{URL: "postgres://me:hunter2@localhost/db?application_name=a&" + parameter}.Location()
		if text := fmt.Sprint(err); !strings.Contains(text, "parameter "+name) || strings.Contains(text, "hunter2") {
			t.Errorf("%s gave %v", parameter, err)
		}
	}
	if _, err := (Config{URL: "postgres://me@localhost/db?password=a&hunter2=b"}).Location(); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a password with a bare & gave %v", err)
	}
}

func TestEachHostGetsItsOwnAddress(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://a:1,b:2,c:3/db?hostaddr=192.0.2.1,,2001:db8::1":     "192.0.2.1:1 a, b:2 b, [2001:db8::1]:3 c, ",
		"postgres://a,a/db?hostaddr=192.0.2.1,192.0.2.2&sslmode=prefer": "192.0.2.1:5432 unverified, 192.0.2.1:5432 plain, 192.0.2.2:5432 unverified, 192.0.2.2:5432 plain, ",
		"postgres:///db?hostaddr=192.0.2.1,192.0.2.2&port=1,2":          "192.0.2.1:1 192.0.2.1, 192.0.2.2:2 192.0.2.2, ",
		"postgres://localhost/db?hostaddr=192.0.2.1":                    "192.0.2.1:5432 localhost, ",
	} {
		config, err := Config{URL: url}.parse()
		if err != nil {
			t.Fatalf("%s: %v", url, err)
		}
		got := ""
		for _, attempt := range attempts(config) {
			got += fmt.Sprintf("%s %s, ", net.JoinHostPort(attempt.Host, fmt.Sprint(attempt.Port)), verifiedName(attempt.TLSConfig))
		}
		if got != want {
			t.Errorf("%s\ngot  %s\nwant %s", url, got, want)
		}
	}
}

func verifiedName(config *tls.Config) string {
	switch {
	case config == nil:
		return "plain"
	case config.InsecureSkipVerify:
		return "unverified"
	}
	return config.ServerName
}
