// The Gantt chart and its axis. Only the visible rows exist as elements.

// Maps a time to a percentage of the width. A pause that is longer than the active time, as before a
// resume, is collapsed. A crashed attempt's recorded end is the resume, so its span is not counted.
const axis = (() => {
  const GAP_PERCENT = 4;
  const spans = units.flatMap(unit => unit.spans).map(span => [span.from, span.label === "crashed" ? span.from : span.to]);
  const pauses = [];
  let latestEnd = 0;
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
    if (from > latestEnd) pauses.push({ from: latestEnd, to: from });
    latestEnd = Math.max(latestEnd, to);
  }
  const getLength = ({ from, to }) => to - from;
  const activeTime = endTime - sum(pauses.map(getLength));
  const gaps = pauses.filter(pause => getLength(pause) > Math.max(2 * activeTime, 10)).slice(0, 10);
  const percentPerSecond = (100 - GAP_PERCENT * gaps.length) / Math.max(endTime - sum(gaps.map(getLength)), 0.001);
  const toPercent = time => {
    const inside = gaps.map(gap => Math.min(Math.max(time - gap.from, 0), getLength(gap)));
    return (time - sum(inside)) * percentPerSecond + sum(inside.map((part, n) => GAP_PERCENT * part / getLength(gaps[n])));
  };

  const decimal = [0.001, 0.01, 0.1, 1].flatMap(unit => [unit, 2 * unit, 5 * unit]);
  const steps = [...decimal, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
  const step = steps.find(step => step * percentPerSecond >= 10) ?? 86400 * Math.ceil(10 / percentPerSecond / 86400);
  const ticks = [0, ...gaps.map(gap => gap.to)].flatMap((start, n) => {
    const count = Math.floor(((gaps[n]?.from ?? endTime) - start) / step) + 1;
    return Array.from({ length: count }, (_, index) => ({
      left: toPercent(start + index * step),
      label: n === 0 ? formatDuration(index * step) : index === 0 ? formatDuration(start) : `+${formatDuration(index * step)}`,
    }));
  });
  const formatBoxStyle = (from, to) => `left:${toPercent(from)}%;width:${toPercent(to) - toPercent(from)}%`;
  const labelledTicks = ticks.filter((tick, n) => !(ticks[n + 1]?.left - tick.left < 7));
  replaceContent("axis", createHtml("div"), createHtml("div", { class: "track" },
    labelledTicks.map(tick => createHtml("span", { style: `left:${tick.left}%` }, tick.label))));
  const grid = createHtml("div", { class: "lane grid" }, createHtml("div"), createHtml("div", { class: "track" },
    ticks.map(tick => createHtml("i", { style: `left:${tick.left}%` })),
    gaps.map(gap => createHtml("i", { class: "gap", style: formatBoxStyle(gap.from, gap.to) }))));
  return { toPercent, formatBoxStyle, grid };
})();

