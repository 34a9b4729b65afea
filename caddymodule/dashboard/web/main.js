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
	byId("ledger").hidden = searching || !application.ledger;

	setText(byId("totals"), `${count(application.users, "user")} · ${count(application.pool_count, "pool")} · ${number(application.waiting)} waiting`);
	for (const [list, title, total] of [["pools", "Pools", application.pool_count], ["jobs", "Jobs", application.job_count], ["controls", "Controls", application.control_count]]) {
		const pager = byId(`${list}-pager`);
		showPager(pager, title, {total: total ?? 0, page: live.pages[list], size: live.list_size, onTurn: turnTo(list), held: held(pager)});
	}
	const pools = (id, items) => showPools(byId(id), items, {application: application.id, chosen: searching ? null : pool?.resource, held: held(byId(id))});
	const behind = [pools("pools", application.pools), pools("found-pools", matches?.pools ?? [])];

	const found = (matches?.users ?? []).flatMap(({user, members}) => members.length ? members : [{user}]);
	behind.push(showFoundUsers(found, {held: held(byId("results"))}));
	if (pool && !searching) behind.push(...showPool(pool, held(byId("pool"))));
	behind.push(showJobs(application, {held: held(byId("job-list")), searching}), showSaved(application, {held: held(byId("saved")), searching}));
	behind.push(showControls(application, {held: held(byId("control-list"))}));
	byId("steady").hidden = !behind.includes(true) || Boolean(document.querySelector("dialog[open]"));
	showEvictions(application.evictions);
}

function showPool(pool, held) {
	setText(byId("pool-name"), visible(pool.resource));
	setText(byId("figure-capacity"), pool.capacity === null ? "–" : number(pool.capacity));
	byId("figure-capacity").title = pool.capacity === null ? "Unlimited, or not known until someone asks" : "";
	setText(byId("capacity-source"), capacitySource(pool));
	byId("reset").hidden = !pool.paused && pool.capacity_source !== "override";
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

const showNotLive = why => showStatus("Not live", `${why}${heardAt ? ` These figures are from ${asExactTime(heardAt)}.` : ""} Trying again.`);

const refreshLive = feed({
	every: 2000,
	query: () => ({data: "live", application: view.application, resource: view.resource, ...view.pages}),
	show(reply, asked) {
		const {application, pool} = reply;
		const moved = application.id !== live?.application.id || pool?.resource !== live?.pool?.resource;
		// A pool's first holder starts its chart.
		const begun = pool?.current > 0 && !live?.pool?.current && !charted?.points.length;
		const switched = application.id !== live?.application.id, savedChanged = application.saved_count !== live?.application.saved_count;
		const ledgerBegun = application.ledger && (switched || !live.application.ledger);
		[live, heardAt] = [reply, new Date()];
		document.body.classList.remove("moving", "switching");
		// Until something is in use, the server chooses what to show.
		view.pages = {...reply.pages};
		if (pool) view.resource = pool.resource;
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
			chooseHistory();
		} else if (begun) {
			refreshHistory();
		}
		if (ledgerBegun) chooseLedger();
		if (!moved) refreshFound();
		if (switched) turnSaved([]);
		else if (savedChanged) refreshSaved({asked});
		render({asked: asked || moved});
	},
	slow: () => showNotLive("The server is slow to answer."),
	fail(fault) {
		showNotLive(fault.message);
		// The link was to an application that is no longer declared.
		if (fault.status === 404 && view.application) Object.assign(view, {application: "", resource: ""});
	},
});

// A search reads every name, so it repeats seldom. In between, the rows that it found are read again.
const refreshSearch = feed({
	every: 30_000,
	query: () => live && view.text && {data: "search", application: live.application.id, text: view.text},
	show(reply, asked) {
		matches = {...reply, searched: new Date()};
		refreshFound();
		showMatches(asked);
	},
	fail: fault => setText(byId("results-summary"), fault.message),
});

const refreshFound = feed({
	every: 30_000,
	query: () => matches && [
		["data", "found"], ["application", live.application.id],
		...matches.users.map(({user}) => ["user", user]), ...matches.pools.map(({resource}) => ["resource", resource]),
	],
	show({users, pools}) {
		if (!matches) return;
		Object.assign(matches, {users, pools});
		showMatches();
	},
	fail: fault => matches && setText(byId("results-summary"), fault.message),
});

function showMatches(asked) {
	const found = `${count(matches.users.length, "user")} and ${count(matches.pools.length, "pool")}`;
	setText(byId("results-summary"), matches.more ? `The first ${found}. Type more to narrow it.` : `${found}, found at ${asExactTime(matches.searched)}.`);
	const cut = matches.users.filter(user => user.cut);
	showMessage(byId("results-cut"), cut.map(({user, members}) => `Only ${number(members.length)} of the leases and places of ${visible(user)} are shown.`).join(" "));
	render({asked});
}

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
			return chooseHistory();
		}
		setOptions(byId("history-pool"), [...new Set([...recorded, view.charted])], view.charted, historyLabel);
		setText(byId("advice"), reply.advice);
		showHistoryNote(reply.points.length ? "" : "No use of this pool is recorded in this range.");
		render();
		showChart(reply);
	},
	fail: fault => showHistoryNote(fault.message),
});

// chooseHistory takes the old chart and its links away first, since they must not stand under a new heading.
function chooseHistory() {
	byId("csv").href = addressOf({...historyQuery("csv"), ...chartedQuery()});
	byId("csv-all").href = addressOf(historyQuery("csv"));
	// Hiding the chart would move what is below it twice.
	byId("history-body").style.visibility = "hidden";
	setOptions(byId("history-pool"), [...new Set([...[...byId("history-pool").options].map(option => option.value), view.charted])], view.charted, historyLabel);
	refreshHistory();
}

function showHistoryNote(text) {
	showMessage(byId("history-empty"), text);
	byId("history-body").hidden = Boolean(text);
	byId("history-body").style.visibility = "";
}

let typing;

function search() {
	clearTimeout(typing);
	view.text = byId("search").value.trim();
	matches = null;
	refreshFound();
	showMessage(byId("results-cut"), "");
	setText(byId("results-summary"), view.text && "Searching…");
	refreshSearch({asked: true});
	render({asked: true});
}

function followFragment() {
	const fragment = new URLSearchParams(location.hash.slice(1));
	const application = fragment.get("application") ?? "", switching = Boolean(live) && application !== live.application.id;
	const {pools = 0, jobs = 0, controls = 0} = switching ? {} : view.pages;
	Object.assign(view, {application, resource: fragment.get("resource") ?? "", pages: {pools, jobs, controls}});
	document.body.classList.toggle("switching", switching);
	document.body.classList.toggle("moving", Boolean(live) && view.resource !== live.pool?.resource);
	refreshLive();
}

byId("search").oninput = () => {
	clearTimeout(typing);
	typing = setTimeout(search, 300);
};
byId("search").addEventListener("keydown", event => event.key === "Enter" && search());
byId("application").onchange = event => location.hash = new URLSearchParams({application: event.target.value});
byId("range").onchange = chooseHistory;
byId("history-pool").onchange = event => {
	view.charted = event.target.value;
	chooseHistory();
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
	} else if (target.dataset.action === "why") {
		showWhy(live.application.id, target.closest("tr").subject.user);
	} else if (target.dataset.action) {
		const heading = target.closest("section").querySelector("h2");
		confirmAction(target.dataset.action, live.application.id, target.closest("tr, li")?.subject ?? {resource: live.pool?.resource}, () => {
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
