package presence

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// ticketLife is how long a ticket is good for. A page then asks for another.
const ticketLife = 24 * time.Hour

// Ticket names one user's seat at one gate.
type Ticket struct {
	// Gate stays the same while the gate's application and resource do. Options changes with any of its options.
	Gate     string `json:"g"`
	Options  string `json:"o,omitempty"`
	User     string `json:"u"`
	Resource string `json:"r,omitempty"`
	Capacity int32  `json:"c,omitempty"`
	Priority int32  `json:"p,omitempty"`
	Address  uint64 `json:"a,omitempty"`
	// Editor is the URI at which a lock asks the app whether the user may still open the resource.
	Editor string `json:"e,omitempty"`
	// Group and Anonymous are for the ledger, in case the page wins its seat back.
	Group     string `json:"d,omitempty"`
	Anonymous bool   `json:"n,omitempty"`
	// Issued is in Unix seconds.
	Issued int64 `json:"t"`
}

var encoding = base64.RawURLEncoding

// Seal signs the ticket. It is good only together with the given key, which a browser keeps in a cookie.
func (t Ticket) Seal(secret, key string, now time.Time) string {
	t.Issued = now.Unix()
	text, _ := json.Marshal(t) // Texts and numbers cannot fail.
	payload := encoding.EncodeToString(text)
	return payload + "." + signature(secret, key, payload)
}

func signature(secret, key, payload string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(payload + "." + key))
	return encoding.EncodeToString(mac.Sum(nil))
}

// Sealed is a ticket as a browser shows it.
type Sealed string

// Claims returns what the ticket says, which anyone could have written. That tells whose secret to check it with.
func (s Sealed) Claims() (t Ticket) {
	payload, _, _ := strings.Cut(string(s), ".")
	if text, err := encoding.DecodeString(payload); err != nil || json.Unmarshal(text, &t) != nil {
		return Ticket{}
	}
	return t
}

// Open returns the ticket, and reports whether it is genuine and still good.
func (s Sealed) Open(secret, key string, now time.Time) (Ticket, bool) {
	payload, given, _ := strings.Cut(string(s), ".")
	if secret == "" || key == "" || !hmac.Equal([]byte(given), []byte(signature(secret, key, payload))) {
		return Ticket{}, false
	}
	t := s.Claims()
	return t, now.Sub(time.Unix(t.Issued, 0)) < ticketLife
}

// IsAging reports whether the ticket is past half its life.
func (t Ticket) IsAging(now time.Time) bool { return now.Sub(time.Unix(t.Issued, 0)) > ticketLife/2 }
