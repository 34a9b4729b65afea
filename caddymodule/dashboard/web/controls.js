// The list of overrides, pauses and bans, and the words for where a capacity comes from.

/**
 * @typedef {object} Control
 * @property {"override" | "pause" | "ban"} kind
 * @property {string} [user]
 * @property {string} [resource]
 * @property {number} [capacity]
 * @property {string} [message]
 * @property {string} by
 * @property {string} since
 * @property {string} [until]
 */

/** @type {Record<string, string>} */
const capacitySources = {override: "overridden", schedule: "by the schedule", config: "by the config", callers: "by its callers"};

/** @param { {capacity_source: string, paused: boolean} } pool */
const capacitySource = pool => capacitySources[pool.capacity_source] + (pool.paused ? ", paused" : "");

/**
 * @param {HTMLElement & {subject?: Control}} row
 * @param {Control} control
 */
function fillControl(row, control) {
	const name = visible(control.user ?? control.resource ?? ""), [label, button, about] = row.children;
	const what = {
		override: control.capacity === undefined ? "Unlimited" : `Capacity ${number(control.capacity)}`,
		pause: control.message ? `Paused: “${visible(control.message)}”` : "Paused",
		ban: "Banned",
	}[control.kind];
	const verb = control.kind === "ban" ? "Unban" : "Reset";
	row.subject = control;
	setText(label, name);
	setText(about, `${what} · by ${visible(control.by)}, ${moment(control.since)}${control.until ? ` · until ${moment(control.until)}` : ""}`);
	setText(button, verb);
	button.setAttribute("data-action", verb.toLowerCase());
	button.ariaLabel = `${verb} ${name}`;
}

/**
 * @param { {controls?: Control[]} } application
 * @param { {held: boolean} } state
 * @returns {boolean} whether changes were left out
 */
function showControls({controls = []}, {held}) {
	const list = byId("control-list"), key = (/** @type {Control} */ control) => `${control.kind}\n${control.user ?? control.resource}`;
	const behind = syncRows(list, controls, {held, template: "control-row", key, fill: fillControl});
	byId("controls-empty").hidden = list.children.length > 0;
	return behind;
}
