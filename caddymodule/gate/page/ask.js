// Talks to a gate, both for the waiting page and for the script in the app's pages.

/**
 * @typedef {object} Status Where the user stands. docs/reference/waiting-page.md describes the gate's JSON.
 * @property {number} [code] The reply's status. It is missing if there was no reply.
 * @property {number} [took] The seconds that the reply took.
 * @property {string} [state]
 * @property {string} [resource]
 * @property {number} [position]
 * @property {string} [lost]
 * @property {boolean} [far_back]
 * @property {number} [retry_after_seconds]
 */

/**
 * Never fails: whatever goes wrong gives a status with no state.
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<Status>}
 */
async function askGate(url, options) {
	const request = new AbortController(), started = performance.now();
	const abort = () => request.abort();
	if (options.signal) options.signal.onabort = abort;
	const timer = setTimeout(abort, 40000);
	let code;
	try {
		const reply = await fetch(url, { ...options, signal: request.signal, cache: "no-store", redirect: "manual" });
		// A redirect leads to a login.
		code = reply.type == "opaqueredirect" ? 401 : reply.status;
		return { ...await reply.json(), code, took: (performance.now() - started) / 1000 };
	} catch {
		return { code };
	} finally {
		clearTimeout(timer);
	}
}

/**
 * Returns the seconds to wait before the next long poll.
 * @param {Status} status
 */
const pauseAfter = (status) => status.far_back ? status.retry_after_seconds ?? 0 : Math.max(0, 0.5 - (status.took ?? 0));
