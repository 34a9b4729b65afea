// Tells the gate, through cookies, whether a person is behind the app's requests.
//
//   arcs_input=1   Someone has just used a page.
//   arcs_input=0   A page is loading another by itself, with nobody there.
//   arcs_opened=1  A page has just opened, which counts as input unless arcs_hops is 0.
//   arcs_hops=N    A page has loaded another by itself, which uses up one of the last person's hops.
//
// The hops let an app pass a person on through a few pages, but not reload itself in their name for ever.
const mostHops = 5;

// An element named "cookie" would hide the document's own property.
/** @returns {string} */
const readCookies = () => Reflect.get(Document.prototype, "cookie", document);
/** @type {(pair: string, seconds?: number) => boolean} */
const setCookie = (pair, seconds = 3) => Reflect.set(Document.prototype, "cookie", `${pair};max-age=${seconds};path=/;samesite=lax`, document);
/** @param {string[]} pairs */
function storeCookies(...pairs) {
	for (const pair of pairs) setCookie(pair);
	// Chromium stores cookies in the background, so the next request could overtake them. Reading waits until they are stored.
	readCookies();
}

// At a lock, the gate also wants to know which opening of the editor the requests come from.
/** @param {number} person */
const mark = (person) => storeCookies("arcs_input=" + person, ...given().getAll("opening"));

// The app's first requests cannot wait until the script has read who opened the page.
const markOpened = () => frameElement || setCookie("arcs_opened=1");

/** @param {string} cookies */
const hopsIn = (cookies) => +(cookies.match(/arcs_hops=(\d)/)?.[1] ?? mostHops);

// Is called as the page begins to load another by itself.
function markHop() {
	const cookies = readCookies();
	let hops = 0;
	if (cookies.includes("arcs_input=1")) hops = mostHops;
	else if (cookies.includes("arcs_opened=1")) hops = hopsIn(cookies);
	// A frame does not count as opened, so it needs no hops. The next page may be slow to come and read them.
	if (!frameElement) setCookie("arcs_hops=" + (hops &&= hops - 1), 30);
	if (!hops) mark(0);
}

// Reports whether a person opened this page, which is not a frame.
function endHop() {
	const cookies = readCookies(), hops = hopsIn(cookies);
	// The count must outlast this page's arcs_opened, but be gone before a person opens another page.
	if (hops < mostHops) setCookie("arcs_hops=" + hops);
	return hops > 0 || cookies.includes("arcs_input=1");
}

// Tells the gate that a report with no ticket is not forged.
/** @param {string} pageID */
function markLeft(pageID) {
	// A browser that has too many cookies for a site drops some, which could be the app's.
	if (readCookies().split("arcs_left_").length <= 10) storeCookies(`arcs_left_${pageID}=1`);
}
