// Talking to the server. Everything is at the page's own URL.

const patience = 15_000;
// An answer that takes longer than this is still awaited, but what the page shows no longer counts as live.
const promptly = 3000;

// A relative URL would inherit any password in the address, which fetch refuses.
const addressOf = query => `${location.origin}${location.pathname}?${new URLSearchParams(query)}`;

async function request(query, {signal, ...options}) {
	let response;
	try {
		const signals = [AbortSignal.timeout(patience), signal].filter(Boolean);
		response = await fetch(addressOf(query), {...options, redirect: "manual", signal: AbortSignal.any(signals)});
	} catch {
		throw new Error("The server does not answer.");
	}
	const body = response.headers.get("Content-Type")?.includes("json") ? await response.json() : null;
	if (response.status === 204 || response.ok && body) return body;
	const signedOut = response.type === "opaqueredirect" || [200, 401, 403].includes(response.status);
	const fault = new Error(body?.error ?? (signedOut ? "Access was refused: reload the page to sign in or see why." : `The server answered ${response.status}.`));
	throw Object.assign(fault, {status: response.status});
}

// A feed repeats a query while the page is visible, and returns a function that
// asks again at once. It drops the answer to any earlier query, and tells show
// whether the operator asked for this one.
function feed({every, query, show, fail, slow}) {
	let timer, latest;
	async function refresh({asked = false} = {}) {
		clearTimeout(timer);
		latest?.abort();
		const wanted = query(), {signal} = latest = new AbortController();
		if (!wanted || document.hidden) return;
		let pause = every;
		const overdue = setTimeout(() => signal.aborted || slow?.(), promptly);
		try {
			const reply = await request(wanted, {signal});
			if (!signal.aborted) show(reply, asked);
		} catch (fault) {
			if (!signal.aborted) fail(fault);
			pause = Math.min(every, patience);
		}
		clearTimeout(overdue);
		if (!signal.aborted) timer = setTimeout(refresh, pause);
	}
	document.addEventListener("visibilitychange", refresh);
	return refresh;
}
