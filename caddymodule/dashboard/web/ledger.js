// The hours of each user or group, for one day or month.

/**
 * @typedef {object} LedgerRow
 * @property {string} [user]
 * @property {string} group
 * @property {string} resource
 * @property {number} hours
 * @property {number} sessions
 * @property {number} waits
 * @property {boolean} cut
 */

const ledgerView = {period: "", page: 0};
const asHours = new Intl.NumberFormat(undefined, {minimumFractionDigits: 2, maximumFractionDigits: 2}).format;

/** @param {"by" | "step" | "period"} name */
const ledgerMenu = name => /** @type {HTMLSelectElement} */ (byId(`ledger-${name}`));

/** @param {string} data */
const ledgerQuery = data => ({data, application: live.application.id, by: ledgerMenu("by").value, step: ledgerMenu("step").value});

/**
 * @param {HTMLElement} row
 * @param {LedgerRow} line
 */
function fillLedger(row, line) {
	const [who, hours, sessions, waits] = row.children, [name, detail] = who.children;
	setText(name, line.cut ? "(others)" : visible(line.user ?? (line.group || "(no group)")));
	setText(detail, [(line.user || line.cut) && line.group, line.resource].filter(Boolean).map(visible).join(" · "));
	setText(hours, asHours(line.hours));
	setText(sessions, number(line.sessions));
	setText(waits, number(line.waits));
}

const refreshLedger = feed({
	every: 30_000,
	query: () => live?.application.ledger && {...ledgerQuery("ledger"), ...ledgerView},
	/** @param { {rows: LedgerRow[], periods: string[], period: string, page: number, total: number, cut: boolean} } reply */
	show({rows, periods, period, page, total, cut}) {
		const key = (/** @type {LedgerRow} */ line) => [line.user, line.group, line.resource].join("\n");
		syncRows(byId("ledger-rows"), rows, {template: "ledger-row", key, fill: fillLedger, held: false});
		setOptions(ledgerMenu("period"), periods, period);
		ledgerMenu("period").hidden = byId("ledger-list").hidden = !rows.length;
		showPager(byId("ledger-pager"), "Ledger", {total, page, size: live.page_size, onTurn: to => turnLedger(period, to), held: false});
		const note = cut ? "This period had more names than the ledger keeps. The rest are summed under (others)." : "";
		showMessage(byId("ledger-note"), rows.length ? note : "Nothing has been held yet.");
	},
	/** @param {Error} fault */
	fail: fault => clearLedger(fault.message),
	slow: undefined,
});

/** @param {string} note */
function clearLedger(note) {
	byId("ledger-list").hidden = byId("ledger-pager").hidden = true;
	showMessage(byId("ledger-note"), note);
}

/**
 * @param {string} period
 * @param {number} page
 */
function turnLedger(period, page) {
	Object.assign(ledgerView, {period, page});
	refreshLedger();
}

// chooseLedger takes the old figures away first, since they must not stand under a new heading.
function chooseLedger(period = "") {
	clearLedger("Loading…");
	byId("ledger-csv").setAttribute("href", addressOf(ledgerQuery("ledger-csv")));
	turnLedger(period, 0);
}

ledgerMenu("by").onchange = ledgerMenu("period").onchange = () => chooseLedger(ledgerMenu("period").value);
ledgerMenu("step").onchange = () => chooseLedger();
