package browser

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// PlainHost is a name for this machine that browsers do not trust as they do localhost.
const PlainHost = "app.test"

// Overlay is a JavaScript expression for the dialog that a gate's script shows over the app, if it shows one.
const Overlay = `document.querySelector("arcs-presence")?.shadowRoot.querySelector("dialog")`

// OverlaySays returns a JavaScript expression for whether that dialog shows some text.
func OverlaySays(text string) string {
	return Overlay + "?.innerText.includes(" + strconv.Quote(text) + ")"
}

// ClickOverlay clicks the button of that dialog that has this label.
func (tab *Tab) ClickOverlay(label string) {
	tab.t.Helper()
	button := `[...` + Overlay + `?.querySelectorAll("button") ?? []].find((b) => b.checkVisibility() && b.innerText == ` + strconv.Quote(label) + `)`
	tab.Await(button)
	box := Eval[struct{ X, Y float64 }](tab, button+".getBoundingClientRect().toJSON()")
	tab.Do(chromedp.MouseClickXY(box.X+8, box.Y+8))
}

// Is reports whether a JavaScript expression is truthy. It is not between two pages.
func (tab *Tab) Is(expression string) bool {
	truthy, err := Try(tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	return err == nil && truthy
}

// Press types wherever the focus is.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(keys))
}

// Quit closes the tab as a person would, and so lets its page say that it has gone.
func (tab *Tab) Quit() {
	tab.t.Helper()
	Call(tab, page.Close, struct{}{})
}

// Sibling opens another tab of the same person.
func (tab *Tab) Sibling() *Tab {
	tab.t.Helper()
	return openTab(tab.Context, tab.t)
}

// Record saves screenshots of the tab as it is and on a dark phone, if CADDY_ARCS_SCREENSHOTS names a folder for them.
func (tab *Tab) Record(name string) {
	tab.t.Helper()
	folder := os.Getenv("CADDY_ARCS_SCREENSHOTS")
	if folder == "" {
		return
	}
	tab.Screenshot(filepath.Join(folder, name+".png"))
	Call(tab, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 390, Height: 760, DeviceScaleFactor: 1, Mobile: true})
	Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	tab.Screenshot(filepath.Join(folder, name+"-phone.png"))
	Call(tab, emulation.ClearDeviceMetricsOverride, struct{}{})
	Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{})
}
