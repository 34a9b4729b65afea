// The dialog that says what keeps a user's seats.

/**
 * @typedef {object} Kept
 * @property {string} resource
 * @property {string} summary
 * @property {string} [advice]
 * @property { {method: string, path: string, count: number, last: string, passive: boolean}[] } requests
 * @property { {path: string, socket: boolean, opened: string, heard?: string}[] } streams
 */

/** @type {AbortController | undefined} */
let askingWhy;

/** @param {string} time */
const exactly = time => asExactTime(new Date(time));

/** @param {Kept} kept */
function keptSection({resource, summary, advice, requests, streams}) {
	const section = fromTemplate("why-lease"), lines = [
		...streams.map(({path, socket, opened, heard}) =>
			[path, `${socket ? "Socket" : "Stream"}, open since ${exactly(opened)} · ${heard ? `last kept the seat at ${exactly(heard)}` : "has not kept the seat"}`]),
		...requests.map(({method, path, count: times, last, passive}) =>
			[`${method} ${path}`, `${count(times, "time")}, last at ${exactly(last)}${passive ? " · passive" : ""}`]),
	];
	setText(section.querySelector("bdi"), visible(resource));
	setText(section.querySelector("p"), summary);
	showMessage(section.querySelector(".notice"), advice ?? "");
	section.querySelector("ul").append(...lines.map(([what, when]) => {
		const line = fromTemplate("why-line");
		setText(line.querySelector("bdi"), visible(what));
		setText(line.querySelector(".small"), when);
		return line;
	}));
	return section;
}

/**
 * @param {string} application
 * @param {string} user
 */
async function showWhy(application, user) {
	askingWhy?.abort();
	const {signal} = askingWhy = new AbortController(), note = byId("why-note");
	const dialog = /** @type {HTMLDialogElement} */ (byId("why"));
	setText(byId("why-user"), visible(user));
	setText(note, "Loading…");
	byId("why-leases").replaceChildren();
	byId("why-close").onclick = () => dialog.close();
	dialog.showModal();
	const why = await request({data: "why", application, user}, {signal}).catch((/** @type {Error} */ fault) => fault);
	if (signal.aborted) return;
	if (why instanceof Error) return setText(note, why.message);
	byId("why-leases").append(...why.leases.map(keptSection));
	setText(note, [
		`As of ${asExactTime(new Date())}.`, !why.leases.length && "This user holds nothing.",
		why.cut && `Only the first ${why.leases.length} resources are shown.`, why.one_node && "The requests and streams are only those of the node that answered.",
	].filter(Boolean).join(" "));
}
