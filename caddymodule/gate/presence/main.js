// Ties the page to its seats. It must never harm the app, so it has no global name and changes none of the app's.

const tag = /** @type {HTMLScriptElement} */ (document.currentScript);
const given = () => new URLSearchParams(tag.dataset.arcs);
const firstURL = location.href;
// The tag comes before any base element, which its src property would go by.
const endpoint = () => new URL(tag.getAttribute("src") ?? "", firstURL);
// An app that compares its page with what it rendered must not find the tag.
tag.remove();

/** @type {Map<string, ReturnType<typeof followSeat>>} */
const seats = new Map();
let inputAt = 0, markedAt = 0, navigatedAt = 0, greetedAt = 0, greetTimer = 0;
/** @type {Set<number>} The statuses with which the app's requests have failed since it last had its seats. */
const failed = new Set();
let refreshTimer = 0, expiries = 0, users = "";
let typed = false, knowsSeats = false, unanswered = false, partial = false, hasLocks = false;
/** @type {ReturnType<typeof makeOverlay> | undefined} */
let overlay;

/** @type {(action: string, more: Record<string, string>) => string} */
const address = (action, more) => endpoint() + "&" + new URLSearchParams({
	arcs_action: action, arcs_page: pageID, arcs_tab: tabID, arcs_failed: String([...failed]), ...more,
});
// Where the gate can be reached only at the page's own URL, a POST could be taken for one of the app's.
const method = () => endpoint().pathname.endsWith("/arcs-presence") ? "POST" : "GET";

const namedUsers = () => String(readCookies().match(/arcs_user_[^;]*/g));
const attended = () => Date.now() - inputAt < 60000;

/** @type {Page} */
const page = {
	attended,
	send: (action, ticket, position, signal) =>
		askGate(address(action, { arcs_ticket: ticket }), { method: method(), signal, headers: { "Arcs-Position": String(position ?? 0) } }),
	seated(refusals) {
		expiries = 0;
		// An app that was refused while it started seldom tries again, and has nothing to lose.
		if (!typed && refusals?.some((code) => failed.has(code))) {
			markRequests(true);
			location.reload();
		}
		if ([...seats.values()].every(({ last }) => last.state == "holding")) failed.clear();
	},
	changed() {
		// Every page cancels this event, which tells a frame that the page around it shows the pool's panel.
		const framed = frameElement && !parent.dispatchEvent(new Event("arcs-presence", { cancelable: true }));
		const shown = [...seats.values()].filter(({ last }) => last.panel && (last.lock || !framed));
		const seat = shown.find(({ last }) => last.state != "holding") ?? shown[0];
		if (seat) overlay ??= makeOverlay();
		overlay?.(seat?.last.panel, seat?.report);
	},
	expired() {
		if (++expiries < 4) greetSoon();
	},
};
addEventListener("arcs-presence", (event) => event.preventDefault());

/** @param {string} url */
function sendLast(url) {
	// Firefox often drops a fetch from a tab that closes, but not a beacon.
	if (method() == "POST") navigator.sendBeacon(url);
	else fetch(url, { keepalive: true, cache: "no-store" }).catch(() => {});
}

/** @param {string} ticket */
const sayClosed = (ticket) => sendLast(address("close", { arcs_ticket: ticket }));
// Without a ticket, the gate goes by the page's URL and the user's credentials.
/** @param {string} action */
function ownAddress(action) {
	const url = new URL(address(action, { arcs_url: location.pathname + location.search }));
	url.pathname = given().get("own") ?? url.pathname;
	return url.href;
}

// Asks which seats the page's URL has. After the page has moved, it leaves the locks that are no longer among them.
let moved = false;
async function greet() {
	greetTimer = 0;
	unanswered = false;
	greetedAt = Date.now();
	users = namedUsers();
	const leavesLocks = moved;
	moved = false;
	/** @type {Answer} */
	const greeting = await askGate(ownAddress("hello"), { method: method() });
	if (gone) return;
	// An outage passes, but a refusal would only be repeated.
	unanswered = (greeting.code ?? 500) >= 500;
	partial = !greeting.seats || !!greeting.partial;
	if (greeting.seats) takeSeats(greeting, leavesLocks);
	// A request may have been refused while the answer was on its way.
	if (failed.size) followRequests();
}
/** @param {Answer} greeting */
function takeSeats({ seats: answers = [], locks = false }, leavesLocks = false) {
	knowsSeats = true;
	hasLocks = locks;
	for (const [resource, seat] of seats) {
		if (leavesLocks && seat.last.lock && !answers.some((answer) => answer.resource == resource)) {
			seat.stop();
			sayClosed(seat.ticket);
			seats.delete(resource);
		}
	}
	// What was typed before the user was known is a sign-in.
	typed &&= seats.size > 0;
	for (const answer of answers) {
		const { resource = "", ticket = "" } = answer;
		const seat = seats.get(resource) ?? followSeat(ticket, page);
		seats.set(resource, seat);
		seat.ticket = ticket;
		seat.settle(answer, "hello");
	}
	page.changed();
}
function greetSoon() {
	greetTimer ||= setTimeout(greet, greetedAt + 1000 - Date.now());
}
// Asks again where the user stands, unless a seat is in the middle of its wait.
function refresh() {
	for (const seat of seats.values()) {
		if (!seat.waiting) seat.report("status");
		else if (seat.last.state == "free") seat.report("wait");
	}
}

/** @param {string} type */
function onInput(type) {
	const now = inputAt = Date.now();
	typed ||= (type == "beforeinput" || type == "keydown") && ![...seats.values()].some(({ last }) => last.panel);
	// A navigation that the person has long outstayed ended in a download, or in nothing.
	if (now - navigatedAt > 30000) navigatedAt = 0;
	if (now - markedAt > 500 || type == "pointerdown") {
		markedAt = now;
		markRequests(true);
	}
	if (unanswered) greetSoon();
	for (const seat of seats.values()) seat.input();
}

/** @param {PerformanceResourceTiming} request */
function onRequest({ name, initiatorType, responseStatus }) {
	if (!name.startsWith(location.origin + "/") || name.includes("arcs_presence=") || !/fetch|xmlhttp/.test(initiatorType)) return;
	if (responseStatus >= 400) failed.add(responseStatus);
	// The request may have signed the user in, or have taken a seat.
	if (users != namedUsers() || partial && attended()) greetSoon();
	else refreshTimer ||= setTimeout(followRequests, 500);
}
// Asks about each seat that the app's latest requests may have been refused at, or have taken.
function followRequests() {
	refreshTimer = 0;
	for (const { last, report } of seats.values()) {
		const holds = last.state == "holding";
		if ((holds || !last.panel) && (last.refusals?.some((code) => failed.has(code)) || !holds && attended())) report("status");
	}
}
