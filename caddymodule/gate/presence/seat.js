// Follows the user's seat at one gate: it reports input, and wins the seat back for a person who returns.

/**
 * @typedef {object} Extras What the gate tells the script beyond a control request's answer.
 * @property {string} [ticket]
 * @property {boolean} [lock]
 * @property {number[]} [refusals]
 * @property {boolean} [urgent]
 * @property {number} [pace]
 * @property {number} [check]
 * @property {Panel} [panel]
 * @property {Answer[]} [seats]
 * @property {boolean} [partial]
 * @property {boolean} [locks]
 * @typedef {Status & Extras} Answer
 */
/**
 * @typedef {object} Page What a seat needs of its page.
 * @property {(action: string, ticket: string, position?: number, signal?: AbortSignal) => Promise<Answer>} send
 * @property {() => boolean} attended Whether a person was here a moment ago.
 * @property {(refusals?: number[]) => void} seated Is given the gate's refusals if the page has had to wait for its first seat.
 * @property {() => void} changed
 * @property {() => void} expired Says that the ticket is no longer good.
 */

/**
 * @param {string} ticket
 * @param {Page} page
 */
function followSeat(ticket, page) {
	const seat = { ticket, last: /** @type {Answer} */ ({}), report, settle, input, stop, waiting: false };
	let held = false, keptOut = false, declined = false, unreported = false, stopped = false;
	let timer = 0, paceTimer = 0, failures = 0;
	// A newer report silences an older one. Only a long poll is broken off, since the rest have something to say.
	let task = new AbortController();

	function interrupt() {
		clearTimeout(timer);
		task.abort();
	}
	function stop() {
		interrupt();
		stopped = true;
	}
	/** @type {(action: string, seconds: number) => void} */
	const later = (action, seconds) => {
		// A timer that is too long for 32 bits would fire at once.
		timer = setTimeout(report, Math.min(1000 * seconds, 2e9), action);
	};

	/** @param {string} action */
	async function report(action) {
		interrupt();
		const { signal } = task = new AbortController();
		if (action == "release" || action == "enter" || action == "takeover") seat.waiting = !(declined = action == "release");
		const answer = await page.send(action, seat.ticket, seat.last.position, action == "wait" ? signal : undefined);
		if (!signal.aborted) settle(answer, action);
	}

	/** @type {(answer: Answer, action: string) => void} */
	function settle(answer, action) {
		const { state, lost } = answer;
		interrupt();
		stopped = false;
		if (!answer.pace) {
			if (answer.code == 410) {
				stop();
				page.expired();
			} else if (++failures < 6 || seat.waiting) {
				// Unless someone is waiting for the answer, the page soon gives up until its next input.
				later(seat.waiting ? "wait" : "status", Math.min(failures, 10) * (1 + Math.random()));
			}
			return;
		}
		failures = 0;
		seat.last = answer;
		if (state == "holding") {
			page.seated(keptOut && !held ? answer.refusals : []);
			held = true;
			seat.waiting = declined = false;
			if (answer.check) later("status", answer.check);
		} else if (answer.panel) {
			keptOut = true;
			if (!seat.waiting) {
				// Only a person wins a seat back, and only a click takes it from someone who took it over.
				if (!declined && lost != "takeover" && (action == "input" || lost != "idle" && page.attended())) return void report("enter");
			} else if (state != "free") later("wait", state == "waiting" || state == "full" ? pauseAfter(answer) : 15);
			else if (!answer.lock || !isHidden()) later("enter", action == "enter" ? 1 : 0);
		}
		page.changed();
	}

	// The first input is reported at once, and the rest at the end of each pause.
	function input() {
		unreported = !!paceTimer && !seat.last.urgent;
		if (unreported) return;
		seat.last.urgent = false;
		if (seat.waiting || declined || stopped) return;
		clearTimeout(paceTimer);
		paceTimer = setTimeout(() => {
			paceTimer = 0;
			if (unreported) input();
		}, 1000 * (seat.last.pace ?? 1));
		report("input");
	}
	return seat;
}
