// The graph, in layers from left to right. A large one is drawn as dots.

const graph = (() => {
  const MAX_BOX_COUNT = 150;
  // A large run draws only the first failed items of its `for_each` calls.
  const failedItems = units.filter(unit => unit.item !== null && unit.members.length && unit.statusClass === "failed");
  const shownItems = new Set(failedItems.slice(0, 10));
  const isShown = unit => !unit || ((unit.item === null || shownItems.has(unit)) && isShown(unit.owner));
  const shownTasks = tasks.length > MAX_BOX_COUNT ? tasks.filter(isShown) : tasks;
  const isDense = shownTasks.length > MAX_BOX_COUNT;
  const size = isDense ? { width: 9, height: 9, gapX: 17, gapY: 2 } : { width: 124, height: 38, gapX: 34, gapY: 10 };
  const MARGIN = 14;
  const MAX_COLUMN = isDense ? Math.max(36, Math.ceil(Math.sqrt(shownTasks.length))) : Infinity;

  // A nested flow's first tasks follow what it depends on, and its own node follows its last ones.
  function getSources(task) {
    const last = task.members.flatMap(member => (member.item === null ? member : member.members))
      .filter(member => nodes.has(member) && !member.children.length);
    if (last.length) return last;
    let inner = task;
    while (!inner.parents.length && inner.owner) inner = inner.owner;
    return inner.parents;
  }

  const nodes = new Map(shownTasks.map(task => [task, { task, layer: 0, incoming: [], outgoing: [] }]));
  const edges = shownTasks.flatMap(task => getSources(task).map(source => [nodes.get(source), nodes.get(task)]));

  function assignLayers() {
    const targets = Map.groupBy(edges, ([from]) => from);
    const inDegrees = new Map([...Map.groupBy(edges, ([, to]) => to)].map(([to, list]) => [to, list.length]));
    const order = [...nodes.values()].filter(node => !inDegrees.has(node));
    for (const node of order) {
      for (const [, to] of targets.get(node) ?? []) {
        if (inDegrees.set(to, inDegrees.get(to) - 1).get(to) === 0) order.push(to);
      }
    }
    const isFinally = ({ task }) => (task.owner ? isFinally({ task: task.owner }) : task.finally);
    const relaxEdges = node => targets.get(node)?.forEach(([, to]) => { to.layer = Math.max(to.layer, node.layer + 1); });
    const main = order.filter(node => !isFinally(node));
    main.forEach(relaxEdges);
    const firstFinallyLayer = findMax(main.map(node => node.layer + 1));
    order.filter(isFinally).forEach(node => { node.layer = Math.max(node.layer, firstFinallyLayer); relaxEdges(node); });
  }

  // An edge that spans several layers gets a dummy node in each, so that it crosses no task.
  function buildLayers() {
    const layers = [];
    const addNode = node => { (layers[node.layer] ??= []).push(node); return node; };
    nodes.forEach(addNode);
    for (const edge of edges) {
      const [from, to] = edge;
      for (let layer = from.layer + 1; !isDense && layer < to.layer; layer++) {
        edge.splice(-1, 0, from[layer] ??= addNode({ layer, incoming: [], outgoing: [] }));
      }
      edge.slice(1).forEach((node, index) => { node.incoming.push(edge[index]); edge[index].outgoing.push(node); });
    }
    return layers.filter(Boolean);
  }

  const getHeight = node => (node.task ? size.height : 4) + size.gapY;
  function stackColumn(column) {
    let y = -sum(column.map(getHeight)) / 2;
    for (const node of column) {
      node.y = y + getHeight(node) / 2;
      y += getHeight(node);
    }
  }

  // The barycenter heuristic: sorts each layer by the mean position of each node's neighbours.
  function reduceCrossings(layers) {
    layers.forEach(stackColumn);
    for (const side of ["incoming", "outgoing", "incoming", "outgoing", "incoming"]) {
      for (const layer of side === "incoming" ? layers : layers.toReversed()) {
        for (const node of layer) {
          node.barycenter = node[side].length ? sum(node[side].map(other => other.y)) / node[side].length : node.y;
        }
        stackColumn(layer.sort((a, b) => a.barycenter - b.barycenter));
      }
    }
  }

  function splitIntoColumns(layer) {
    const count = Math.ceil(layer.length / MAX_COLUMN) || 1;
    return Array.from({ length: count }, (_, n) => layer.filter((_, index) => index % count === n));
  }

  // A long, thin graph of dots wraps like lines of text.
  function assignPositions(layers) {
    const blocks = layers.map(splitIntoColumns);
    const getWidth = block => block.length * (size.width + size.gapY) - size.gapY + size.gapX;
    const rowHeight = findMax(blocks.flat().map(column => sum(column.map(getHeight)))) + MARGIN;
    const maxWidth = isDense && rowHeight < 200 ? Math.max(1000, Math.sqrt(sum(blocks.map(getWidth)) * rowHeight * 2.4)) : Infinity;
    let x = 0;
    let top = 0;
    let width = 0;
    for (const block of blocks) {
      if (x > maxWidth) {
        x = 0;
        top += rowHeight;
      }
      block.forEach((column, n) => {
        stackColumn(column);
        for (const node of column) {
          node.x = MARGIN + x + n * (size.width + size.gapY);
          node.y += top + rowHeight / 2;
        }
      });
      x += getWidth(block);
      width = Math.max(width, x - size.gapX);
    }
    return { width: width + 2 * MARGIN, height: top + rowHeight };
  }

  function formatEdgePath(edge) {
    const first = edge[0];
    const last = edge.at(-1);
    if (last.x <= first.x) return `M${first.x + size.width} ${first.y}h8M${last.x} ${last.y}h-8`;
    const steps = edge.slice(1).map((to, index) => {
      const middle = (edge[index].x + size.width + to.x) / 2;
      return `C${middle} ${edge[index].y} ${middle} ${to.y} ${to.x} ${to.y}${to.task ? "" : `h${size.width}`}`;
    });
    return `M${first.x + size.width} ${first.y}${steps.join("")}${isDense ? "" : "m-5 -3l5 3l-5 3"}`;
  }

  const textContext = createHtml("canvas").getContext("2d");
  textContext.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  function truncateName({ name, finally: isFinally }) {
    const characters = [...name].slice(0, 60);
    let text = name;
    while (textContext.measureText(text).width > size.width - (isFinally ? 46 : 16)) {
      characters.pop();
      text = `${characters.join("")}…`;
    }
    return text;
  }

  function renderNode(node) {
    const { task, x, y } = node;
    const caption = task.spans.length && task.label !== "cached" ? `${task.label} ${formatDuration(task.runTime)}` : task.label;
    node.element = createSvg("g", { class: `node ${task.statusClass}${task.critical ? " critical" : ""}` },
      createSvg("title", {}, `${task.name}: ${caption}`),
      createSvg("rect", { x, y: y - size.height / 2, width: size.width, height: size.height, rx: isDense ? 2 : 7 }),
      !isDense && [createSvg("text", { x: x + 9, y: y - 3 }, truncateName(task)), createSvg("text", { x: x + 9, y: y + 12 }, caption)],
      !isDense && task.finally && createSvg("text", { class: "role", x: x + size.width - 7, y: y - 8 }, "finally"));
    node.element.addEventListener("click", () => selectUnit(task));
    return node.element;
  }

  assignLayers();
  const layers = buildLayers();
  reduceCrossings(layers);
  const { width, height } = assignPositions(layers);
  const next = new Map(run.critical_path.map((id, index) => [id, run.critical_path[index + 1]]));
  const isCritical = edge => next.get(edge[0].task.task_id) === edge.at(-1).task.task_id;
  const createPath = (kind, list) => createSvg("path", { class: `edges ${kind}`, d: list.map(formatEdgePath).join("") });
  const selectedEdges = createPath("chosen", []);
  // Many short paths paint much faster than one self-intersecting path.
  const bundles = [...Map.groupBy(edges, edge => edge.at(-1)).values()].map(list => createPath("", list));
  const image = createSvg("svg", { viewBox: `0 0 ${width} ${height}`, class: isDense ? "dense" : "" },
    bundles, [...nodes.values()].map(renderNode), createPath("critical", edges.filter(isCritical)), selectedEdges);
  const viewport = getElement("graph");
  viewport.append(image);

  let scale = 1;
  function setZoom(to) {
    const centre = [viewport.scrollLeft + viewport.clientWidth / 2, viewport.scrollTop + viewport.clientHeight / 2];
    populateElement(image, { width: width * to, height: height * to }, []);
    viewport.scrollTo(centre[0] * to / scale - viewport.clientWidth / 2, centre[1] * to / scale - viewport.clientHeight / 2);
    scale = to;
  }
  const getFittingScale = () => Math.min(1.1, (viewport.clientWidth - 1) / width, 430 / height);
  setZoom(Math.max(getFittingScale(), isDense ? 0.45 : 0.7));
  viewport.scrollTo(0, (viewport.scrollHeight - viewport.clientHeight) / 2);
  getElement("zoom-in").onclick = () => setZoom(scale * 1.4);
  getElement("zoom-out").onclick = () => setZoom(scale / 1.4);
  getElement("zoom-fit").onclick = () => setZoom(getFittingScale());
  viewport.onmousemove = event => { if (event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY); };

  return {
    select(unit) {
      const node = nodes.get(unit?.task);
      image.querySelector(".selected")?.classList.remove("selected");
      selectedEdges.setAttribute("d", edges.filter(edge => edge[0] === node || edge.at(-1) === node).map(formatEdgePath).join(""));
      if (!node) return;
      node.element.classList.add("selected");
      const [box, view] = [node.element, viewport].map(element => element.getBoundingClientRect());
      if (box.left < view.left || box.right > view.right) viewport.scrollLeft += box.left - view.left - view.width / 2;
      if (box.top < view.top || box.bottom > view.bottom) viewport.scrollTop += box.top - view.top - view.height / 2;
    },
    filter(matches) {
      nodes.forEach(node => node.element.classList.toggle("hidden", !matches(node.task)));
    },
  };
})();

