// Keeping lists up to date without moving what someone is about to press.

// pointed is the list under the pointer, if any.
let pointed = null, letGo;

function trackPointer(onLeave) {
	const point = list => {
		clearTimeout(letGo);
		const left = pointed && pointed !== list;
		pointed = list;
		if (left) onLeave();
	};
	addEventListener("pointerover", event => point(event.target.closest("[data-steady]")));
	addEventListener("pointerout", event => {
		// A finger is likely to come back to where it was.
		if (!event.relatedTarget) letGo = setTimeout(() => point(null), event.pointerType === "touch" ? 3000 : 0);
	});
}

// Pointing at one table or its pager holds every list, since those above it would move it.
const isHeld = list => Boolean(document.querySelector("dialog[open]")) || Boolean(pointed?.matches("table, .pager") || pointed?.contains(list));

// syncRows makes a list show the items. A row belongs to one key for life. If
// held, rows are only filled in. The row with the focus is never moved or
// removed, as either would drop the focus. It reports whether it left changes out.
function syncRows(list, items, {key, template, fill, held}) {
	const wanted = new Map(items.map(item => [key(item), item]));
	const rows = new Map([...list.children].map(row => [row.key, row]));
	const focused = [...list.children].find(row => row.contains(document.activeElement));
	for (const [name, row] of rows) {
		row.classList.toggle("gone", !wanted.has(name));
		if (wanted.has(name)) fill(row, wanted.get(name));
		else if (!held && row !== focused) row.remove();
	}
	if (held) return JSON.stringify([...rows.keys()]) !== JSON.stringify([...wanted.keys()]);

	let next = list.firstElementChild;
	for (const [name, item] of wanted) {
		let row = rows.get(name);
		if (!row) fill(row = Object.assign(fromTemplate(template).firstElementChild, {key: name}), item);
		if (next && next === focused && row !== focused && !wanted.has(focused.key)) next = next.nextElementSibling;
		// Rows that this skips come later, and are moved when their turn comes.
		if (row === next || row === focused) next = row.nextElementSibling;
		else list.insertBefore(row, next);
	}
	return false;
}
