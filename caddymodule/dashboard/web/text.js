// Turning values into text. Names reach the page only through setText.

const byId = id => document.getElementById(id);
const fromTemplate = id => byId(id).content.cloneNode(true);

// Writing the same text again would clear a selection, and be announced again.
function setText(element, text) {
	if (element.textContent !== text) element.textContent = text;
}

function showMessage(element, text) {
	element.hidden = !text;
	setText(element, text);
}

// Characters that show as nothing or as a space, or that reorder text, would let one name pass for another.
// Only saved state has control characters, and its tabs and line ends stay.
const visible = name => name.replace(/(?![ \t]|\r?\n)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu,
	character => `<U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

const number = new Intl.NumberFormat().format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const bytes = n => n < 1000 ? `${number(n)} B` : `${number(Math.round(n / 100) / 10)} kB`;

function duration(seconds) {
	const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
	if (minutes < 1) return `${Math.max(Math.floor(seconds), 0)} s`;
	if (hours < 1) return `${minutes} min`;
	return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

const dateFormat = options => new Intl.DateTimeFormat(undefined, options).format;
const asTime = dateFormat({timeStyle: "short"});
const asExactTime = dateFormat({timeStyle: "medium"});
const asDay = dateFormat({month: "short", day: "numeric"});
const asMonth = dateFormat({month: "short", year: "numeric"});
const asDayAndTime = dateFormat({month: "short", day: "numeric", hour: "numeric", minute: "2-digit"});

function moment(time) {
	const date = new Date(time);
	return date.toDateString() === new Date().toDateString() ? asTime(date) : asDayAndTime(date);
}

const reasons = {
	idle: "Was idle too long, and someone needed a seat",
	limit: "Was idle too long, and the application was at a limit",
	expired: "Was overdue for a day",
	takeover: "Someone took the seat over",
	max_hold: "The turn was over, and someone was waiting",
	operator: "Removed by an operator",
};
