package page

import (
	"encoding/base64"
	"fmt"
	"html"
	"html/template"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

// The logo is part of every page, so that a waiter's browser asks for nothing else.
const (
	maxLogoBytes = 32 << 10
	maxTextRunes = 500
)

// Brand is what an operator adds to the page without writing a template.
type Brand struct {
	// An SVG, PNG, JPEG, GIF or WebP file of at most 32 KiB, to show at the top of the page.
	Logo string `json:"page_logo,omitempty"`

	// The colour of the page's buttons and figures, such as "#8a3b12".
	Color string `json:"page_color,omitempty"`

	// A sentence to show on the page, as plain text.
	Text string `json:"page_text,omitempty"`
}

// branding is a Brand as HTML.
type branding struct {
	header, style template.HTML
	// policy and stalePolicy are the built-in pages', with the style allowed.
	policy, stalePolicy string
	// panelStyle is the style as it applies to the script's panel.
	panelStyle string
}

var (
	hexColor  = regexp.MustCompile(`^#?([[:xdigit:]]{3}|[[:xdigit:]]{6})$`)
	logoTypes = map[string]string{".svg": "svg+xml", ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
)

// colorStyle keeps the colour's hue, but bounds its lightness so that text can be read in both schemes.
const colorStyle = `@supports(color:oklch(from red l c h)){:root{` +
	`--accent:light-dark(oklch(from #%[1]s min(l,.5) c h),oklch(from #%[1]s max(l,.78) c h));` +
	`--tint:color-mix(in srgb,var(--accent) 9%%,var(--card))}}`

// SetBrand reads the logo, and must be called before the first page is written.
func (p *Pages) SetBrand(b Brand) error {
	var header string
	if b.Logo != "" {
		source, err := logoSource(b.Logo)
		if err != nil {
			return err
		}
		header = `<img alt="" src="` + source + `">`
	}
	if utf8.RuneCountInString(b.Text) > maxTextRunes {
		return fmt.Errorf("page_text is over %d characters: shorten it, or write a template", maxTextRunes)
	} else if b.Text != "" {
		header += `<p dir="auto">` + html.EscapeString(b.Text) + `</p>`
	}
	if header != "" {
		p.branding.header = template.HTML("<header>" + header + "</header>")
	}
	if digits := hexColor.FindStringSubmatch(b.Color); digits != nil {
		rules := fmt.Sprintf(colorStyle, digits[1])
		p.branding.style = template.HTML("<style>" + rules + "</style>")
		allow := strings.NewReplacer("style-src ", "style-src "+hashSource(rules)+" ")
		p.branding.policy, p.branding.stalePolicy = allow.Replace(builtInPolicy), allow.Replace(stalePolicy)
		p.branding.panelStyle = strings.ReplaceAll(rules, ":root", "dialog")
	} else if b.Color != "" {
		return fmt.Errorf("page_color is %q: give three or six hexadecimal digits, such as 8a3b12", b.Color)
	}
	return nil
}

// Paint gives a panel the brand's colour.
func (p *Pages) Paint(panel *Panel) *Panel {
	panel.Style += p.branding.panelStyle
	return panel
}

func logoSource(file string) (string, error) {
	imageType, known := logoTypes[strings.ToLower(filepath.Ext(file))]
	if !known {
		return "", fmt.Errorf("page_logo is %q: give a file that ends in .svg, .png, .jpg, .gif or .webp", file)
	}
	if info, err := os.Stat(file); err == nil && (info.Size() == 0 || info.Size() > maxLogoBytes) {
		return "", fmt.Errorf("page_logo %s has %d bytes: give an image of at most %d KiB", file, info.Size(), maxLogoBytes>>10)
	}
	image, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("reading page_logo: %w", err)
	}
	return "data:image/" + imageType + ";base64," + base64.StdEncoding.EncodeToString(image), nil
}

// BrandHeader is the logo and the sentence.
func (d *data) BrandHeader() template.HTML { return d.branding.header }

// BrandStyle is the style for the colour.
func (d *data) BrandStyle() template.HTML { return d.branding.style }
