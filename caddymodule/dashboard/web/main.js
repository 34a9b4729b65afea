// What the page shows, and when it asks for more.

// The application and the pool are in the URL's fragment, for links and Back.
const view = {application: "", resource: "", pages: {}, text: "", charted: ""};
let live = null, matches = null, heardAt = null;

const turnTo = state => page => {
	view.pages[state] = page;
	refreshLive({asked: true});
};
const lists = {
	current: memberList("current", {title: "Current", note: "next to be overdue first", onTurn: turnTo("current")}),
	overdue: memberList("overdue", {title: "Overdue", note: "lose the seat when it is needed", onTurn: turnTo("overdue")}),
	waiting: memberList("waiting", {title: "Waiting", place: "Priority", time: "Place", onTurn: turnTo("waiting")}),
};
const showFoundUsers = memberList("found-users", {title: "Users"});

// asked says that the operator asked for other rows, so none are held.
function render({asked} = {}) {
	if (!live) return;
	const {application, pool} = live, searching = Boolean(view.text);
	const held = list => !asked && isHeld(list);
	document.querySelector("main").hidden = false;
	document.body.classList.toggle("searching", searching);
	byId("results").hidden = !searching;
	byId("pool").hidden = searching || !pool;
	byId("welcome").hidden = searching || Boolean(pool || application.job_count || application.saved_count);
	byId("history").hidden = searching || !view.charted;

	setText(byId("totals"), `${count(application.users, "user")} · ${count(application.pool_count, "pool")}`);
	const unlisted = application.pool_count - application.pools.length;
	if (!held(byId("pools"))) showMessage(byId("pools-more"), unlisted > 0 ? `Search to find the other ${number(unlisted)}.` : "");
	const pools = (id, items) => showPools(byId(id), items, {application: application.id, chosen: searching ? null : pool?.resource, held: held(byId(id))});
	const behind = [pools("pools", application.pools), pools("found-pools", matches?.pools ?? [])];

	const found = (matches?.users ?? []).flatMap(({user, members}) => members.length ? members : [{user}]);
	behind.push(showFoundUsers(found, {held: held(byId("results"))}));
	if (pool && !searching) behind.push(...showPool(pool, held(byId("pool"))));
	behind.push(showJobs(application, {held: held(byId("job-list")), searching}), showSaved(application, {held: held(byId("saved")), searching}));
	byId("steady").hidden = !behind.includes(true) || Boolean(document.querySelector("dialog[open]"));
	showEvictions(application.evictions);
}

function showPool(pool, held) {
	setText(byId("pool-name"), visible(pool.resource));
	setText(byId("figure-capacity"), pool.capacity === null ? "–" : number(pool.capacity));
	byId("figure-capacity").title = pool.capacity === null ? "Unlimited, or not known until someone asks" : "";
	if (!held) byId("pool-empty").hidden = pool.current + pool.overdue + pool.waiting > 0;
	return Object.entries(lists).map(([state, show]) => {
		setText(byId(`figure-${state}`), number(pool[state]));
		const members = pool.members.filter(member => member.state === state);
		return show(members, {held, total: pool.holders?.[state] ?? pool[state], page: live.pages[state], size: live.page_size});
	});
}

function showStatus(word, trouble) {
	setText(byId("status"), word);
	byId("status").classList.toggle("off", Boolean(trouble));
	document.body.classList.toggle("stale", word === "Not live");
	showMessage(byId("trouble"), trouble);
}

const refreshLive = feed({
	every: 2000,
	query: () => ({data: "live", application: view.application, resource: view.resource, ...view.pages}),
	show(reply, asked) {
		const {application, pool} = reply;
		const moved = application.id !== live?.application.id || pool?.resource !== live?.pool?.resource;
		// A pool's first holder starts its chart.
		const begun = pool?.current > 0 && !live?.pool?.current && !charted?.points.length;
		const switched = application.id !== live?.application.id, savedChanged = application.saved_count !== live?.application.saved_count;
		[live, heardAt] = [reply, new Date()];
		// Until something is in use, the server chooses what to show.
		if (pool) Object.assign(view, {resource: pool.resource, pages: reply.pages});
		if (pool || application.job_count || application.saved_count) view.application = application.id;
		setOptions(byId("application"), reply.applications, application.id);
		byId("application").hidden = reply.applications.length < 2;
		document.title = pool ? `${visible(pool.resource)} · Seats` : "Seats";
		if (reply.store_failure) showStatus("Store failing", `The store is failing: ${reply.store_failure}. Holders keep their seats, but no new ones are granted.`);
		else showStatus("Live", "");
		if (moved) {
			// A focused row would stay, and seem to belong to the new pool.
			if (document.activeElement.closest("#pool tr, #results tr")) byId("pool-title").focus();
			if (switched && document.activeElement.closest("#job-list, #saved-list")) document.activeElement.blur();
			[matches, view.charted] = [null, pool?.resource ?? ""];
			refreshSearch({asked: true});
		}
		if (moved || begun) refreshHistory();
		if (switched) turnSaved([]);
		else if (savedChanged) refreshSaved({asked});
		render({asked: asked || moved});
	},
	fail(fault) {
		showStatus("Not live", `${fault.message}${heardAt ? ` These figures are from ${asExactTime(heardAt)}.` : ""} Trying again.`);
		// The link was to an application that is no longer declared.
		if (fault.status === 404 && view.application) Object.assign(view, {application: "", resource: ""});
	},
});

