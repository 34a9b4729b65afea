// Follows the page from its opening until it has gone. While the page loads, the script does only what
// cannot wait, since each read of a cookie or of storage holds the page up until another process answers.

// A page that the app sends elsewhere keeps its tab's seat, and hands the tab's number on to the next.
const handover = "arcsTab";
const newID = () => String(Math.ceil(Math.random() * 1e15));
let pageID = "", tabID = "";
let begun = false, loaded = false, gone = false;
addEventListener("load", () => loaded = true);

// The app's first requests cannot wait until the script has read who opened the page, so the gate lets arcs_input overrule this.
const markOpened = () => frameElement || setBriefCookie("arcs_opened=1");

function arrive() {
	// Opening a page is a person's doing, unless the page before it or around it did so.
	if (document.cookie.includes("arcs_input=0")) storeCookies("arcs_opened=0");
	else if (!frameElement) {
		inputAt = Date.now();
		storeCookies(...given().getAll("opening"));
	}
	pageID = tabID = newID();
	try {
		if (top == self) {
			tabID = sessionStorage.getItem(handover) ?? tabID;
			sessionStorage.removeItem(handover);
		}
	} catch {}
	const known = given().get("seats");
	if (!known) return void greet();
	takeSeats({ seats: JSON.parse(known) });
	for (const seat of seats.values()) seat.report("input");
}

/** @param {PageTransitionEvent} event */
function leave({ persisted }) {
	gone = true;
	// The Back button may bring back a page that was never idle.
	begin();
	// Without the Navigation API, closing the tab cannot be told from leaving the page. Nor can it in a page that
	// never had its load event, which may have set out for another site before this script ran.
	const tabStays = top == self && (persisted || navigatedAt || !self.navigation || !loaded);
	if (!knowsSeats) {
		// With no ticket, this cookie is what tells the gate that the report is not forged.
		storeCookies(`arcs_left_${pageID ||= newID()}=1`);
		sendLast(ownAddress("abandon"));
	}
	try {
		if (tabStays && tabID) sessionStorage.setItem(handover, tabID);
	} catch {}
	for (const seat of seats.values()) {
		seat.stop();
		if (seat.last.lock || !tabStays) sayClosed(seat.ticket);
	}
}

/** @param {NavigateEvent} event */
function onNavigate({ destination, navigationType, userInitiated }) {
	/** @param {RegExp} end */
	const differsBefore = (end) => destination.url.split(end)[0] != location.href.split(end)[0];
	if (!destination.sameDocument) {
		navigatedAt = Date.now();
		// A page that a person has just opened may pass them on. If it could reload itself in their name, it might never stop.
		const byPerson = differsBefore(/[?#]/) ? /arcs_(input|opened)=1/ : /arcs_input=1/;
		if (!userInitiated && !byPerson.test(document.cookie)) mark(0);
	} else if (hasLocks && navigationType != "replace" && differsBefore(/#/)) {
		moved = true;
		greetSoon();
	}
}

// A click calls this too, since it may open a window, which would copy a tab's number that has not been taken yet.
function begin() {
	if (begun) return;
	begun = true;
	watchAllInput();
	addEventListener("pageshow", (event) => {
		if (!event.persisted) return;
		gone = false;
		navigatedAt = 0;
		markOpened();
		arrive();
	});
	// Only this event tells of a reload, or of an address on the same site that the person has typed.
	addEventListener("pageswap", (event) => {
		if (event.activation) navigatedAt = Date.now();
	});
	document.addEventListener("visibilitychange", () => document.hidden || gone || refresh());
	new PerformanceObserver((list) => /** @type {PerformanceResourceTiming[]} */ (list.getEntries()).forEach(onRequest))
		.observe({ type: "resource", buffered: true });
	if (!gone) arrive();
}
const watchAllInput = watchInput((type) => {
	begin();
	onInput(type);
});

function start() {
	markOpened();
	addEventListener("pagehide", leave);
	self.navigation?.addEventListener("navigate", onNavigate);
	// Safari has no idle callbacks.
	if (!self.requestIdleCallback?.(begin, { timeout: 500 })) setTimeout(begin);
}
// Nobody is looking at a page that the browser renders ahead.
if ("prerendering" in document && document.prerendering) document.addEventListener("prerenderingchange", start);
else start();
