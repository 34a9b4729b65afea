// Release and end, each after a confirmation.

const wording = {
	release: {
		title: "Release this seat?", button: "Release", done: "Released",
		text: "The seat is freed at once, and the user's requests through its gate are cut off. They can ask for a seat again.",
	},
	unqueue: {
		title: "Release this place in the queue?", button: "Release", done: "Released",
		text: "The user loses this place. If they ask again, they join the queue anew.",
	},
	end: {
		title: "End this user's session?", button: "End session", done: "Ended the session of",
		text: "The user loses every seat and place in this application, and their requests through gates are cut off. They can ask for a seat again.",
	},
};
let outcomeTimer;

// confirmAction keeps its own copy of whom it is about, so no refresh can change that.
function confirmAction(action, application, {user, resource = "", state}, onDone) {
	const dialog = byId("confirm"), proceed = byId("proceed");
	const words = wording[action === "release" && state === "waiting" ? "unqueue" : action];
	setText(byId("confirm-title"), words.title);
	setText(byId("confirm-text"), words.text);
	setText(byId("confirm-user"), visible(user));
	setText(byId("confirm-pool"), visible(resource));
	setText(proceed, words.button);
	showMessage(byId("confirm-error"), "");
	byId("confirm-pool-row").hidden = action === "end";
	byId("cancel").onclick = () => dialog.close();

	proceed.ariaDisabled = false;
	const send = proceed.onclick = async () => {
		if (proceed.ariaDisabled === "true") return;
		proceed.ariaDisabled = true;
		const fault = await request({}, {method: "POST", body: new URLSearchParams({action, application, user, resource})}).catch(fault => fault);
		// The dialog may have been closed meanwhile, or be about someone else by now.
		if (dialog.open && proceed.onclick === send) {
			proceed.ariaDisabled = false;
			if (fault) return showMessage(byId("confirm-error"), fault.message);
			dialog.close();
			onDone();
		}
		showMessage(byId("outcome"), fault ? `${visible(user)}: ${fault.message}` : `${words.done} ${visible(user)}.`);
		clearTimeout(outcomeTimer);
		outcomeTimer = setTimeout(() => showMessage(byId("outcome"), ""), 6000);
	};
	dialog.showModal();
}
