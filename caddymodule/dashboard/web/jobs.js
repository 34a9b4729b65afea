// The list of jobs, each with its progress.

const chunkStatuses = ["closed", "failed", "running", "pending"];

function fillJob(row, job) {
	const name = visible(job.id), finished = job.closed + job.failed, bar = row.querySelector(".progress");
	const counts = chunkStatuses.map(status => `${number(job[status])} ${status}`);
	row.subject = {job: job.id};
	setText(row.querySelector("bdi"), row.querySelector("bdi").title = name);
	setText(row.querySelector(".about"), [job.experiment && visible(job.experiment), moment(job.submitted)].filter(Boolean).join(" · "));
	setText(row.querySelector(".load"), `${number(finished)} of ${number(job.chunk_count)}`);
	row.querySelector("button").ariaLabel = `Discard ${name}`;
	Object.assign(bar, {ariaLabel: name, ariaValueMax: job.chunk_count, ariaValueNow: finished, ariaValueText: counts.join(", ")});
	chunkStatuses.forEach((status, i) => {
		bar.children[i].hidden = !job[status];
		bar.children[i].style.flexGrow = job[status];
		setText(row.querySelector(".legend").children[i], counts[i]);
	});
}

function showJobs({jobs = []}, {held, searching}) {
	const behind = syncRows(byId("job-list"), jobs, {held, template: "job-row", key: job => job.id, fill: fillJob});
	byId("jobs").hidden = searching || !byId("job-list").children.length;
	return behind;
}
