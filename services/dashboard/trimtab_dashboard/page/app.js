// Everything from the cluster goes in as text nodes or attributes, never as markup.

const POLL_MS = 2000;
const BANDS = [0.2, 0.4, 0.6, 0.8, 0.9]; // the shares at which a tile changes colour
const MOST_NAMED_TILES = 48; // with more nodes than this, tiles are small and have no names
const MOST_DENSE_TILES = 1000; // and with more than this, smaller still
const MOST_ROWS = 300;
const LINE_COLOURS = 5; // series0 to series4 in style.css
const CHART_STEPS = 20; // the chart's top is a whole number of twentieths
const LATE_AFTER_INTERVALS = 3, DEFAULT_INTERVAL_S = 60, SHORTEST_INTERVAL_S = 5;
const SVG_TAGS = ["svg", "line", "text", "polyline"];

let state = null;
let selectedNode = null; // the node that was last clicked

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const timeOfDay = (seconds) => new Date(1000 * seconds).toLocaleTimeString();
const poolName = (pool) => pool.name || "(no label)";
const fullest = (node) => Math.max(...(node.shares ?? [0]));
const amounts = (hard) => Object.entries(hard ?? {}).map((pair) => pair.join(" ")).join(", ");
const matchesFilter = (...names) =>
  names.some((name) => name?.toLowerCase().includes($("filter").value.trim().toLowerCase()));

