// Tells the gate, through cookies that last a few seconds, whether a person is behind the app's requests.
//
//   arcs_input=1    Someone has just used a page.
//   arcs_input=0    A page is loading another by itself, with nobody there.
//   arcs_opened=1   A page has just opened, which counts as input unless arcs_hops is 0.
//   arcs_hops=N     The page before loaded this one by itself. N more pages, with this one, count as a person's.
//   arcs_left_ID=1  This page has just gone, before it had its tickets.
//
// A hop is a page loading another by itself. Counting hops lets an app pass a person on through a few
// pages, but not reload itself in their name for ever. The page that a person opened is the first of these.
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

/** @param {boolean} byPerson */
function markRequests(byPerson) {
	// At a lock, the gate also wants to know which opening of the editor the requests come from.
	storeCookies("arcs_input=" + +byPerson, ...given().getAll("opening"));
	if (byPerson) hop = undefined;
}

// The app's first requests cannot wait until the script has read who opened the page.
const markOpened = () => frameElement || setCookie("arcs_opened=1");

/** @param {string} cookies */
const hopsIn = (cookies) => +(cookies.match(/arcs_hops=(\d)/)?.[1] ?? mostHops);

/** @type {{url: string, left: number, at: number} | undefined} The page's own navigation that is under way, unless a person has acted since. */
let hop;

/** @param {string} url The page that this one begins to load by itself. */
function beginHop(url) {
	const cookies = readCookies();
	let hops = 0;
	if (cookies.includes("arcs_input=1")) hops = mostHops;
	else if (cookies.includes("arcs_opened=1")) hops = hopsIn(cookies);
	// A frame does not count as opened, so it uses up none.
	if (!frameElement) {
		hops = Math.max(hops - 1, 0);
		hop = { url, left: hops, at: Date.now() };
	}
	if (!hops) markRequests(false);
}

/** @param {string | null} url Where the tab is about to be. */
function checkHop(url) {
	// Soon after a hop, another address is a redirect. Later, the hop may have been a download, and a person has typed this one.
	if (hop && url != hop.url && Date.now() - hop.at > 3000) hop = undefined;
}

// Gives the next page its count. This waits until the page goes, since the reply may be slow, or be a download.
function handOnHops() {
	// The next page reads this when it is idle. If it is at another site, the cookie must be gone before a person comes back.
	if (hop && Date.now() - hop.at < 30000) setCookie("arcs_hops=" + hop.left, 5);
	hop = undefined;
}

// Reports whether this page counts as a person's. It also renews the count, which must outlast the page's arcs_opened.
function takeHops() {
	const cookies = readCookies(), hops = hopsIn(cookies);
	if (hops < mostHops) setCookie("arcs_hops=" + hops);
	return hops > 0 || cookies.includes("arcs_input=1");
}

// Tells the gate that a report with no ticket is not forged.
/** @param {string} pageID */
function markLeft(pageID) {
	// A browser that has too many cookies for a site drops some, which could be the app's.
	if (readCookies().split("arcs_left_").length <= 10) storeCookies(`arcs_left_${pageID}=1`);
}
