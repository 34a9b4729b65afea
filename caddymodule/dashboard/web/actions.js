// Release, end, delete and discard, each after a confirmation.

const wording = {
	release: {
		title: "Release this seat?", button: "Release", done: "Released", names: {user: "User", resource: "Pool"},
		text: "The seat is freed at once, and the user's requests through its gate are cut off. They can ask for a seat again.",
	},
	unqueue: {
		title: "Release this place in the queue?", button: "Release", done: "Released", names: {user: "User", resource: "Pool"},
		text: "The user loses this place. If they ask again, they join the queue anew.",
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
};
let outcomeTimer;

// confirmAction keeps its own copy of what it is about, so no refresh can change that.
function confirmAction(action, application, subject, onDone) {
	const dialog = byId("confirm"), proceed = byId("proceed");
	const words = wording[action === "release" && subject.state === "waiting" ? "unqueue" : action];
	const names = Object.keys(words.names).map(field => [field, subject[field]]), name = visible(names[0][1]);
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
		const fault = await request({}, {method: "POST", body: new URLSearchParams({action, application, ...Object.fromEntries(names)})}).catch(fault => fault);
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
}
