package postgres

import "testing"

func TestAnotherMachineIsVerifiedUnlessTheOperatorSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		url, variable string
		verified      bool
	}{
		{"postgres://me:x@db.example.com/arcs", "", true},
		{"postgres://192.0.2.7/arcs?", "", true},
		{"postgres://db.example.com?connect_timeout=1", "", true},
		{"postgres://db.example.com/arcs?sslmode=", "", true},
		{"postgres://db.example.com/arcs?ssl=true", "", true},
		{"postgres://localhost,db.example.com/arcs", "", true},
		{"postgres:///arcs?host=db.example.com", "", true},
		{"postgres://db.example.com/arcs?sslmode=disable", "", false},
		{"postgres://db.example.com/arcs", "require", false},
		{"postgres://localhost,127.0.0.1,[::1]/arcs", "", false},
		{"postgres:///arcs?host=/run/postgresql", "", false},
	} {
		t.Setenv("PGSSLMODE", c.variable)
		config, err := Config{URL: c.url}.parse()
		if err != nil {
			t.Fatalf("%s: %v", c.url, err)
		}
		for _, attempt := range attempts(config) {
			tls := attempt.TLSConfig
			if verified := tls != nil && !tls.InsecureSkipVerify && tls.ServerName == attempt.Host; verified != c.verified {
				t.Errorf("%s with PGSSLMODE=%q: verifying %s is %v", c.url, c.variable, attempt.Host, verified)
			}
		}
	}
}
