// The lists of pools, members and evictions.

function showPools(list, pools, {application, chosen, held}) {
	const behind = syncRows(list, pools, {
		held, template: "pool-row", key: pool => pool.resource,
		fill(row, pool) {
			const {resource, current, capacity, overdue, waiting} = pool;
			const link = row.firstElementChild, [name, load, meter, rest] = link.children;
			link.href = "#" + new URLSearchParams({application, resource});
			link.ariaCurrent = resource === chosen;
			setText(name, name.title = visible(resource));
			setText(load, capacity === null ? number(current) : `${number(current)} of ${number(capacity)}`);
			setText(rest, `${number(overdue)} overdue · ${number(waiting)} waiting${capacity === null && !pool.paused ? "" : ` · ${capacitySource(pool)}`}`);
			meter.classList.toggle("full", capacity !== null && current >= capacity);
			meter.firstElementChild.style.width = capacity === null ? 0 : `${current >= capacity ? 100 : 100 * current / capacity}%`;
		},
	});
	// The whole list is one stop for the Tab key, and the arrow keys move within it.
	const links = [...list.querySelectorAll("a")];
	const stop = links.find(link => link === document.activeElement) ?? links.find(link => link.ariaCurrent === "true") ?? links[0];
	for (const link of links) link.tabIndex = link === stop ? 0 : -1;
	list.onkeydown = event => {
		const at = links.indexOf(event.target), next = links[{ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1}[event.key]];
		if (!next) return;
		event.preventDefault();
		[event.target.tabIndex, next.tabIndex] = [-1, 0];
		next.focus();
	};
	return behind;
}

// showPager fills an element with the buttons that turn a list's pages.
function showPager(pager, title, {total, page, size, onTurn, held}) {
	if (!pager.children.length) pager.append(fromTemplate("pager"));
	const last = Math.max(Math.ceil(total / size) - 1, 0);
	const targets = {first: 0, previous: Math.max(page - 1, 0), next: Math.min(page + 1, last), last};
	for (const button of pager.querySelectorAll("button")) {
		const turn = button.dataset.turn;
		button.ariaLabel = `${title}: ${turn} page`;
		button.ariaDisabled = targets[turn] === page;
		button.tabIndex = targets[turn] === page ? -1 : 0;
		button.onclick = () => onTurn(targets[turn]);
	}
	setText(pager.firstElementChild, last ? `${number(page * size + 1)}–${number(Math.min((page + 1) * size, total))} of ${number(total)}` : "");
	if (!held) pager.hidden = !last && !pager.contains(document.activeElement);
}

function fillMember(row, member, found) {
	const [who, place, time, since, actions] = row.children, [name, detail] = who.children, [release, end, ban, why] = actions.children;
	const waits = member.state === "waiting", user = visible(member.user);
	row.subject = member;
	setText(name, user);
	end.ariaLabel = `End ${user}`;
	ban.ariaLabel = `Ban ${user}`;
	why.ariaLabel = `Why ${user} has a seat`;
	why.hidden = waits || !member.resource;
	release.hidden = !member.resource;
	if (!member.resource) return setText(detail, "holds nothing");

	release.ariaLabel = `Release ${user} from ${visible(member.resource)}`;
	setText(since, moment(member.since));
	setText(time, waits ? `No. ${number(member.position)}` : duration(member.idle_seconds));
	const units = member.count ? `${number(member.count)} units` : "";
	if (found) {
		setText(detail, `${visible(member.resource)} · ${member.state}${units && ` · ${units}`}`);
		setText(place, waits ? "" : number(member.seat));
	} else {
		setText(detail, units);
		setText(place, number(waits ? member.priority : member.seat));
	}
	place.title = waits ? "" : `Held through ${member.via}, with fence ${member.fence}`;
}

// memberList builds a table in the element with this ID, and returns the function that fills it.
function memberList(id, {title, note = "", place = "Seat", time = "Idle", onTurn}) {
	const box = byId(id);
	box.append(fromTemplate("member-list"));
	box.className = "members";
	const [heading, pager, table] = box.querySelectorAll("h3, .pager, table");
	heading.append(title, " ", Object.assign(document.createElement("span"), {className: "small", textContent: note}));
	table.ariaLabel = title;
	setText(table.querySelector(".place"), place);
	setText(table.querySelector(".time"), time);

	return (members, {held, total = members.length, page = 0, size = Infinity}) => {
		const behind = syncRows(table.tBodies[0], members, {
			held, template: "member-row", key: member => `${member.user}\n${member.resource}`,
			fill: (row, member) => fillMember(row, member, !onTurn),
		});
		showPager(pager, title, {total, page, size, onTurn, held});
		if (!held) box.hidden = !table.tBodies[0].rows.length && !box.contains(document.activeElement);
		return behind;
	};
}

function showEvictions(evictions) {
	byId("evictions").hidden = !evictions.length;
	byId("evictions-empty").hidden = evictions.length > 0;
	syncRows(byId("evictions"), evictions, {
		template: "eviction-row", key: JSON.stringify,
		fill(row, {user, resource, time, reason}) {
			setText(row.querySelector(".user"), visible(user));
			setText(row.querySelector(".resource"), visible(resource));
			setText(row.querySelector("time"), moment(time));
			setText(row.querySelector(".why"), reasons[reason] ?? reason);
		},
	});
}

// setOptions leaves a menu alone unless it changes, since it may be open.
function setOptions(select, values, chosen, label = visible) {
	if (JSON.stringify([...select.options].map(option => option.value)) !== JSON.stringify(values)) {
		select.replaceChildren(...values.map(value => new Option(label(value), value)));
	}
	if (select.value !== chosen) select.value = chosen;
}
