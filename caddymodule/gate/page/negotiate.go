package page

import (
	"cmp"
	"hash/maphash"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/text/language"
)

type format int

// In order of preference, when a client has none.
const (
	asText format = iota
	asJSON
	asPage
)

var mediaRanges = [...][3]string{
	asText: {"*/*", "text/*", "text/plain"},
	asJSON: {"*/*", "application/*", "application/json"},
	asPage: {"*/*", "text/*", "text/html"},
}

// preference is what the most specific range that covers a format says of it.
type preference struct {
	quality            float64
	specificity, order int
}

func (p preference) beats(other preference) bool {
	return p.quality > 0 && cmp.Or(
		cmp.Compare(p.quality, other.quality),
		cmp.Compare(p.specificity, other.specificity),
		cmp.Compare(other.order, p.order)) > 0
}

// negotiateFormat picks by quality, then by the more specific range, then by
// the one written first.
func negotiateFormat(accept []string) format {
	var preferences [len(mediaRanges)]preference
	order := 0
	for clause := range strings.SplitSeq(strings.Join(accept, ","), ",") {
		order++
		name, parameters, _ := strings.Cut(clause, ";")
		name = strings.TrimSpace(name)
		for f := range mediaRanges {
			for i, covering := range &mediaRanges[f] {
				if i >= preferences[f].specificity && len(name) == len(covering) && strings.EqualFold(name, covering) {
					preferences[f] = preference{quality(parameters), i + 1, order}
				}
			}
		}
	}
	best := asText
	for f, p := range preferences {
		if p.beats(preferences[best]) {
			best = format(f)
		}
	}
	return best
}

func quality(parameters string) float64 {
	for parameter := range strings.SplitSeq(parameters, ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); name == "q" || name == "Q" {
			q, _ := strconv.ParseFloat(value, 64) // What cannot be read counts as 0.
			return q
		}
	}
	return 1
}

// maxLanguageHeader bounds the work and the memory that one header can cost.
const maxLanguageHeader = 256

type languageChoice struct {
	header string
	text   *messages
}

var (
	languageMatcher = newLanguageMatcher()
	// recentChoices spares most requests the matcher, which takes longer than
	// the rest of a refusal. A header replaces any other with the same hash.
	recentChoices [256]atomic.Pointer[languageChoice]
	choiceSeed    = maphash.MakeSeed()
)

func newLanguageMatcher() language.Matcher {
	var tags []language.Tag
	for _, text := range languages {
		tags = append(tags, language.MustParse(text.Lang))
	}
	return language.NewMatcher(tags)
}

func negotiateLanguage(header string) *messages {
	if len(header) > maxLanguageHeader {
		header = header[:max(0, strings.LastIndexByte(header[:maxLanguageHeader], ','))]
	}
	recent := &recentChoices[maphash.String(choiceSeed, header)%uint64(len(recentChoices))]
	if choice := recent.Load(); choice != nil && choice.header == header {
		return choice.text
	}
	_, index := language.MatchStrings(languageMatcher, header)
	recent.Store(&languageChoice{strings.Clone(header), languages[index]})
	return languages[index]
}