function tag(name, attributes, ...children) {
  const element = SVG_TAGS.includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

// Leaves alone what has not changed, so that a selection or a tooltip survives.
function show(id, ...children) {
  const fresh = tag("div", {}, ...children);
  if (!$(id).firstChild?.isEqualNode(fresh)) $(id).replaceChildren(fresh);
}

function table(id, titles, rows, empty, total = rows.length) {
  if (!rows.length) return show(id, tag("p", { class: "quiet" }, empty));
  const shown = rows.slice(0, MOST_ROWS);
  const line = (cell, cells) => tag("tr", {}, ...cells.map((each) => tag(cell, {}, each)));
  const rest = total > shown.length ? `And ${total - shown.length} more.` : null;
  show(id, tag("table", {}, line("th", titles), ...shown.map((row) => line("td", row))), rest);
}

function sharesAsText(node) {
  const parts = (node.shares ?? []).map((share, n) => share !== null && `${state.criteria[n]} ${percent(share)}`);
  return parts.filter(Boolean).join(", ");
}

function tile(node, named) {
  const heat = `heat${BANDS.filter((band) => fullest(node) > band).length}`;
  const classes = node.state === "excluded" ? "excluded" : `${heat} ${node.state}`;
  const label = named ? [tag("b", {}, node.shares ? percent(fullest(node)) : "?"), node.name] : [];
  const title = `${node.name}: ${sharesAsText(node) || node.reason}`;
  return tag("div", { class: classes, title, "data-node": node.name }, ...label);
}

function drawNodes() {
  const pools = state.pools.map((pool) => [pool, pool.nodes.filter((node) => matchesFilter(node.name))]);
  const total = pools.reduce((sum, [, nodes]) => sum + nodes.length, 0);
  const named = total <= MOST_NAMED_TILES;
  const density = named ? "" : total <= MOST_DENSE_TILES ? "dense" : "dense densest";
  // Too many to name read best as a gradient. A few keep their places.
  const inOrder = (nodes) => (named ? nodes : nodes.toSorted((a, b) => fullest(b) - fullest(a)));
  show("pools", ...pools.flatMap(([pool, nodes]) => [
    pools.length > 1 ? tag("h3", {}, `${poolName(pool)}: ${plural(nodes.length, "node")}`) : null,
    tag("div", { class: `tiles ${density}` }, ...inOrder(nodes).map((node) => tile(node, named))),
  ]));
  const node = state.pools.flatMap((pool) => pool.nodes).find((each) => each.name === selectedNode);
  $("detail").textContent = node
    ? `${node.name} is ${node.state}: ${node.reason}. ${sharesAsText(node)}`
    : "Click a node for its figures.";
}

function drawChart() {
  const [left, width, height] = [40, 600, 150];
  const points = state.pools.flatMap((pool) => pool.imbalances);
  if (!points.length) return show("chart");
  // Not Math.max(...): many pools have more points than a call can take arguments.
  const first = points.reduce((least, [time]) => Math.min(least, time), Infinity);
  const last = points.reduce((most, [time]) => Math.max(most, time), 0);
  const highest = points.reduce((most, [, value]) => Math.max(most, value), 0);
  const top = Math.max(1, Math.ceil(CHART_STEPS * highest)) / CHART_STEPS;
  const x = (time) => left + ((width - left) * (time - first)) / (last - first || 1);
  const y = (value) => height - ((height - 8) * value) / top;
  const grid = [0, top / 2, top].flatMap((value) => [
    tag("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    tag("text", { x: left - 4, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(3)),
  ]);
  const lines = state.pools.map((pool, n) => tag("polyline", {
    class: `series${n % LINE_COLOURS}`,
    points: pool.imbalances.map(([time, value]) => `${x(time).toFixed(1)},${y(value).toFixed(1)}`).join(" "),
  }));
  const legend = state.pools.map((pool, n) => tag("span", {},
    tag("i", { class: `series${n % LINE_COLOURS}` }),
    `${state.pools.length > 1 ? poolName(pool) : "Now"}: ${pool.imbalances.at(-1)[1].toFixed(3)}`));
  show("chart", tag("div", { class: "legend" }, ...legend), tag("svg",
    { viewBox: `0 0 ${width} ${height + 18}`, role: "img", "aria-label": "Imbalance over time" },
    ...grid, ...lines,
    tag("text", { x: left, y: height + 14 }, timeOfDay(first)),
    tag("text", { x: width, y: height + 14, "text-anchor": "end" }, timeOfDay(last))));
}

function whyStillHot(node, pool) {
  // A renewal says nothing of its node's load: its pod may stay there, or have stopped long ago.
  const movesOff = state.moves.filter((move) => move.from === node.name && move.strategy !== "renew");
  const leaving = movesOff.filter((move) => move.stage === "ordered");
  if (leaving.length) return `${plural(leaving.length, "pod")} on the way out.`;
  if (pool.stopped || node.stuck) return pool.stopped ?? node.stuck;
  const last = movesOff[0]?.stage;
  if (last === "proposed") return "This is a dry run: moves are only proposed.";
  if (last === "moved") return "Pods have left, and its metrics are catching up.";
  return "Hotter nodes come first. `trimtab plan` explains every one.";
}

function drawHotNodes() {
  const hot = state.pools
    .flatMap((pool) => pool.nodes.filter((n) => n.state === "hot" && matchesFilter(n.name)).map((n) => [n, pool]))
    .sort(([a], [b]) => fullest(b) - fullest(a));
  table("hot", ["Node", "Usage", "Hot because", "Still hot because"],
    hot.map(([node, pool]) => [node.name, sharesAsText(node), node.reason, whyStillHot(node, pool)]), "No node is hot.");
}

function drawMoves() {
  const stage = (name) => tag("span", { class: `stage ${name}` }, name === "ordered" ? "in flight" : name);
  const moves = state.moves
    .filter((move) => matchesFilter(move.pod, move.from, move.to))
    .sort((a, b) => (b.stage === "ordered") - (a.stage === "ordered"));
  table("moves", ["When", "State", "Pod", "Route", "Strategy", "Reason", "Real gain"], moves.map((move) => [
    timeOfDay(move.at), stage(move.stage), move.pod, move.route, move.strategy,
    move.stage === "moved" ? (move.why ?? move.outcome) : (move.outcome ?? move.why),
    move.gain,
  ]), "No moves yet.");
}

function drawQuotas() {
  table("quotas", ["DynamicQuota", "Quota", "Ratio", "Target"], state.quotas.map((quota) => [
    quota.policy, quota.name ?? "all", quota.ratio?.toFixed(2),
    quota.name ? amounts(quota.target) : `${quota.state}: ${quota.reason}`,
  ]), "No DynamicQuota has reported.", state.totals.quotas);
}

function drawJobs() {
  table("jobs", ["Next", "Job", "Target", "Size", "State"], state.jobs.map((job) => [
    job.next_firing && new Date(job.next_firing).toLocaleString(), `${job.policy}: ${job.name}`, job.target,
    job.target_size ?? `${job.min_replicas ?? ""}–${job.max_replicas ?? ""}`,
    tag("span", { class: `stage ${job.state}` }, job.state === "Failed" ? `Failed: ${job.reason}` : job.state),
  ]), "No CronHPA has reported.", state.totals.jobs);
}

function warnings() {
  const late = state.pools.filter((pool) => {
    const [before, last] = pool.imbalances.slice(-2).map(([time]) => time);
    const interval = Math.max(last - before || DEFAULT_INTERVAL_S, SHORTEST_INTERVAL_S);
    return state.now - pool.at > LATE_AFTER_INTERVALS * interval;
  });
  return [
    ...new Set(state.pools.map((pool) => pool.stopped).filter(Boolean)),
    ...late.map((pool) => `No scores since ${timeOfDay(pool.at)}${pool.name && ` for ${pool.name}`}.`),
  ];
}

function draw() {
  if (!state) return;
  const nodes = state.pools.flatMap((pool) => pool.nodes);
  const inFlight = state.moves.filter((move) => move.stage === "ordered").length;
  const hot = nodes.filter((node) => node.state === "hot").length;
  if (nodes.length) {
    $("summary").textContent = `${plural(nodes.length, "node")}, ${hot} hot; ${plural(inFlight, "move")} in flight`;
  }
  show("banners", ...warnings().map((text) => tag("p", {}, text)));
  drawNodes();
  drawChart();
  drawHotNodes();
  drawMoves();
  drawQuotas();
  drawJobs();
}

async function poll() {
  try {
    state = await (await fetch("state", { signal: AbortSignal.timeout(10 * POLL_MS) })).json();
    for (const pool of state.pools) {
      pool.nodes = pool.nodes.map(([name, state, shares, reason, stuck]) => ({ name, state, shares, reason, stuck }));
    }
  } catch {
    show("banners", tag("p", {}, "Trimtab does not answer. This is what it last said."));
    return;
  } finally {
    setTimeout(poll, POLL_MS);
  }
  draw();
}

const legendEntry = (className, text) => tag("span", {}, tag("i", { class: className }), text);
$("legend").append("Fullest resource:", ...BANDS.map((band, n) => legendEntry(`heat${n}`, `to ${percent(band)}`)),
  legendEntry("heat5", "above"), legendEntry("excluded", "excluded"));
$("filter").addEventListener("input", draw);
$("pools").addEventListener("click", (event) => {
  selectedNode = event.target.closest("[data-node]")?.dataset.node ?? selectedNode;
  draw();
});
poll();
