package manage

import (
	"encoding/json"
	"testing"
)

func TestNamesThatLookAlikeAreToldApart(t *testing.T) {
	for name, want := range map[string]string{
		"alice": "alice", "zoë 日本": "zoë 日本", `alice\u200d`: `alice\u200d`, "a  b": `"a  b"`,
		"alice\u200d": `"alice\u200d"`, "alice\ufe0f": `"alice\ufe0f"`, "alice\u3164": `"alice\u3164"`, "alice\u2800": `"alice\u2800"`,
		"alice\U000e0061": `"alice\udb40\udc61"`, "a\\\"\u202e": `"a\\\"\u202e"`,
	} {
		if got := VisibleName(name); got != want {
			t.Errorf("%q is shown as %s, want %s", name, got, want)
		}
		var decoded string
		encoded, _ := json.Marshal(name)
		if err := json.Unmarshal([]byte(Visible(string(encoded))), &decoded); err != nil || decoded != name {
			t.Errorf("in JSON, %q becomes %q, %v", name, decoded, err)
		}
	}
}
