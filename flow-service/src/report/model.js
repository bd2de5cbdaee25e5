// The run's data for the views, and the helpers that they share. Times are seconds from its start.

const getElement = id => document.getElementById(id);
const run = JSON.parse(getElement("run").textContent);
const endTime = Math.max(run.until, 0.001);
const units = run.units;
const tasks = units.filter(unit => unit.item === null);
const taskById = new Map(tasks.map(task => [task.task_id, task]));
const itemByName = new Map(units.filter(unit => unit.item !== null).map(item => [`${item.task_id}[${item.item}]`, item]));
const criticalIds = new Set(run.critical_path);
const RESOURCE_WAITS = { slot: "a slot", cpu_cores: "cores", memory: "memory", worker: "a thread" };
const OTHER_WAITS = { dependencies: "dependencies", retry_delay: "a retry", approval: "approval" };
const WAITING_LABELS = ["polling", "awaiting approval"];

const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const findMax = numbers => numbers.reduce((max, number) => Math.max(max, number), 0);

function getStatusClass(label) {
  if (label === "completed" || label === "running") return label;
  if (WAITING_LABELS.includes(label)) return "running";
  if (label === "cached") return "completed";
  if (label === "pending" || label === "skipped") return "idle";
  return ["cancelling", "cancelled", "upstream failed", "interrupted"].includes(label) ? "stopped" : "failed";
}

units.forEach((unit, index) => {
  unit.index = index;
  unit.task = taskById.get(unit.task_id);
  unit.name = unit.item === null ? unit.task_id : `${unit.task_id}[${unit.item}]`;
  if (unit.item_name !== null) unit.name += ` (${unit.item_name})`;
  unit.statusClass = getStatusClass(unit.label);
  unit.critical = unit.item === null && criticalIds.has(unit.task_id);
  unit.runTime = sum(unit.spans.map(span => span.to - span.from));
  unit.queueTime = sum(unit.waits.filter(wait => !OTHER_WAITS[wait.on]).map(wait => wait.duration_s));
  unit.parents = unit.dependencies.map(id => taskById.get(id)).filter(Boolean);
  unit.children = [];
  // The items of a `for_each` task, or the tasks of a nested flow.
  unit.members = [];
});
for (const unit of units) {
  unit.parents.forEach(parent => parent.children.push(unit));
  unit.owner = unit.item === null ? taskById.get(unit.within) ?? itemByName.get(unit.within) : unit.task;
  unit.owner?.members.push(unit);
}

function formatDuration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.9995) return `${+(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)}ms`;
  if (seconds < 59.95) return `${+seconds.toFixed(seconds < 10 ? 2 : 1)}s`;
  const totalSeconds = Math.round(seconds);
  const parts = [
    [totalSeconds / 86400, "d"], [totalSeconds / 3600 % 24, "h"], [totalSeconds / 60 % 60, "m"], [totalSeconds % 60, "s"],
  ];
  const largestParts = parts.slice(parts.findIndex(([amount]) => amount >= 1)).slice(0, 2);
  return largestParts.filter(([amount]) => amount >= 1).map(([amount, unit]) => Math.floor(amount) + unit).join(" ");
}

// A string among the children becomes a text node, so nothing here can turn text into markup.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}
const createHtml = (tag, attributes = {}, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
function replaceContent(id, ...children) {
  getElement(id).replaceChildren();
  populateElement(getElement(id), {}, children);
}

const createDot = statusClass => createHtml("i", { class: `dot ${statusClass}` });
const createBadge = label => createHtml("span", { class: `pill ${getStatusClass(label)}` }, label);
// The URL fragment holds the selection, so a link can share it and Back restores the previous one.
const selectUnit = unit => { location.hash = unit.index; };
const createLink = unit => createHtml("a", { href: `#${unit.index}` }, unit.name);

