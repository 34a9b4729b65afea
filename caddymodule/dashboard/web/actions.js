// What operators can do, each after a confirmation.

const howLong = {for: "For how long, such as 30m or 7d; leave it empty for no end"};
const banning = {
	button: "Ban", done: "Banned", action: "ban",
	text: "The user loses every seat and place in this application, and is refused until the ban ends.",
};

const wording = {
	release: {
		title: "Release this seat?", button: "Release", done: "Released", names: {user: "User", resource: "Pool"},
		text: "The seat is freed at once, and the user's requests through its gate are cut off. They can ask for a seat again.",
	},
	unqueue: {
		title: "Release this place in the queue?", button: "Release", done: "Released", names: {user: "User", resource: "Pool"},
		text: "The user loses this place, and is told so. If they ask again, they join the queue anew.",
	},
	end: {
		title: "End this user's session?", button: "End session", done: "Ended the session of", names: {user: "User"},
		text: "The user loses every seat and place in this application, and their requests through gates are cut off. They can ask for a seat again.",
	},
	delete: {
		title: "Delete this saved state?", button: "Delete", done: "Deleted the state of", names: {resource: "Resource"},
		text: "The state and all its savepoints are gone for good, and the next holder starts from nothing. Whoever holds the resource now keeps it, and may save again.",
	},
	discard: {
		title: "Discard this job?", button: "Discard", done: "Discarded", names: {job: "Job"},
		text: "The job, its results and the saved state of its chunks are gone for good. Its workers lose the chunks that they hold.",
	},
	set: {
		title: "Override this pool's capacity?", button: "Set capacity", done: "Set the capacity of", names: {resource: "Pool"},
		fields: {capacity: "Capacity: a whole number, or unlimited", ...howLong},
		text: "This replaces the config and the schedule. Nobody is evicted, so a lower capacity is reached as holders leave.",
	},
	pause: {
		title: "Pause this pool?", button: "Pause", done: "Paused", names: {resource: "Pool"},
		fields: {message: "Message for those who wait, if any", ...howLong},
		text: "Nobody new is admitted. Holders stay, and waiters keep their order.",
	},
	reset: {
		title: "Reset this pool?", button: "Reset", done: "Reset", names: {resource: "Pool"},
		text: "Its override and its pause both end, and the config and the schedule apply again.",
	},
	ban: {...banning, title: "Ban this user?", names: {user: "User"}, fields: howLong},
	banAnyone: {...banning, title: "Ban a user?", names: {}, fields: {user: "User", ...howLong}},
	unban: {title: "End this ban?", button: "Unban", done: "Unbanned", names: {user: "User"}, text: "The user can ask for a seat again."},
};
let outcomeTimer;

// confirmAction keeps its own copy of what it is about, so no refresh can change that.
function confirmAction(action, application, subject, onDone) {
	const dialog = byId("confirm"), proceed = byId("proceed");
	const words = wording[action === "release" && subject.state === "waiting" ? "unqueue" : action];
	const names = Object.keys(words.names).map(field => [field, subject[field]]);
	// The server acts only if the row's lease or place is still the one that is shown here.
	const shown = ["release", "end"].includes(action) ? {resource: subject.resource ?? "", fence: subject.fence ?? 0, state: subject.state ?? ""} : {};
	const inputs = Object.keys(words.fields ?? {}).map(field => {
		const label = fromTemplate("field-row").firstElementChild;
		setText(label.firstElementChild, words.fields[field]);
		label.addEventListener("keydown", event => {
			if (event.key !== "Enter" || event.isComposing) return;
			event.preventDefault();
			proceed.click();
		});
		return Object.assign(label.lastElementChild, {name: field});
	});
	byId("confirm-fields").replaceChildren(...inputs.map(input => input.parentNode));
	byId("confirm-subject").hidden = !names.length;
	setText(byId("confirm-title"), words.title);
	setText(byId("confirm-text"), words.text);
	byId("confirm-subject").replaceChildren(...names.map(([field, value]) => {
		const row = fromTemplate("subject-row");
		setText(row.querySelector("dt"), words.names[field]);
		setText(row.querySelector("bdi"), visible(value));
		return row;
	}));
	setText(proceed, words.button);
	showMessage(byId("confirm-error"), "");
	byId("cancel").onclick = () => dialog.close();

	proceed.ariaDisabled = false;
	const send = proceed.onclick = async () => {
		if (proceed.ariaDisabled === "true") return;
		proceed.ariaDisabled = true;
		const values = [...names, ...inputs.map(input => [input.name, input.value])], name = visible(values[0][1]);
		const body = new URLSearchParams({action: words.action ?? action, application, ...shown, ...Object.fromEntries(values)});
		const fault = await request({}, {method: "POST", body}).catch(fault => fault);
		// The dialog may have been closed meanwhile, or be about someone else by now.
		if (dialog.open && proceed.onclick === send) {
			proceed.ariaDisabled = false;
			if (fault) return showMessage(byId("confirm-error"), fault.message);
			dialog.close();
			onDone();
		}
		showMessage(byId("outcome"), fault ? `${name}: ${fault.message}` : `${words.done} ${name}.`);
		clearTimeout(outcomeTimer);
		outcomeTimer = setTimeout(() => showMessage(byId("outcome"), ""), 6000);
	};
	dialog.showModal();
	inputs[0]?.focus();
}
