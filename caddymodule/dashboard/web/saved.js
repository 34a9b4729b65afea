// The list of saved state, and the dialog that shows the text of one.

// starts has, for each page that was turned to, the name after which it begins.
const savedList = {starts: [], page: null};

const refreshSaved = feed({
	every: 5000,
	query: () => live?.application.saved_count && {
		data: "saved", application: live.application.id, prefix: byId("prefix").value.trimStart(), after: savedList.starts.at(-1) ?? "",
	},
	show(page, asked) {
		if (!page.saved.length && savedList.starts.length) return turnSaved(savedList.starts.slice(0, -1));
		savedList.page = page;
		setText(byId("saved-note"), page.saved.length ? "" : "No resource with saved state has a name that starts so.");
		render({asked});
	},
	fail: fault => setText(byId("saved-note"), fault.message),
});

function turnSaved(starts) {
	savedList.starts = starts;
	refreshSaved({asked: true});
}

function fillSaved(row, saved) {
	const [who, size, time, actions] = row.children, [name, detail] = who.children, resource = visible(saved.resource);
	row.subject = saved;
	setText(name, resource);
	setText(detail, saved.savepoints.length ? count(saved.savepoints.length, "savepoint") : "no savepoints");
	setText(size, bytes(saved.bytes));
	setText(time, moment(saved.time));
	actions.firstElementChild.ariaLabel = `View the state of ${resource}`;
	actions.lastElementChild.ariaLabel = `Delete the state of ${resource}`;
}

function showSaved({id, saved_count: all = 0}, {held, searching}) {
	const {starts} = savedList, page = all && savedList.page?.id === id ? savedList.page : {saved: []};
	const table = byId("saved-list"), pager = byId("saved-pager"), [previous, next] = pager.children;
	const behind = syncRows(table.tBodies[0], page.saved, {held, template: "saved-row", key: saved => saved.resource, fill: fillSaved});
	setText(byId("saved-count"), count(all, "resource"));
	previous.ariaDisabled = !starts.length;
	previous.onclick = () => turnSaved(starts.slice(0, -1));
	next.ariaDisabled = !page.next;
	next.onclick = () => page.next && turnSaved([...starts, page.next]);
	if (!held) pager.hidden = !starts.length && !page.next && !pager.contains(document.activeElement);
	table.hidden = !table.tBodies[0].rows.length;
	byId("saved").hidden = searching || !all && table.hidden;
	return behind;
}

let readingState;

// viewState asks for a text only now, and the page keeps none once the dialog closes.
function viewState(application, saved) {
	const dialog = byId("viewer"), menu = byId("viewer-point"), text = byId("viewer-text");
	const clear = () => {
		readingState?.abort();
		setText(text, "");
	};
	async function read() {
		clear();
		const {signal} = readingState = new AbortController();
		setText(byId("viewer-note"), "Loading…");
		const state = await request({data: "state", application, resource: saved.resource, savepoint: menu.value}, {signal}).catch(fault => fault);
		if (signal.aborted) return;
		setText(byId("viewer-note"), state.message ?? `${bytes(state.bytes)}, saved ${moment(state.time)}`);
		setText(text, visible(state.text ?? ""));
	}
	setText(byId("viewer-resource"), visible(saved.resource));
	menu.replaceChildren(new Option("Current state", ""), ...saved.savepoints.toReversed().map(({savepoint, bytes: size, time}) =>
		new Option(`Savepoint ${visible(savepoint)} · ${bytes(size)} · ${moment(time)}`, savepoint)));
	menu.onchange = read;
	dialog.onclose = () => dialog.open || clear();
	byId("viewer-close").onclick = () => dialog.close();
	dialog.showModal();
	read();
}

byId("prefix").oninput = () => turnSaved([]);