// A search reads every name, so it repeats seldom.
const refreshSearch = feed({
	every: 30_000,
	query: () => live && view.text && {data: "search", application: live.application.id, text: view.text},
	show(reply, asked) {
		matches = reply;
		const found = `${count(reply.users.length, "user")} and ${count(reply.pools.length, "pool")}`;
		setText(byId("results-summary"), reply.more ? `The first ${found}. Type more to narrow it.` : `${found}, as of ${asExactTime(new Date())}.`);
		render({asked});
	},
	fail: fault => setText(byId("results-summary"), fault.message),
});

// A history that many pools share may have the name of a pool. No name has this mark.
const sharedMark = "\t";
const historyLabel = key => key.startsWith(sharedMark) ? `Shared: ${visible(key.slice(1))}` : visible(key);
const chartedQuery = () => view.charted.startsWith(sharedMark) ? {resource: view.charted.slice(1), shared: true} : {resource: view.charted};
const historyQuery = data => ({data, application: live.application.id, range: byId("range").value});
const refreshHistory = feed({
	every: 60_000,
	query: () => live && {...historyQuery("history"), ...chartedQuery()},
	show(reply) {
		const recorded = [...reply.resources, ...reply.shared.map(name => sharedMark + name)];
		if (!view.charted && recorded.length) {
			view.charted = recorded[0];
			return refreshHistory();
		}
		setOptions(byId("history-pool"), [...new Set([...recorded, view.charted])], view.charted, historyLabel);
		byId("csv").href = addressOf({...historyQuery("csv"), ...chartedQuery()});
		byId("csv-all").href = addressOf(historyQuery("csv"));
		setText(byId("advice"), reply.advice);
		showHistoryNote(reply.points.length ? "" : "No use of this pool is recorded in this range.");
		render();
		showChart(reply);
	},
	fail: fault => showHistoryNote(fault.message),
});

function showHistoryNote(text) {
	showMessage(byId("history-empty"), text);
	byId("history-body").hidden = Boolean(text);
}

let typing;

function search() {
	clearTimeout(typing);
	view.text = byId("search").value.trim();
	if (!view.text) matches = null;
	setText(byId("results-summary"), view.text && "Searching…");
	refreshSearch({asked: true});
	render({asked: true});
}

function followFragment() {
	const fragment = new URLSearchParams(location.hash.slice(1));
	Object.assign(view, {application: fragment.get("application") ?? "", resource: fragment.get("resource") ?? "", pages: {}});
	refreshLive();
}

byId("search").oninput = () => {
	clearTimeout(typing);
	typing = setTimeout(search, 300);
};
byId("search").addEventListener("keydown", event => event.key === "Enter" && search());
byId("application").onchange = event => location.hash = new URLSearchParams({application: event.target.value});
byId("range").onchange = refreshHistory;
byId("history-pool").onchange = event => {
	view.charted = event.target.value;
	refreshHistory();
};

addEventListener("keydown", event => {
	if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select, dialog *")) return;
	event.preventDefault();
	byId("search").focus();
});

addEventListener("click", ({target}) => {
	if (target.closest(".pools a") && view.text) {
		byId("search").value = "";
		search();
		byId("pool-title").focus();
	} else if (target.dataset.action === "view") {
		viewState(live.application.id, target.closest("tr").subject);
	} else if (target.dataset.action) {
		const heading = target.closest("section").querySelector("h2");
		confirmAction(target.dataset.action, live.application.id, target.closest("tr, li").subject, () => {
			// The row is about to go, so the focus needs another home.
			heading.focus({preventScroll: true});
			refreshLive({asked: true});
			refreshSearch({asked: true});
			refreshSaved({asked: true});
		});
	}
});

addEventListener("hashchange", followFragment);
trackPointer(render);
followFragment();