const timeline = (() => {
  const ROW_HEIGHT = 22;
  const VISIBLE_ROWS = 20;
  const OVERSCAN_ROWS = 10;
  const viewport = getElement("timeline");
  const getStartTime = unit => unit.task.spans[0]?.from ?? Number.MAX_VALUE;
  const ordered = units.toSorted((a, b) => getStartTime(a) - getStartTime(b) || a.index - b.index);
  let matchingUnits = ordered;
  let selected;

  function renderMarks(unit) {
    if (!unit.spans.length || unit.label === "cached") return createHtml("em", {}, unit.label);
    const createMark = (kind, from, to, title) => createHtml("i", { class: kind, style: axis.formatBoxStyle(from, to), title });
    // The record has one total wait time for all attempts. It is drawn before the first, clipped to fit.
    const first = unit.spans[0].from;
    const ends = unit.parents.flatMap(parent => parent.spans).map(span => span.to);
    const ready = Math.max(first - unit.queueTime, findMax(ends.filter(time => time <= first)));
    return [
      unit.queueTime > 0 && createMark("wait", ready, first, `waited ${formatDuration(unit.queueTime)}`),
      unit.spans.slice(1).map((span, n) => createMark("delay", unit.spans[n].to, span.from, "until the next attempt")),
      unit.spans.map(({ from, to, label }, n) => createMark(`bar ${getStatusClass(label)}${unit.critical ? " critical" : ""}`,
        from, to, `attempt ${n + 1}: ${label}, ${formatDuration(to - from)}`)),
    ];
  }

  function renderRow(unit, position) {
    const kinds = [unit.critical && "critical", unit === selected && "selected", unit.item !== null && "item"];
    const element = createHtml("div",
      { class: `lane row ${kinds.filter(Boolean).join(" ")}`, style: `top:${position * ROW_HEIGHT}px` },
      createHtml("div", { class: "name", title: unit.name }, createDot(unit.statusClass), unit.name),
      createHtml("div", { class: "track" }, renderMarks(unit)),
      createHtml("div", { class: "amount" }, unit.spans.length && formatDuration(unit.runTime)));
    element.addEventListener("click", () => selectUnit(unit));
    return element;
  }

  function renderRows() {
    getElement("rows").style.height = `${Math.max(matchingUnits.length, 1) * ROW_HEIGHT}px`;
    const first = Math.max(Math.floor(viewport.scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS, 0);
    const rows = matchingUnits.slice(first, first + VISIBLE_ROWS + 2 * OVERSCAN_ROWS).map((unit, n) => renderRow(unit, first + n));
    replaceContent("rows", axis.grid, matchingUnits.length ? rows : createHtml("div", { class: "name faint" }, "No tasks to show."));
  }
  viewport.addEventListener("scroll", renderRows);

  // When the rows do not fit, a minimap shows every attempt, packed into tracks. A click scrolls to that time.
  function renderMinimap() {
    const MAX_TRACKS = 16;
    const MIN_WIDTH = 0.25;
    const attempts = units.filter(unit => !unit.members.length).flatMap(unit => unit.spans.map(span => ({ ...span, unit })));
    const trackEnds = [];
    const shapes = { completed: "", running: "", stopped: "", critical: "", failed: "" };
    for (const { from, to, label, unit } of attempts.sort((a, b) => a.from - b.from)) {
      let track = trackEnds.findIndex(time => time <= from);
      if (track < 0) track = trackEnds.length < MAX_TRACKS ? trackEnds.length : trackEnds.indexOf(Math.min(...trackEnds));
      trackEnds[track] = Math.max(trackEnds[track] ?? 0, to);
      const width = Math.max(axis.toPercent(to) - axis.toPercent(from), MIN_WIDTH);
      const kind = unit.critical && label === "completed" ? "critical" : getStatusClass(label);
      shapes[kind] += `M${axis.toPercent(from)} ${track}h${width}v.85h${-width}z`;
    }
    const minimap = createSvg("svg", { viewBox: `0 0 100 ${trackEnds.length || 1}`, preserveAspectRatio: "none" },
      Object.entries(shapes).map(([kind, d]) => createSvg("path", { class: kind, d })));
    minimap.onclick = event => {
      const bounds = minimap.getBoundingClientRect();
      const left = 100 * (event.clientX - bounds.left) / bounds.width;
      const earlier = matchingUnits.filter(unit => unit.spans.length && axis.toPercent(getStartTime(unit)) < left);
      viewport.scrollTop = earlier.length * ROW_HEIGHT;
    };
    replaceContent("whole", createHtml("div", { class: "lane" },
      createHtml("div", { class: "name faint" }, "Whole run; click to go there"), minimap));
  }
  if (units.length > VISIBLE_ROWS) renderMinimap();

  return {
    select(unit) {
      selected = unit;
      const top = matchingUnits.indexOf(unit) * ROW_HEIGHT;
      if (top >= 0 && (top < viewport.scrollTop || top + ROW_HEIGHT > viewport.scrollTop + viewport.clientHeight)) {
        viewport.scrollTop = top - viewport.clientHeight / 2;
      }
      renderRows();
    },
    filter(matches) {
      matchingUnits = ordered.filter(matches);
      viewport.scrollTop = 0;
      renderRows();
    },
  };
})();

