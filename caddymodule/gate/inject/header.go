package inject

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

const (
	policyHeader      = "Content-Security-Policy"
	trialPolicyHeader = policyHeader + "-Report-Only"
)

func isPage(status int, header http.Header) bool {
	hasWholeBody := status >= http.StatusBadRequest || status >= http.StatusOK && status < http.StatusNoContent
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	disposition, _, _ := strings.Cut(cmp.Or(header.Get("Content-Disposition"), "inline"), ";")
	return hasWholeBody && strings.EqualFold(strings.TrimSpace(mediaType), "text/html") && strings.EqualFold(strings.TrimSpace(disposition), "inline")
}

// prepare reports whether the header allows the tag, and works out what it would change.
func (w *Writer) prepare(status int) (ok bool) {
	header := w.Header()
	name := strings.ToLower(strings.Join(header["Content-Encoding"], ","))
	if w.coding = codings[name]; w.coding == nil && name != "" && name != "identity" || !mayTransform(header) {
		return false
	}
	w.page.Script(&w.script, status, header)
	if w.policies, ok = w.permit.amend(header[policyHeader], &w.script); ok {
		// A trial policy blocks nothing. It is amended only so that it does not report the script.
		w.trialPolicies, _ = w.permit.amend(header[trialPolicyHeader], &w.script)
	}
	return ok
}

func mayTransform(header http.Header) bool {
	// HTML's type has no parameter but its charset.
	_, charset, _ := strings.Cut(strings.ToLower(header.Get("Content-Type")), ";")
	isWide := strings.Contains(charset, "utf-16") || strings.Contains(charset, "ucs-2") || strings.Contains(charset, "unicode")
	isSigned := len(header["Content-Digest"])+len(header["Repr-Digest"])+len(header["Digest"])+len(header["Content-Md5"]) > 0
	return !isWide && !isSigned && !httpguts.HeaderValuesContainsToken(header["Cache-Control"], "no-transform")
}

func (w *Writer) amendHeader() {
	header := w.Header()
	if w.policies != nil {
		header[policyHeader] = w.policies
	}
	if w.trialPolicies != nil {
		header[trialPolicyHeader] = w.trialPolicies
	}
	reply.EditLast(w.ResponseWriter, w.amendLate)
	w.script.markEntityTag(header)
	// A script that fetches the same URL must not be given this page from a cache. Only navigations have this header.
	header.Add("Vary", "Upgrade-Insecure-Requests")
	// A range of the app's page would not fit the tagged one. Unless it is told so, a browser may ask for one.
	header.Set("Accept-Ranges", "none")
}

// amendLate is for the policies that Caddy's deferred header directives set as the reply leaves.
func (w *Writer) amendLate(header http.Header) {
	for _, name := range []string{policyHeader, trialPolicyHeader} {
		need := w.permit
		need.written = true
		if amended, ok := need.amend(header[name], &w.script); ok && !slices.Equal(amended, header[name]) {
			header[name] = amended
		}
	}
}

func (w *Writer) sendAmendedHeader(tagLength int) {
	if w.headerSent {
		return
	}
	w.headerSent = true
	w.amendHeader()
	header := w.Header()
	if length, err := strconv.Atoi(header.Get("Content-Length")); err == nil && w.coding == nil {
		header.Set("Content-Length", strconv.Itoa(length+tagLength))
	} else {
		header.Del("Content-Length")
	}
	w.ResponseWriter.WriteHeader(w.status)
}

// headerSuitsBoth reports whether the amended header would also be right for a page that gets no tag after all.
func (w *Writer) headerSuitsBoth() bool {
	header := w.Header()
	keepsPolicies := slices.Equal(w.policies, header[policyHeader]) && slices.Equal(w.trialPolicies, header[trialPolicyHeader])
	return keepsPolicies && len(header["Content-Length"])+len(header["Etag"]) == 0 && !w.page.EditsIfLeftAlone()
}
