// Keeps the page up to date and enters the app. Every visitor is sent this file
// without its indentation and whole-line comments.
(() => {
	"use strict";
	const source = document.getElementById("arcs-data");
	const page = JSON.parse(source.textContent);
	const { resource, ...first } = source.dataset;
	// After a POST, the query has the fields that the gates went by, and a reload must claim the same opening of the editor.
	const resend = document.getElementById("arcs-resend")?.dataset;
	const search = resend ? "?" + resend.query : location.search;
	if (resend?.cookie) addEventListener("beforeunload", () => document.cookie = resend.cookie + ";max-age=5;path=/;samesite=lax");
	const each = (selector, visit) => document.querySelectorAll(selector).forEach(visit);
	const sleep = (ms) => ms > 0 && new Promise((wake) => setTimeout(wake, ms));
	const blocked = (state) => state == "waiting" || state == "full";
	const open = (state) => state == "free" || state == "holding";

	// Screen readers announce every write, so equal text is left alone.
	const fill = (name, text) => each(`[data-arcs=${name}]`, (node) => {
		if (node.textContent != text) node.textContent = text;
	});
	const reveal = (name, on) => each(`[data-arcs-if=${name}]`, (node) => node.hidden = !on);

	let position = 0;
	function show(state, facts = {}) {
		position = +facts.position || 0;
		const wording = page.wordings[state];
		for (const name in wording) fill(name, wording[name]);
		for (const name of ["position", "estimate", "holders"]) {
			const text = name == "position" ? position : facts[name];
			fill(name, String(text || ""));
			reveal(name, text);
		}
		document.title = (position ? `(${position}) ` : "") + wording.heading;
		each("[data-arcs-state]", (node) => node.dataset.arcsState = state);
		reveal("takeover", blocked(state));
		reveal("join", state == "left");
		if (!blocked(state)) reveal("refused", false);
	}
	const showStatus = (status) => show(status.state, {
		position: status.position,
		estimate: status.estimate_seconds && page.estimates.find((step) => !(status.estimate_seconds > step.max)).text,
		holders: status.holders?.join(", "),
	});
	function showLink(link) {
		reveal("online", link == "online");
		reveal("offline", link == "offline");
	}

	// A page that comes straight back from its own reload stays for longer each time.
	let bounces = 2;
	try {
		const last = JSON.parse(sessionStorage.arcsReload || "{}");
		bounces = performance.timeOrigin - last.at < 2000 ? last.bounces + 1 : 0;
	} catch {}
	async function reload(pause) {
		await sleep(Math.max(pause, bounces && Math.min(250 * 2 ** bounces, 10000) - performance.now()));
		try {
			sessionStorage.arcsReload = JSON.stringify({ at: Date.now(), bounces });
		} catch {}
		location.reload();
	}
	// Ends the watch, by a reload where that is safe and otherwise with a button.
	function finish(state, pause = 0) {
		showLink();
		if (state) show(state);
		if (page.automatic) reload(pause);
		else reveal("enter", true);
	}

	// One request runs at a time, and a newer task silences an older one.
	let task = new AbortController();
	function begin() {
		task.abort();
		return (task = new AbortController()).signal;
	}
	async function ask(action, signal) {
		const request = new AbortController();
		const abort = signal.onabort = () => request.abort();
		const timer = setTimeout(abort, 40000);
		const headers = { "Accept": "application/json", "Arcs-Action": action, "Arcs-Position": position };
		if (resource) headers["Arcs-Resource"] = encodeURIComponent(resource);
		let code;
		try {
			const reply = await fetch(location.origin + location.pathname + search,
				{ headers, signal: request.signal, cache: "no-store", redirect: "manual" });
			// A redirect leads to a login.
			code = reply.type == "opaqueredirect" ? 401 : reply.status;
			return { ...await reply.json(), code };
		} catch {
			return { code };
		} finally {
			clearTimeout(timer);
		}
	}

	async function watch() {
		const signal = begin();
		showLink("online");
		// After trouble, a quick question shows sooner than a long poll that all is well.
		let action = blocked(page.state) ? "wait" : "status";
		for (let strays = 0; !signal.aborted;) {
			const started = performance.now();
			const status = await ask(action, signal);
			const { state, code } = status;
			if (signal.aborted) return;
			if (open(state)) return finish("free");
			if (blocked(state)) {
				// Only the server can lay out the page for a gate that was unavailable.
				if (page.automatic && !blocked(page.state)) return finish();
				strays = 0;
				action = "wait";
				showStatus(status);
				showLink("online");
				await sleep(started + 500 - performance.now());
				continue;
			}
			// Good replies that keep coming from something else mean that the gate is gone.
			if ([401, 403, 404].includes(code) || ["anonymous", "limit", "cookies_needed", "bad_request"].includes(state) ||
				code < 500 && ++strays > 4) {
				return finish(!page.automatic && "unavailable", 3000);
			}
			showLink("offline");
			action = "status";
			await sleep(1000 + 1000 * Math.random());
		}
	}

	// Sends what the visitor chose, and goes back to watching unless it settles things.
	async function act(action, settle) {
		const signal = begin();
		const status = await ask(action, signal);
		if (!signal.aborted && !settle(status)) watch();
	}
	const focus = (name) => document.querySelector(`[data-arcs-do=${name}]`)?.focus();
	const actions = {
		enter: () => location.reload(),
		join: watch,
		leave: () => act("release", (status) => {
			if (status.code != 200 || !status.state) return false;
			show("left");
			showLink();
			focus("join");
			return true;
		}),
		takeover: () => act("takeover", (status) => {
			if (status.state != "holding") {
				fill("detail", document.documentElement.lang == "en" && status.detail || "");
				reveal("refused", true);
				return false;
			}
			// The button that took over also said to go in, unless there is a form to keep.
			page.automatic = !page.form;
			bounces = 0;
			finish("free");
			focus("enter");
			return true;
		}),
		copy(button) {
			button.parentNode.querySelector("textarea").select();
			// The clipboard API needs HTTPS, which an intranet may lack.
			if (document.execCommand("copy")) button.textContent = button.dataset.done;
		},
	};
	each("[data-arcs-do]", (button) => button.onclick = () => actions[button.dataset.arcsDo](button));
	reveal("script", true);

	if (open(page.state)) finish("free");
	else if (page.live) {
		show(page.state, first);
		watch();
	}
})();
