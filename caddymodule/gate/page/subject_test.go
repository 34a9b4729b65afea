package page

import (
	"strings"
	"testing"
)

func TestWordsFitADocumentAndAnAccount(t *testing.T) {
	for _, subject := range []Subject{Document, Account} {
		for _, state := range []State{Full, Free} {
			for _, lost := range []string{"", "idle", "takeover"} {
				s := Status{State: state, Subject: subject, Exclusive: subject == Document, Lost: lost}
				for _, text := range languages {
					if d := newData(s, text, nil); d.Message == "" || d.Message == text.SeatFree || d.Message == text.AllTaken {
						t.Errorf("%s, %+v: the page says %q", text.Lang, s, d.Message)
					}
				}
				// Gitea shows only 100 characters.
				d, line := newData(s, english, nil), s.Summary()
				if !strings.HasPrefix(line, d.Message) || len(line) > 110 || strings.Contains(line+d.LostMessage+d.Text.Watching, "seat") {
					t.Errorf("%+v: got %q", s, line)
				}
			}
		}
	}
}

func TestStalePageInEachLanguage(t *testing.T) {
	for _, text := range languages {
		r := postEncoded(Field{"text", "Mine"})
		r.Header.Set("Accept-Language", text.Lang)
		page := markup(r, Status{State: Stale, Saved: &Saved{By: "<script>bob"}})
		expectMention(t, page, staleLanguages[text.Lang].Heading, "&lt;script&gt;bob", "Mine</textarea>")
	}
}
