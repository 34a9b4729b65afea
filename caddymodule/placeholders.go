package caddymodule

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// expandRequired replaces the placeholders in a setting that cannot be empty. No error
// quotes the setting, which may be a secret.
func expandRequired(text string) (string, error) {
	replacer := caddy.NewReplacer()
	// Caddy's error would quote what is between the braces, which may be part of the secret.
	if _, err := replacer.ReplaceOrErr(text, false, true); err != nil {
		return "", errors.New("it has an unknown placeholder or names a file that cannot be read: write {env.NAME} or {file.PATH}; if the secret itself has braces, put it in such a variable or file")
	}
	secret, err := replacer.ReplaceOrErr(text, true, true)
	if err != nil {
		return "", fmt.Errorf("%w: set it where Caddy runs", err)
	}
	// HTTP drops the space around a header's value, so no caller could send it.
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return "", errors.New("it is empty: give a secret, or a placeholder such as {env.NAME}")
	}
	return secret, nil
}

// expandOptional replaces the placeholders in a setting that may be left out.
func expandOptional(name, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	value, err := expandRequired(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

// hasPlaceholder reports whether text can be judged only where Caddy runs.
func hasPlaceholder(text string) bool { return strings.Contains(text, "{") }
