// Painting of the dots, and of the edges that have no route in the SVG.

// The time to stroke a path grows faster than its number of segments.
const EDGES_PER_PATH = 200;
const EDGE_COVERAGE = 0.1;
const PIXELS_PER_ARROWHEAD = 500;
const MIN_ARROW_LENGTH_PIXELS = 8;
// None is 0, so that opposite edges do not coincide.
const BENDS = [0.06, 0.14, -0.1, 0.22, -0.18, 0.32, -0.28, 0.45, -0.4];

function getThemeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function formatColor(colors, state) {
  return `rgb(${colors[3 * state]} ${colors[3 * state + 1]} ${colors[3 * state + 2]})`;
}

function isDarkColor(colors, state) {
  const [red, green, blue] = colors.subarray(3 * state);
  return 0.299 * red + 0.587 * green + 0.114 * blue < 125;
}

function paintCanvas(canvas, diagram) {
  const { viewport, selection } = diagram;
  canvas.width = viewport.width * devicePixelRatio;
  canvas.height = viewport.height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const { edges, totalLength } = findVisibleEdges(diagram);
  const opacity = (EDGE_COVERAGE * viewport.width * viewport.height) / totalLength;
  context.globalAlpha = Math.max(Math.min(opacity, 0.65) * (selection ? 0.3 : 1), 0.03);
  paintEdges(context, diagram, edges, "edge", diagram.hasNames ? 1 : 1 / devicePixelRatio);
  context.globalAlpha = selection && !diagram.coloring.preventsDimming ? 0.3 : 1;
  if (!diagram.hasNames) paintDots(context, diagram, diagram.data.labelOrder.toReversed());
  if (!selection) return;
  context.globalAlpha = selection.states.size > 50 ? 0.55 : 1;
  paintEdges(context, diagram, selection.incoming, "incoming", 1.3);
  paintEdges(context, diagram, selection.outgoing, "outgoing", 1.3);
  context.globalAlpha = 1;
  if (diagram.hasNames) return;
  paintDots(context, diagram, [...selection.states].reverse());
  const { state } = selection;
  context.beginPath();
  context.arc(
    diagram.x[state],
    diagram.y[state],
    diagram.getHalfSize(state)[0] + 2,
    0,
    2 * Math.PI,
  );
  Object.assign(context, { strokeStyle: "#000", lineWidth: 2 }).stroke();
}

function findVisibleEdges({ data, viewport: { width, height }, x, y, edgeCount }) {
  const edges = [];
  let totalLength = 0;
  for (let edge = 0; edge < edgeCount; edge++) {
    const [tail, head] = [data.edges.tails[edge], data.edges.heads[edge]];
    if (Math.max(x[tail], x[head]) < 0 || Math.min(x[tail], x[head]) > width) continue;
    if (Math.max(y[tail], y[head]) < 0 || Math.min(y[tail], y[head]) > height) continue;
    edges.push(edge);
    totalLength += Math.min(Math.hypot(x[tail] - x[head], y[tail] - y[head]), height);
  }
  return { edges, totalLength };
}

function paintEdges(context, diagram, edges, colorName, lineWidth) {
  const { data, x, y } = diagram;
  const maxArrowheadCount =
    (diagram.viewport.width * diagram.viewport.height) / PIXELS_PER_ARROWHEAD;
  const isSparse = edges.length <= maxArrowheadCount;
  const hasArrowheads = data.isDirected && isSparse;
  const isCurved = diagram.hasNames && colorName !== "edge";
  context.strokeStyle = context.fillStyle = getThemeColor(colorName);
  context.lineWidth = isSparse ? Math.max(lineWidth, 1) : lineWidth;
  for (let first = 0; first < edges.length; first += EDGES_PER_PATH) {
    const [lines, arrowheads] = [new Path2D(), new Path2D()];
    for (const edge of edges.slice(first, first + EDGES_PER_PATH)) {
      const [tail, head] = [data.edges.tails[edge], data.edges.heads[edge]];
      if (tail === head || diagram.routedEdges.has(edge)) continue;
      const control = isCurved ? findControlPoint(diagram, tail, head) : [x[tail], y[tail]];
      lines.moveTo(x[tail], y[tail]);
      if (isCurved) lines.quadraticCurveTo(...control, x[head], y[head]);
      else lines.lineTo(x[head], y[head]);
      if (hasArrowheads) addArrowhead(arrowheads, diagram, control, head);
    }
    context.stroke(lines);
    context.fill(arrowheads);
  }
}

/** Return the control point of the flattest curve that crosses the fewest other nodes. */
function findControlPoint(diagram, tail, head) {
  const { x, y } = diagram;
  const [deltaX, deltaY] = [x[head] - x[tail], y[head] - y[tail]];
  const others = getIndices(x.length).filter((state) => state !== tail && state !== head);
  let [bestBend, minCount] = [0, Infinity];
  for (const bend of BENDS) {
    const crossingCount = others.filter((state) => {
      // The node's position along and across the edge, in units of the edge's length.
      const [offsetX, offsetY] = [x[state] - x[tail], y[state] - y[tail]];
      const length = Math.hypot(deltaX, deltaY);
      const along = (offsetX * deltaX + offsetY * deltaY) / length ** 2;
      const across = (offsetX * deltaY - offsetY * deltaX) / length ** 2;
      const [halfWidth, halfHeight] = diagram.getHalfSize(state);
      const clearance = (Math.hypot(halfWidth * deltaY, halfHeight * deltaX) / length + 3) / length;
      const distance = Math.abs(across - 2 * bend * along * (1 - along));
      return along > 0 && along < 1 && distance < clearance;
    }).length;
    if (crossingCount < minCount) [bestBend, minCount] = [bend, crossingCount];
    if (minCount === 0) break;
  }
  return [x[tail] + deltaX / 2 + bestBend * deltaY, y[tail] + deltaY / 2 - bestBend * deltaX];
}

function addArrowhead(path, diagram, [fromX, fromY], head) {
  const { x, y } = diagram;
  const length = Math.hypot(x[head] - fromX, y[head] - fromY);
  const [unitX, unitY] = [(x[head] - fromX) / length, (y[head] - fromY) / length];
  const [halfWidth, halfHeight] = diagram.getHalfSize(head);
  const boxRadius = Math.min(halfWidth / Math.abs(unitX), halfHeight / Math.abs(unitY));
  const radius = halfWidth === halfHeight ? halfWidth : boxRadius;
  if (!(length - radius > MIN_ARROW_LENGTH_PIXELS)) return;
  const [tipX, tipY] = [x[head] - radius * unitX, y[head] - radius * unitY];
  path.moveTo(tipX, tipY);
  path.lineTo(tipX - 7 * unitX - 2.6 * unitY, tipY - 7 * unitY + 2.6 * unitX);
  path.lineTo(tipX - 7 * unitX + 2.6 * unitY, tipY - 7 * unitY - 2.6 * unitX);
}

function paintDots(context, diagram, states) {
  Object.assign(context, { strokeStyle: "#26323c99", lineWidth: 0.6 });
  for (const state of states) {
    if (!diagram.isVisible(state)) continue;
    const [radius] = diagram.getHalfSize(state);
    context.beginPath();
    context.arc(diagram.x[state], diagram.y[state], radius, 0, 2 * Math.PI);
    context.fillStyle = formatColor(diagram.coloring.colors, state);
    context.fill();
    if (radius > 2) context.stroke();
  }
}
