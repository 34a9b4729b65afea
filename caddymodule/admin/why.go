package admin

import "net/http"

func serveWhy(w http.ResponseWriter, r *request) error {
	desk, err := r.desk()
	if err != nil {
		return err
	}
	why, err := desk.Why(r.query.Get("user"))
	if err != nil {
		return r.explain(err, Forced{Application: desk.ID(), User: r.query.Get("user")})
	}
	return reply(w, why)
}
