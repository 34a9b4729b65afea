package page

import (
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const encodedType = "application/x-www-form-urlencoded"

func post(contentType, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Accept", browserAccept)
	r.Header.Set("Content-Type", contentType)
	return r
}

func postEncoded(fields ...Field) *http.Request {
	var pairs []string
	for _, field := range fields {
		pairs = append(pairs, url.QueryEscape(field.Name)+"="+url.QueryEscape(field.Value))
	}
	return post(encodedType+"; charset=UTF-8", strings.Join(pairs, "&"))
}

// postParts sends a file larger than the bound on text, and then the fields.
func postParts(fields ...Field) *http.Request {
	var body strings.Builder // Writing to it cannot fail.
	parts := multipart.NewWriter(&body)
	file, _ := parts.CreateFormFile("upload", "notes.txt")
	_, _ = io.WriteString(file, strings.Repeat("file", maxFormText/2))
	for _, field := range fields {
		_ = parts.WriteField(field.Name, field.Value)
	}
	parts.Close()
	return post(parts.FormDataContentType(), body.String())
}

func expectForm(t *testing.T, r *http.Request, cut bool, fields ...Field) {
	t.Helper()
	if form := readForm(httptest.NewRecorder(), r, true); form.Cut != cut || !slices.Equal(form.Fields, fields) {
		t.Errorf("got cut %t and %d fields %.60q, want %t and %d fields %.60q", form.Cut, len(form.Fields), form.Fields, cut, len(fields), fields)
	}
}

func TestFormIsRead(t *testing.T) {
	title, text := Field{"title", "50% + more & ü"}, Field{"text", "\r\nTwo\r\nlines"}
	whole := Field{"text", strings.Repeat("é", maxFormText/2)}
	var many []Field
	for i := range maxFormFields + 1 {
		many = append(many, Field{fmt.Sprint("row", i), "x"})
	}
	for name, send := range map[string]func(...Field) *http.Request{"encoded": postEncoded, "multipart": postParts} {
		t.Run(name, func(t *testing.T) {
			expectForm(t, send(Field{"_csrf", "abc"}, title, Field{"blank", " "}, Field{"password", "abc"}, text, title), false, text, title, title)
			expectForm(t, send(whole), false, whole)
			expectForm(t, send(whole, title), true, whole)
			expectForm(t, send(Field{"text", whole.Value + whole.Value}), true, whole)
			expectForm(t, send(Field{"a", "b"}, whole), true, Field{"text", whole.Value[:maxFormText-2] + "\ufffd"}, Field{"a", "b"})
			expectForm(t, send(many...), true, many[:maxFormFields]...)
			expectForm(t, send(Field{strings.Repeat("n", maxFieldName+1), "x"}, title), true, title)

			r := send(whole, whole, whole)
			readForm(httptest.NewRecorder(), r, true)
			if rest, _ := io.ReadAll(r.Body); len(rest) > 0 {
				t.Errorf("%d bytes of the upload were not read", len(rest))
			}
		})
	}
}

func TestOddBodies(t *testing.T) {
	expectForm(t, post(encodedType, "a=100%&&b&=c&d=1;2"), false, Field{"a", "100%"}, Field{"d", "1;2"})
	expectForm(t, post("application/json", `{"password":"abc"}`), false)
	expectForm(t, post("text/plain", "password=abc"), false)
	expectForm(t, post("multipart/form-data", "no boundary"), true)
	expectForm(t, post("multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=a\r\n\r\nhalf"), true, Field{"a", "half"})

	r := post(encodedType, "")
	r.Body = io.NopCloser(io.MultiReader(strings.NewReader("a=b+c%2"), iotest.ErrReader(errors.New("timeout"))))
	expectForm(t, r, true, Field{"a", "b c"})
}

type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (d *deadlineRecorder) SetReadDeadline(deadline time.Time) error {
	d.deadline = deadline
	return nil
}

func TestReadingHasADeadline(t *testing.T) {
	w := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
	readForm(w, post(encodedType, "a=b"), true)
	if w.deadline.IsZero() || time.Until(w.deadline) > maxFormTime {
		t.Errorf("the deadline is %v", w.deadline)
	}
}

func TestSecretsAreJudgedByName(t *testing.T) {
	for name := range strings.FieldsSeq(`password PASSWORD user[password_confirmation] passwd pass1 newpass pwd pw retype Passwort
		passphrase _csrf csrfmiddlewaretoken authenticity_token __RequestVerificationToken _xsrf _wpnonce sectok wpEditToken __VIEWSTATE
		client_secret apiKey ssh_key sesskey cardNumber card[number] cc-number card cvv2 CVC iban pin otp otp_attempt totp
		2fa mfa_code code one-time-code smsCode recovery_codes SAMLResponse`) {
		if !secret(name, "123456") {
			t.Errorf("%s would be shown", name)
		}
	}
	for name := range strings.FieldsSeq(`content title body wpTextbox1 comment author keywords passage footprint shipping
		card[description] commit_message tree_path company 本文`) {
		if secret(name, "text") {
			t.Errorf("%s would be hidden", name)
		}
	}
	for name, value := range map[string]string{
		"recovery_plan": "Reboot", "verification_steps": "1. Open it", "postal_code": "SW1A 1AA", "secretary": "Ann",
		"auth_design": "We keep the old login for now.", "disasterRecovery": "Restore the latest backup.",
	} {
		if secret(name, value) {
			t.Errorf("%s would be hidden", name)
		}
	}
	for _, name := range []string{"passphrase", "recovery_phrase", "recovery", "secret_answer", "password_notes", "verification_code"} {
		if !secret(name, "correct horse battery staple") {
			t.Errorf("%s would be shown", name)
		}
	}
	expectForm(t, post(encodedType, "gr%FC%DFe=Gr%FC%DFe+100%+%80"), false, Field{"grüße", "Grüße 100% €"})
	if secret("code", "func main() {\n}") {
		t.Error("source code would be hidden")
	}
}

func TestFormPage(t *testing.T) {
	page := markup(postEncoded(Field{"text", "\nMy <b>text"}, Field{"password", "hunter2"}), waiting)
	expectMention(t, page, english.NotSentHeading, english.NotSent, "readonly>\n\nMy &lt;b&gt;text</textarea>")
	if strings.Contains(page, "hunter2") || strings.Contains(page, english.Cut) {
		t.Errorf("the page is %s", page)
	}
	expectMention(t, markup(postEncoded(Field{"text", strings.Repeat("x", maxFormText+1)}), waiting), english.Cut)
	expectMention(t, markup(post("application/json", "{}"), Status{State: Anonymous}), english.NotSentHeading, english.Anonymous)
}

func TestInterruptedFormIsNotCalledUnsent(t *testing.T) {
	for _, state := range []State{Full, Free} {
		page := markup(post(encodedType, "word=hunter2"), Status{State: state, Interrupted: true})
		expectMention(t, page, english.MaybeSent)
		if strings.Contains(page, "hunter2") || strings.Contains(page, "Nothing") {
			t.Errorf("the page is %s", page)
		}
	}
}

func TestLargeFormsTakeTurns(t *testing.T) {
	shows := func(text string) bool {
		w := httptest.NewRecorder()
		new(Pages).writePage(w, postEncoded(Field{"text", text}), http.StatusTooManyRequests, Status{State: Waiting})
		return strings.Contains(w.Body.String(), text)
	}
	small, large := "a short note", strings.Repeat("x", maxFormText)
	synctest.Test(t, func(t *testing.T) {
		if !largeForms.Take(t.Context(), largeFormBytes) {
			t.Fatal("an earlier form has kept its turn")
		}
		if !shows(small) || shows(large) {
			t.Error("with no turn free, only the small form should be shown")
		}
		largeForms.Give(largeFormBytes)
		if !shows(large) || !largeForms.Take(t.Context(), largeFormBytes) {
			t.Fatal("the large form was not shown, or kept its turn")
		}
		largeForms.Give(largeFormBytes)
	})
}
