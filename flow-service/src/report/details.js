// The side panel: one task, or an overview of the run.

const details = (() => {
  const MAX_LISTED = 50;
  const createSection = (title, ...content) => [createHtml("h3", {}, title), ...content];
  const createNote = text => createHtml("span", { class: "faint" }, text);
  const createOverflowNote = list => list.length > MAX_LISTED && createNote(` and ${list.length - MAX_LISTED} more`);
  const createLinks = list => list.length &&
    [...list.slice(0, MAX_LISTED).flatMap((unit, index) => [index && ", ", createLink(unit)]), createOverflowNote(list)];
  const createEntry = (statusClass, name, note) =>
    createHtml("div", { class: "entry" }, createDot(statusClass), name, createNote(note));
  const createUnitEntry = unit => createEntry(unit.statusClass, createLink(unit), formatDuration(unit.runTime));
  const createErrorText = text => createHtml("pre", { class: "failed" }, text);
  const formatDecision = ({ verdict, user, at, comment }) =>
    `${verdict} by ${user} at ${at.replace(/\.\d+/, "")}${comment ? `: ${comment}` : ""}`;

  function renderOverview() {
    const waiting = units.filter(unit => WAITING_LABELS.includes(unit.label) && !unit.members.length);
    const decided = units.filter(unit => unit.decision);
    const renderWait = unit => createEntry(unit.statusClass, createLink(unit), unit.label);
    const renderDecision = unit => [createUnitEntry(unit), createHtml("pre", {}, formatDecision(unit.decision))];
    const failed = units.filter(unit => unit.error).sort((a, b) => a.tolerated - b.tolerated);
    const slowest = units.filter(unit => unit.runTime && !unit.members.length).sort((a, b) => b.runTime - a.runTime);
    const recomputed = tasks.filter(task => task.causes.length);
    const path = run.critical_path.map(id => taskById.get(id)).filter(Boolean);
    const renderFailure = unit => [
      createEntry(unit.statusClass, createLink(unit), unit.tolerated ? `${unit.label}, tolerated` : unit.label),
      createErrorText(unit.error),
    ];
    const renderCauses = task => [createUnitEntry(task), createHtml("pre", {}, task.causes.join("\n"))];
    return [
      createHtml("h2", {}, "Overview"),
      createNote("Choose a task for its attempts and logs."),
      failed.length && createSection("Failures", ...failed.slice(0, MAX_LISTED).flatMap(renderFailure), createOverflowNote(failed)),
      waiting.length && createSection("Waiting", ...waiting.slice(0, MAX_LISTED).map(renderWait), createOverflowNote(waiting)),
      decided.length &&
        createSection("Decisions", ...decided.slice(0, MAX_LISTED).flatMap(renderDecision), createOverflowNote(decided)),
      recomputed.length &&
        createSection("Why tasks ran", ...recomputed.slice(0, MAX_LISTED).flatMap(renderCauses), createOverflowNote(recomputed)),
      slowest.length && createSection("Slowest", ...slowest.slice(0, 5).map(createUnitEntry)),
      path.length > 1 && createSection("Critical path", ...path.slice(0, MAX_LISTED).map(createUnitEntry), createOverflowNote(path)),
      run.params && createSection("Params", createHtml("pre", {}, run.params)),
    ];
  }

  function renderProperties(unit) {
    const { title, description, tag, resources } = unit.task;
    const formatWaitCause = on => RESOURCE_WAITS[on] ?? OTHER_WAITS[on] ?? `the pool ${on.pool}`;
    const createLinksByIds = ids => createLinks(ids.map(id => taskById.get(id)).filter(Boolean));
    const rows = {
      "Name": title !== unit.task_id && title,
      "Description": description,
      "Tag": tag,
      "Ran for": unit.spans.length && unit.label !== "cached" && formatDuration(unit.runTime),
      "Ran because": unit.causes.length && unit.causes.map(cause => createHtml("div", {}, cause)),
      "Waited": unit.waits.length &&
        unit.waits.map(wait => createHtml("div", {}, `${formatDuration(wait.duration_s)} for ${formatWaitCause(wait.on)}`)),
      "Decision": unit.decision && formatDecision(unit.decision),
      "Holds": Object.entries(resources).map(([key, amount]) => `${formatResourceName(key)}: ${amount}`).join(", "),
      "Because of": createLinksByIds([unit.root_cause]),
      "Failure": unit.tolerated && "tolerated",
      "Part of": unit.owner && createLink(unit.owner),
      "Depends on": createLinks(unit.parents),
      "Ran without": createLinksByIds(unit.left_out),
      "Needed by": createLinks(unit.children),
      "Contains": createLinks(unit.members),
    };
    const nonEmptyRows = Object.entries(rows).filter(([, value]) => value);
    return createHtml("dl", {}, nonEmptyRows.map(([term, value]) => [createHtml("dt", {}, term), createHtml("dd", {}, value)]));
  }

  function renderTask(unit) {
    const renderAttempt = ({ from, to, label, error }, index) => [
      createEntry(getStatusClass(label), `${index + 1}. ${label}`, `${formatDuration(to - from)}, from ${formatDuration(from)}`),
      error !== unit.error && error && createErrorText(error),
    ];
    const renderLog = ({ attempt, stream, text, omitted }) => createHtml("details", attempt === unit.spans.length ? { open: "" } : {},
      createHtml("summary", {}, `Attempt ${attempt}, ${stream}`,
        omitted && createNote(` (the first ${omitted.toLocaleString("en")} bytes are left out)`)),
      createHtml("pre", { class: "log" }, text));
    return [
      createHtml("p", { style: "margin:0 0 8px" }, createHtml("a", { href: "#overview" }, "← Overview")),
      createHtml("div", { class: "heading" }, createHtml("h2", {}, unit.name), createBadge(unit.label)),
      renderProperties(unit),
      unit.error && createSection("Error", createErrorText(unit.error)),
      unit.spans.length && createSection("Attempts", ...unit.spans.flatMap(renderAttempt)),
      unit.output && createSection("Output", createHtml("pre", {}, unit.output)),
      unit.logs.length && createSection("Logs", ...unit.logs.map(renderLog)),
    ];
  }

  return {
    select(unit) {
      replaceContent("details", unit ? renderTask(unit) : renderOverview());
      for (const log of document.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
    },
  };
})();

