package page

import (
	"bytes"
	"cmp"
	_ "embed" // For the page's parts.
	"fmt"
	"html/template"
	"time"
)

// Stale is the state of a save that would overwrite text which its author has not seen.
const Stale State = "stale"

// Saved describes the save that made another stale. The tags are its documented JSON form.
type Saved struct {
	// By is set only under show_holders.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at"`
	// Own says that it was the same user's, from another page.
	Own bool `json:"own,omitempty"`
	// Unsure says that the app did not make plain whether it stored the text.
	Unsure bool `json:"unsure,omitempty"`
	// Overwrite is the value of the header with which to send the save again in spite of this one.
	Overwrite string `json:"overwrite"`
	// CurrentURL opens the current version, and OverwriteQuery is a browser's way to choose to overwrite it.
	CurrentURL     string `json:"-"`
	OverwriteQuery string `json:"-"`
}

// summary puts the point first, since some apps show only the start of an error.
func (s *Saved) summary() string {
	who, saved := cmp.Or(s.By, "someone else"), "saved"
	if s.Own {
		who = "you"
	}
	if s.Unsure {
		saved = "may have saved"
	}
	return fmt.Sprintf("Not saved. Copy your text and reload: %s %s a newer version at %s.", who, saved, s.At.Format(savedAtLayout))
}

const savedAtLayout = "2006-01-02 15:04 UTC"

var (
	//go:embed stale.html
	staleMarkup string
	//go:embed stale.js
	staleScriptSource string

	staleScript = padding.ReplaceAllString(staleScriptSource, "")
	// No other site may frame the page and trick someone into overwriting.
	stalePolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'self'; connect-src 'self'; img-src data:; script-src " +
		hashSource(staleScript) + "; style-src " + hashSource(style)
	stalePage = template.Must(parseBuiltIn().New("stale").Funcs(template.FuncMap{
		"arcsStaleScript": func() template.JS { return template.JS(staleScript) },
	}).Parse(padding.ReplaceAllString(staleMarkup, "")))
)

type staleData struct {
	*data
	Words *staleMessages
}

// Reason is the sentence that says what happened.
func (d staleData) Reason() string {
	switch {
	case d.Saved.Unsure:
		return d.Words.MaybeChanged
	case d.Saved.Own:
		return d.Words.ChangedByYou
	}
	return d.Words.Changed
}

// When is for a browser that runs no script, and so cannot put the time in its own zone.
func (d staleData) When() string { return d.Saved.At.Format(savedAtLayout) }

// renderStale is the same with a custom template, which is written for those who wait.
func (p *Pages) renderStale(body *bytes.Buffer, s Status, text *messages, form *Form) (policy string) {
	d := newData(s, text, form)
	d.branding = p.branding
	if err := stalePage.Execute(body, staleData{d, staleLanguages[text.Lang]}); err != nil {
		panic(err) // No input can cause it: only a mistake in stale.html.
	}
	return cmp.Or(p.branding.stalePolicy, stalePolicy)
}
