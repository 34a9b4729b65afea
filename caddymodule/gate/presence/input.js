// Notices that a person is using the page. It reads nothing of what they type.

// An element named "hidden" would stand in for the document's property of that name.
const isHidden = () => document.visibilityState == "hidden";

const presses = ["keydown", "pointerdown"];
const inputTypes = [...presses, "beforeinput", "change", "drop", "pointermove", "pointerover", "wheel", "touchmove", "timeupdate"];

/**
 * Calls back for each sign of a person in the page, or in a frame of the same origin.
 * At first it hears only presses, since each listener adds to the time that the page takes to load.
 * @param {(type: string) => void} onInput
 * @returns {() => void} Begins to hear the rest.
 */
function watchInput(onInput) {
	let pointerAt = "";
	/** @param {Event} event */
	const hear = (event) => {
		const { type, target } = event;
		if (!event.isTrusted) return;
		if (type == "pointerover") return enterFrame(target);
		if (type == "pointermove") {
			// Browsers also send this when the page moves beneath a pointer that is at rest.
			const { screenX, screenY } = /** @type {PointerEvent} */ (event);
			if (pointerAt == (pointerAt = screenX + " " + screenY)) return;
		}
		// A picker is outside the page, so only its result is seen. A text field sends this when the panel takes its focus.
		if (type == "change" && !/file|select/.test(/** @type {HTMLInputElement} */ (target).type)) return;
		if (type == "timeupdate") {
			// A silent loop is decoration, which nobody need be watching.
			const { paused, muted, loop } = /** @type {HTMLMediaElement} */ (target);
			if (isHidden() || paused || muted && loop) return;
		}
		onInput(type);
	};
	// A frame keeps its events to itself, so the listeners follow the pointer and the focus into it.
	/** @param {Event} event */
	const followFocus = (event) => setTimeout(() => enterFrame(/** @type {Window} */ (event.target).document?.activeElement));
	/** @param {Event} event */
	const followLoad = (event) => enterFrame(event.target);
	/** @param {EventTarget | null | undefined} element */
	function enterFrame(element) {
		// Only a frame of the same origin gives its document.
		const frame = /** @type {HTMLIFrameElement | null} */ (element)?.contentDocument;
		if (frame?.defaultView) listen(frame.defaultView);
	}
	// Adding a listener again does nothing.
	/** @type {(view: Window, types: string[]) => void} */
	const hearEach = (view, types) => types.forEach((type) => view.addEventListener(type, hear, { capture: true, passive: true }));
	/** @param {Window} view */
	function listen(view) {
		hearEach(view, inputTypes);
		view.addEventListener("blur", followFocus);
		view.document.addEventListener("load", followLoad, true);
		view.document.querySelectorAll("iframe,frame").forEach(enterFrame);
	}
	hearEach(window, presses);
	return () => listen(window);
}
