// Works the buttons of a stale save's page.
(() => {
	"use strict";
	const { cookie } = /** @type {HTMLScriptElement} */ (document.currentScript).dataset;
	/** @type {(action: string) => NodeListOf<HTMLElement>} */
	const buttons = (action) => document.querySelectorAll(`[data-arcs-do=${action}]`);

	// A reload sends the text again. It is still as old, even if another tab has opened the current version.
	if (cookie) addEventListener("beforeunload", () => {
		document.cookie = cookie + ";max-age=5;path=/;samesite=lax";
		// Chromium stores cookies in the background. Reading waits until this one is stored.
		void document.cookie;
	});

	for (const time of document.querySelectorAll("time")) {
		time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
	}
	for (const button of buttons("copy")) {
		button.hidden = false;
		button.onclick = () => {
			button.parentNode?.querySelector("textarea")?.select();
			// The clipboard API needs HTTPS, which an intranet may lack.
			if (document.execCommand("copy")) button.textContent = button.dataset.done ?? "";
		};
	}
	const overwrite = /** @type {HTMLAnchorElement} */ (buttons("overwrite")[0]);
	overwrite.onclick = async (event) => {
		event.preventDefault();
		const reply = await fetch(overwrite.href, { cache: "no-store", redirect: "manual" }).catch(() => undefined);
		if (reply?.status == 204) location.reload();
		else document.getElementById("arcs-failed")?.removeAttribute("hidden");
	};
})();
