// The header, and the filters and the selection that the views share.

(() => {
  const outcome = run.missed_deadline ? "missed its deadline" : run.label;
  document.title = `${run.flow} ${outcome} · ${run.run_id}`;
  replaceContent("title", createHtml("h1", {}, run.flow), createBadge(outcome));
  const startTime = `${run.started_at.slice(0, 19).replace("T", " ")} UTC`;
  const metadata =
    { Run: run.run_id, Began: startTime, [run.ended_at ? "Took" : "So far"]: formatDuration(run.duration_s), Tasks: tasks.length };
  replaceContent("facts", Object.entries(metadata).map(([name, value]) =>
    createHtml("span", {}, `${name} `, createHtml("b", {}, `${value}`))));

  const STATUS_CLASSES = ["completed", "running", "failed", "stopped", "idle"];
  const groups = [...Map.groupBy(tasks, task => task.label)];
  groups.sort((a, b) => STATUS_CLASSES.indexOf(getStatusClass(a[0])) - STATUS_CLASSES.indexOf(getStatusClass(b[0])));
  replaceContent("share", groups.map(([label, group]) =>
    createHtml("i", { class: getStatusClass(label), style: `flex:${group.length}` })));

  const labels = new Set();
  function applyFilters() {
    const text = getElement("search").value.toLowerCase();
    const onlyCritical = getElement("only-critical").checked;
    const matches = unit =>
      unit.name.toLowerCase().includes(text) && (!labels.size || labels.has(unit.label)) && (!onlyCritical || unit.critical);
    [graph, timeline].forEach(view => view.filter(matches));
  }
  replaceContent("counts", groups.map(([label, group]) => {
    const button = createHtml("button", { "aria-pressed": false, title: "Show only these" },
      createDot(getStatusClass(label)), `${group.length} ${label}`);
    button.onclick = () => {
      if (!labels.delete(label)) labels.add(label);
      button.setAttribute("aria-pressed", labels.has(label));
      applyFilters();
    };
    return button;
  }));
  getElement("search").oninput = getElement("only-critical").onchange = applyFilters;

  function applySelection() {
    const unit = units[parseInt(location.hash.slice(1), 10)];
    [graph, timeline, details].forEach(view => view.select(unit));
  }
  addEventListener("hashchange", applySelection);
  applyFilters();
  applySelection();
})();
