// Keeps the page up to date and enters the app.

const source = document.getElementById("arcs-data");
const page = JSON.parse(source.textContent);
const { resource, ...first } = source.dataset;
// After a POST, the query has the fields that the gates went by, and a reload must claim the same opening of the editor.
const resend = document.getElementById("arcs-resend")?.dataset;
const search = resend ? "?" + resend.query : location.search;
if (resend?.cookie) addEventListener("beforeunload", () => {
	document.cookie = resend.cookie + ";max-age=5;path=/;samesite=lax";
	// Chromium stores cookies in the background. Reading waits until this one is stored.
	void document.cookie;
});
const each = (selector, visit) => document.querySelectorAll(selector).forEach(visit);
const sleep = (ms) => ms > 0 && new Promise((wake) => setTimeout(wake, ms));
const blocked = (state) => state == "waiting" || state == "full";
const open = (state) => state == "free" || state == "holding";

// Screen readers announce every write, so equal text is left alone.
const fill = (name, text) => each(`[data-arcs=${name}]`, (node) => {
	if (node.textContent != text) node.textContent = text;
});
const reveal = (name, on) => each(`[data-arcs-if=${name}]`, (node) => node.hidden = !on);

let position = 0, opensAt = 0, ticker;
function countDown() {
	const left = Math.max(0, Math.ceil((opensAt - Date.now()) / 1000));
	const two = (n) => String(Math.floor(n) % 60).padStart(2, "0");
	fill("countdown", `${Math.floor(left / 3600)}:${two(left / 60)}:${two(left)}`);
	if (!left) say("drawn");
}
function say(state) {
	const wording = page.wordings[state];
	for (const name in wording) fill(name, wording[name]);
	document.title = (position ? `(${position}) ` : "") + wording.heading;
	reveal("countdown", state == "early");
	if (state != "early") clearInterval(ticker);
}
function show(state, facts = {}) {
	const early = +facts.opens && blocked(state) && page.wordings.early;
	position = +facts.position || 0;
	say(early ? "early" : state);
	if (early) {
		opensAt = Date.now() + 1000 * facts.opens;
		clearInterval(ticker);
		ticker = setInterval(countDown, 250);
	}
	for (const name of ["position", "estimate", "holders"]) {
		const text = name == "position" ? position : facts[name];
		fill(name, String(text || ""));
		reveal(name, text);
	}
	each("[data-arcs-state]", (node) => node.dataset.arcsState = state);
	reveal("takeover", blocked(state));
	reveal("join", state == "left");
	reveal("leave", state == "waiting");
	reveal("enter", state == "entered" || state == "free" && !page.automatic);
	if (state != "waiting") reveal("stayed", false);
	if (!blocked(state)) reveal("refused", false);
}
const showStatus = (status) => show(status.state, {
	position: status.position,
	opens: status.opens_in_seconds,
	estimate: status.estimate_seconds && page.estimates.find((step) => !(status.estimate_seconds > step.max)).text,
	holders: status.holders?.join(", "),
});
function showLink(link) {
	reveal("online", link == "online");
	reveal("offline", link == "offline");
}

// A page that comes straight back from its own reload stays for longer each time.
let bounces = 2, reloaded = false;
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
	// A download leaves this page in place. Another reload would fetch it twice.
	await sleep(3000);
	reloaded = true;
	page.automatic = false;
	watch(0, "status");
}
// Enters by a reload where that is safe. Otherwise it offers a button, for as long as the seat is free.
function finish(state, pause = 0) {
	stop();
	showLink();
	if (state) show(state);
	if (page.automatic) reload(pause);
	else if (state == "free") watch(3, "status");
	else reveal("enter", true);
}

// One request runs at a time, and a newer task silences an older one.
let task = new AbortController();
function begin() {
	task.abort();
	return (task = new AbortController()).signal;
}
function ask(action, signal) {
	const headers = { "Accept": "application/json", "Arcs-Action": action, "Arcs-Position": position };
	if (resource) headers["Arcs-Resource"] = encodeURIComponent(resource);
	return askGate(location.origin + location.pathname + search, { headers, signal });
}

