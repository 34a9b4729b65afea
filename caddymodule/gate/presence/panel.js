// Draws the gate's notice or panel over the app. The gate chooses every word.

/**
 * @typedef {object} Part One element of a panel.
 * @property {string} tag
 * @property {string} [class]
 * @property {string} [text]
 * @property {string} [action] What a button does.
 * @property {Part[]} [parts]
 */
/**
 * @typedef {object} Panel
 * @property {string} lang
 * @property {string} label
 * @property {string} style
 * @property {Part[]} status What screen readers announce when it changes.
 * @property {Part[]} [controls]
 * @property {number} [seconds] What a notice counts down from. A panel has none.
 */

/**
 * Makes the overlay's elements, which join the page only while there is something to show.
 * Nothing is parsed from text, since Trusted Types would forbid that.
 */
function makeOverlay() {
	const host = document.createElement("arcs-presence");
	const root = host.attachShadow({ mode: "open" });
	const sheet = new CSSStyleSheet();
	root.adoptedStyleSheets = [sheet];
	/** @type {(action: string) => void} */
	let onAction;

	/** @type {(parent: Node, part: Part) => HTMLElement} */
	const add = (parent, part) => {
		const node = parent.appendChild(document.createElement(part.tag));
		node.className = part.class ?? "";
		node.textContent = part.text ?? "";
		const action = part.action;
		if (action) node.onclick = () => action == "hide" || action == "show" ? place(action == "show") : onAction(action);
		part.parts?.forEach((child) => add(node, child));
		return node;
	};
	const dialog = /** @type {HTMLDialogElement} */ (add(root, { tag: "dialog" }));
	const card = add(dialog, { tag: "main" });
	const [clock, status, controls] = ["place", "", ""].map((name) => add(card, { tag: "div", class: name }));
	clock.role = "timer";
	status.role = "status";
	// The card takes the focus, so that a key that was meant for the app presses no button.
	card.tabIndex = -1;
	card.autofocus = true;
	dialog.oncancel = (event) => {
		event.preventDefault();
		place(false);
	};

	/** @type {Map<HTMLElement, string>} */
	const drawn = new Map();
	// Screen readers announce every write, so equal parts are left alone.
	/** @type {(region: HTMLElement, parts?: Part[]) => void} */
	const fill = (region, parts = []) => {
		const text = JSON.stringify(parts);
		if (drawn.get(region) == text) return;
		drawn.set(region, text);
		if (region.contains(root.activeElement)) card.focus();
		region.replaceChildren();
		parts.forEach((part) => add(region, part));
	};

	// Only a modal dialog can be clicked over the app's own. A popover leaves the app usable.
	/** @param {boolean} modal */
	function place(modal) {
		remove();
		dialog.popover = modal ? null : "manual";
		document.documentElement.append(host);
		// Even as a popover, a dialog takes the focus as it opens, unless it is inert.
		dialog.inert = !modal;
		if (modal) dialog.showModal();
		else dialog.showPopover();
		dialog.inert = false;
	}
	function remove() {
		// Closing gives the focus back to the app.
		dialog.close();
		host.remove();
	}

	let ticker = 0;
	/** @type {(panel?: Panel, act?: (action: string) => void) => void} */
	const show = (panel, act) => {
		clearInterval(ticker);
		if (!panel || !act) return remove();
		onAction = act;
		const kind = panel.seconds == null ? "panel" : "warning";
		dialog.lang = panel.lang;
		dialog.ariaLabel = panel.label;
		sheet.replaceSync(panel.style);
		if (!host.isConnected || dialog.className != kind) {
			dialog.className = kind;
			place(kind == "panel");
		}
		fill(status, panel.status);
		fill(controls, panel.controls);
		const end = Date.now() + 1000 * (panel.seconds ?? 0);
		const tick = () => {
			const left = Math.max(0, Math.ceil((end - Date.now()) / 1000));
			clock.textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
		};
		clock.hidden = kind == "panel";
		tick();
		if (!clock.hidden) ticker = setInterval(tick, 250);
	};
	// The app must not act on keys that are pressed in the panel.
	for (const type of ["keydown", "keyup", "keypress"]) {
		addEventListener(type, (event) => event.target == host && event.stopImmediatePropagation(), true);
	}
	return show;
}
