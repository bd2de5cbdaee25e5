// The resources that running attempts held, over time.

const formatResourceName = key =>
  ({ tasks: "Running tasks", cpu_cores: "Cores", memory_mb: "Memory (MB)" })[key] ?? key.replace("pool:", "Pool ");

(() => {
  const COLUMNS = 600;
  const changes = new Map([["tasks", []]]);
  // A nested flow and a `for_each` task hold nothing themselves, and the times of single polls are not recorded.
  for (const unit of units.filter(unit => !unit.members.length)) {
    for (const [key, amount] of Object.entries({ tasks: 1, ...unit.task.resources })) {
      if (!changes.has(key)) changes.set(key, []);
      unit.spans.filter(span => !span.polls).forEach(span => changes.get(key).push([span.from, amount], [span.to, -amount]));
    }
  }
  replaceContent("resources", [...changes].map(([key, steps]) => {
    let level = 0;
    const levels = steps.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map(([time, change]) => [time, level += change]);
    const peak = findMax(levels.map(([, level]) => level));
    // Each column shows the highest level within it, so two consecutive tasks leave no gap.
    const columns = new Array(COLUMNS).fill(0);
    const getColumnIndex = time => Math.max(Math.min(Math.floor(axis.toPercent(time) / 100 * COLUMNS), COLUMNS - 1), 0);
    levels.slice(1).forEach(([until], index) => {
      const [from, usage] = levels[index];
      for (let x = getColumnIndex(from); x <= getColumnIndex(until); x++) columns[x] = Math.max(columns[x], usage);
    });
    const outline = `M0 0${columns.map(usage => `V${-usage / (peak || 1)}h1`).join("")}V0`;
    return createHtml("div", { class: "lane" },
      createHtml("div", { class: "name" }, formatResourceName(key)),
      createSvg("svg", { viewBox: `0 -1.05 ${COLUMNS} 1.05`, preserveAspectRatio: "none" }, createSvg("path", { d: outline })),
      createHtml("div", { class: "amount" }, `peak ${peak}`));
  }));
})();