// Over HTTP/1.1 a browser has only six connections to a site. So only the tab with the latest
// claim holds a poll open. The others hear its news, and ask a quick question now and then.
const tabs = new BroadcastChannel("arcs");
const tell = (what, more) => tabs.postMessage({ what, resource, ...more });
let claim = 0, yieldUntil = 0, watching = false, lateAt = Infinity;
function stop() {
	if (claim) tell("done");
	claim = 0;
	watching = false;
	return begin();
}
tabs.onmessage = ({ data }) => {
	if (data.what == "claim" && data.claim > claim) {
		yieldUntil = Date.now() + 40000;
		const held = claim;
		claim = 0;
		if (held) watch(0.2);
	} else if (data.what == "done") {
		yieldUntil = 0;
		if (watching && !far) watch(0.01);
	} else if (data.resource == resource && page.live) {
		fromOtherTab[data.what]?.(data.status);
	}
};
const fromOtherTab = {
	status(status) {
		if (watching && blocked(status.state)) showStatus(status);
		else if (watching) watch();
	},
	// A poll that was sent now could take a new place just after the old one is given up.
	leaving() {
		claim = yieldUntil = 0;
		watch(45);
	},
	left: showLeft,
	join: () => watch(),
};
function showLeft() {
	stop();
	show("left");
	showLink();
}
onpagehide = stop;
onpageshow = (event) => event.persisted && location.reload();
// Timers stand still while a phone sleeps.
document.onvisibilitychange = () => watching && !document.hidden && Date.now() > lateAt && watch();

// Someone who is far back is told how long to stay away, and holds no connection meanwhile.
let far = !!first.far, retry = +first.retry;
async function watch(pause = 0, action = blocked(page.state) ? "wait" : "status") {
	const signal = begin();
	watching = true;
	for (let strays = 0, failures = 0; ;) {
		lateAt = Date.now() + 1000 * pause;
		await sleep(1000 * pause);
		if (signal.aborted) return;
		const yields = !far && Date.now() < yieldUntil;
		if (action == "wait" && !far && !yields) tell("claim", { claim: claim = Date.now() + Math.random() });
		lateAt = Date.now() + 30000;
		const status = await ask(yields ? "status" : action, signal);
		const { state, code } = status;
		if (signal.aborted) return;
		if (state && claim) tell("status", { status });
		if (state == "holding" && reloaded) {
			stop();
			showLink();
			return show("entered");
		}
		// A lock that an unattended page took would only keep others out.
		if (state == "free" && status.lock && document.hidden) {
			stop();
			watching = true;
			lateAt = 0;
			return;
		}
		if (open(state)) return finish("free");
		if (blocked(state)) {
			// Only the server can lay out the page for a gate that was unavailable, for a pause or for an opening.
			const notice = status.paused && (status.pause_message || "");
			if (page.automatic && (!blocked(page.state) || notice !== first.pause || status.opens_in_seconds && !page.wordings.early)) return finish();
			// Only a wait can take a place again.
			if (state == "full" && page.state == "waiting") yieldUntil = 0;
			strays = failures = 0;
			action = "wait";
			far = !!status.far_back;
			retry = status.retry_after_seconds || 5;
			showStatus(status);
			showLink("online");
			pause = yields ? retry : pauseAfter(status);
			continue;
		}
		// Good replies that keep coming from something else mean that the gate is gone.
		if ([401, 403, 404].includes(code) || ["anonymous", "limit", "cookies_needed", "bad_request", "banned", "removed"].includes(state) ||
			code < 500 && ++strays > 4) {
			return finish(!page.automatic && "unavailable", 3000);
		}
		showLink("offline");
		// After trouble, a quick question shows sooner than a long poll that all is well.
		action = "status";
		// The longer an outage lasts, the more thinly a large crowd spreads its return.
		pause = (far ? Math.min(retry, 4 * 2 ** failures++) : 2) * (1 + Math.random()) / 2;
	}
}

// Sends what the visitor chose, and goes back to watching unless it settles things.
async function act(action, settle) {
	const signal = stop();
	const status = await ask(action, signal);
	if (!signal.aborted && !settle(status)) watch();
}
const focus = (name) => document.querySelector(`[data-arcs-do=${name}]`)?.focus();
const actions = {
	enter: () => location.reload(),
	join() {
		tell("join");
		watch();
	},
	leave() {
		// No other tab should take the polling over.
		claim = 0;
		tell("leaving");
		act("release", (status) => {
			const left = status.code == 200 && status.state;
			tell(left ? "left" : "join");
			reveal("stayed", !left);
			if (!left) return false;
			showLeft();
			focus("join");
			return true;
		});
	},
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

// Watching would take a place in the queue for a tab that may have been forgotten.
if (page.unattended) reveal("enter", true);
else if (open(page.state)) finish("free");
else if (page.live) {
	show(page.state, first);
	showLink("online");
	watch(far ? retry : 0);
}
