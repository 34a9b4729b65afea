// Follows the page from its opening until it has gone. While the page loads, the script does only what
// cannot wait, since each read of a cookie or of storage holds the page up until another process answers.
// The script starts at the end of this file, which must therefore be the last in the bundle.

// A page that the app sends elsewhere keeps its tab's seat, and hands the tab's number on to the next.
const handover = "arcsTab";
const newID = () => String(Math.ceil(Math.random() * 1e15));
let pageID = "", tabID = "";
let started = false, loaded = false, gone = false;
/** @type {() => void} */
let hearAllInput;

// Makes the page known to the gate, when it is new or the Back button has brought it back.
function announce() {
	if (!frameElement && takeHops()) {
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
	handOnHops();
	// The Back button may bring back a page that was never idle.
	finishStarting();
	// Without the Navigation API, closing the tab cannot be told from leaving the page. Nor can it in a page that
	// never had its load event, which may have set out for another site before this script ran.
	const tabStays = top == self && (persisted || navigatedAt || !self.navigation || !loaded);
	if (!knowsSeats) {
		markLeft(pageID ||= newID());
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
	if (!destination.sameDocument) {
		navigatedAt = Date.now();
		if (!userInitiated) beginHop(destination.url);
	} else if (hasLocks && navigationType != "replace" && destination.url.split("#")[0] != location.href.split("#")[0]) {
		moved = true;
		greetSoon();
	}
}

// Does what could wait while the page loaded.
function finishStarting() {
	if (started) return;
	started = true;
	hearAllInput();
	addEventListener("pageshow", (event) => {
		if (!event.persisted) return;
		gone = false;
		navigatedAt = 0;
		markOpened();
		announce();
	});
	// Only this event tells of a reload, or of an address on the same site that the person has typed.
	addEventListener("pageswap", ({ activation }) => {
		if (!activation) return;
		navigatedAt = Date.now();
		checkHop(activation.entry.url);
	});
	document.addEventListener("visibilitychange", () => isHidden() || gone || refresh());
	new PerformanceObserver((list) => /** @type {PerformanceResourceTiming[]} */ (list.getEntries()).forEach(onRequest))
		.observe({ type: "resource", buffered: true });
	if (!gone) announce();
}

function start() {
	markOpened();
	hearAllInput = watchInput((type) => {
		// A press may open a window, which would copy a tab's number that has not been taken yet.
		finishStarting();
		onInput(type);
	});
	addEventListener("pagehide", leave);
	self.navigation?.addEventListener("navigate", onNavigate);
	// Safari has no idle callbacks.
	if (!self.requestIdleCallback?.(finishStarting, { timeout: 500 })) setTimeout(finishStarting);
}
addEventListener("load", () => loaded = true);
// Nobody is looking at a page that the browser renders ahead.
if ("prerendering" in document && document.prerendering) document.addEventListener("prerenderingchange", start);
else start();
