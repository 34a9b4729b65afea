// The chart of use against capacity, with refusals in a strip below it.

const chart = byId("chart");
const frame = {top: 8, base: 158, stripTop: 170, stripBase: 196, labels: 214};
// charted is what the chart shows, and inspected the point that is being read.
let charted = null, inspected = -1;

function draw(tag, attributes, text = "") {
	const element = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
	for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
	element.textContent = text;
	return element;
}

// roundStep divides a scale into at most five parts, of a round and whole size.
function roundStep(highest) {
	const power = 10 ** Math.floor(Math.log10(Math.max(highest / 5, 1)));
	return power * [1, 2, 5, 10].find(factor => power * factor * 5 >= highest);
}

// timeTicks returns round local times, at most so many, and how to write them.
function timeTicks(from, to, most) {
	const hour = 3_600_000, hours = (to - from) / hour / most;
	const size = [1, 3, 6, 12, 24, 48, 168, 336].find(size => size >= hours), ticks = [];
	const date = new Date(from);
	date.setHours(0, 0, 0, 0);
	if (!size) date.setDate(1);
	while (date < to) {
		if (date >= from) ticks.push({time: +date, label: (!size ? asMonth : date.getHours() ? asTime : asDay)(date)});
		if (size) date.setHours(date.getHours() + size);
		else date.setMonth(date.getMonth() + Math.ceil(hours / 730));
	}
	return ticks;
}

function showChart(history) {
	const points = history.points.map(point => ({...point, time: Date.parse(point.time)}));
	charted = {points, from: Date.parse(history.from), to: Date.parse(history.to), step: history.step_seconds * 1000};
	drawChart();
}

function drawChart() {
	if (!charted?.points.length || !chart.clientWidth) return;
	const {points, from, to, step} = charted, right = chart.clientWidth;
	const most = field => Math.max(...points.map(point => point[field]));
	const highest = Math.max(most("demand"), most("peak"), most("capacity"), 1), mostRefused = most("refused");
	const gridStep = roundStep(highest), ceiling = Math.ceil(highest / gridStep) * gridStep;
	const left = 12 + 7 * number(Math.max(ceiling, mostRefused)).length;
	const x = charted.x = time => left + (right - left) * (time - from) / (to - from);
	const y = value => frame.base - (frame.base - frame.top) * value / ceiling;

	chart.replaceChildren();
	const rule = (height, label) => {
		draw("line", {x1: left, x2: right, y1: height, y2: height});
		draw("text", {x: left - 6, y: height + 4, "text-anchor": "end"}, label);
	};
	for (let value = 0; value <= ceiling; value += gridStep) rule(y(value), number(value));
	rule(frame.stripBase, "");
	if (mostRefused) draw("text", {class: "refused", x: left - 6, y: frame.stripTop + 12, "text-anchor": "end"}, number(mostRefused));
	for (const {time, label} of timeTicks(from, to, (right - left) / 75)) {
		draw("line", {x1: x(time), x2: x(time), y1: frame.stripBase, y2: frame.stripBase + 5});
		if (x(time) < right - 28) draw("text", {x: x(time), y: frame.labels, "text-anchor": "middle"}, label);
	}

	// A lone step is drawn wide enough to see.
	const width = Math.max(x(from + step) - left, 2);
	const bars = (name, low, high) => draw("path", {class: name, d: points.filter(point => high(point) < low(point))
		.map(point => `M${x(point.time + step)} ${low(point)}V${high(point)}h${-width}V${low(point)}z`).join("")});
	bars("demand", point => y(point.peak), point => y(point.demand));
	bars("peak", () => frame.base, point => y(point.peak));
	bars("refused", () => frame.stripBase, point => frame.stripBase - Math.ceil((frame.stripBase - frame.stripTop) * point.refused / (mostRefused || 1)));
	// A capacity stands until the next point, and the first is drawn from the start.
	draw("path", {class: "capacity", d: points.map(({time, capacity}, i) => capacity === null ? "" :
		`${i && points[i - 1].capacity !== null ? "V" : `M${x(i ? time : from)} `}${y(capacity)}H${x(points[i + 1]?.time ?? to)}`).join("")});
	charted.cursor = draw("line", {class: "cursor", y1: frame.top, y2: frame.stripBase});

	const refused = points.reduce((sum, point) => sum + point.refused, 0);
	charted.summary = `At most ${number(most("peak"))} in use and ${number(most("demand"))} in demand; ${number(refused)} refused.`;
	chart.ariaLabel = `Use against capacity from ${asDayAndTime(from)} until now. ${charted.summary} The left and right arrow keys read each step.`;
	inspect(inspected);
}

// inspect puts one step into words, or for -1, the whole chart.
function inspect(index) {
	const point = charted.points[inspected = Math.min(index, charted.points.length - 1)];
	charted.cursor.style.display = point ? "" : "none";
	if (!point) return setText(byId("reading"), charted.summary);
	for (const end of ["x1", "x2"]) charted.cursor.setAttribute(end, charted.x(point.time + charted.step / 2));
	const capacity = point.capacity === null ? "" : ` of ${number(point.capacity)}`;
	setText(byId("reading"), `${asDayAndTime(point.time)}, for ${duration(charted.step / 1000).replace(/ 0 \w+$/, "")}: ` +
		`${number(point.peak)}${capacity} in use, ${number(point.demand)} in demand, ${number(point.refused)} refused.`);
}

chart.onpointermove = chart.onpointerdown = event => {
	const at = event.clientX - chart.getBoundingClientRect().left;
	const distances = charted.points.map(point => Math.abs(charted.x(point.time + charted.step / 2) - at));
	inspect(distances.indexOf(Math.min(...distances)));
};
chart.onpointerleave = chart.onblur = event => event.pointerType === "touch" || inspect(-1);
chart.onkeydown = event => {
	const last = charted.points.length - 1, from = inspected < 0 ? last + 1 : inspected;
	const index = {ArrowLeft: Math.max(from - 1, 0), ArrowRight: from + 1, Home: 0, End: last}[event.key];
	if (index === undefined) return;
	event.preventDefault();
	inspect(index);
};
new ResizeObserver(drawChart).observe(chart);
