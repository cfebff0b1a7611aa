// Names of constant size over the diagram: for dots, and for nodes too small to read.

const LABEL_FONT = "10px system-ui, sans-serif";
const LINE_HEIGHT_PIXELS = 12;
const LABEL_PADDING_PIXELS = 6;
const MARKER_SIZE_PIXELS = 15;
const MAX_LABEL_LENGTH = 32;
// With more states in view, only the most visited are labeled, so that the dots remain visible.
const MAX_FULLY_LABELED_STATES = 150;
const PIXELS_PER_SPARSE_LABEL = 40_000;

const measuringContext = document.createElement("canvas").getContext("2d");
measuringContext.font = LABEL_FONT;

function createLabels(diagram, showsNames) {
  const { x, y, viewport, selection, data } = diagram;
  const [labels, boxes] = [[], []];
  const addLabel = (text, className, box) => {
    const style = `left: ${box.left}px; top: ${box.top}px; width: ${box.width}px`;
    labels.push(createElement("span", { className, style }, text));
    boxes.push(box);
    return labels.at(-1);
  };
  for (const [text, state] of Object.entries(diagram.markers)) {
    const [halfWidth, halfHeight] = diagram.getHalfSize(state);
    const size = MARKER_SIZE_PIXELS;
    const left = x[state] + (text === "A" ? -1 : 1) * (0.85 * halfWidth + 3) - size / 2;
    const top =
      y[state] - Math.max(0.85 * halfHeight + 3 + size / 2, size + LINE_HEIGHT_PIXELS / 2);
    addLabel(text, "marker", { left, top, width: size, height: size });
  }
  if (!showsNames) return labels;
  let states = [...data.labelOrder].filter((state) => diagram.isVisible(state));
  if (selection) {
    const neighbors = states.filter((state) => selection.states.has(state));
    states = [...new Set([selection.state, ...neighbors, ...(diagram.hasNames ? states : [])])];
  }
  const sparseCount = 4 + (viewport.width * viewport.height) / PIXELS_PER_SPARSE_LABEL;
  const maxCount = states.length > MAX_FULLY_LABELED_STATES ? sparseCount : Infinity;
  for (const state of states.slice(0, MAX_FULLY_LABELED_STATES)) {
    if (labels.length >= maxCount) break;
    if (!diagram.isVisible(state)) continue;
    const box = getCandidateBoxes(diagram, state).find(
      (candidate) => !boxes.some((other) => boxesOverlap(candidate, other)),
    );
    if (!box) continue;
    const label = addLabel(box.lines.join("\n"), diagram.hasNames ? "node-name" : "dot-name", box);
    label.classList.toggle("is-selected", state === selection?.state);
    if (diagram.hasNames) {
      label.style.background = formatColor(diagram.coloring.colors, state);
      label.classList.toggle("has-dark-fill", isDarkColor(diagram.coloring.colors, state));
      label.classList.toggle("is-adjacent", selection?.states.has(state) ?? false);
    }
  }
  return labels;
}

/** Return the positions for a name in order of preference: on its node, or around its dot. */
function getCandidateBoxes(diagram, state) {
  const { viewport, x, y } = diagram;
  const [halfWidth, halfHeight] = diagram.getHalfSize(state);
  const wrappedLines = diagram.getNameLines(state);
  return [wrappedLines, [wrappedLines.join(" ")]].flatMap((lines) => {
    const textWidths = lines.map((line) => measuringContext.measureText(line).width);
    const width = Math.max(...textWidths) + LABEL_PADDING_PIXELS;
    const height = lines.length * LINE_HEIGHT_PIXELS;
    const [shiftX, shiftY] = [halfWidth + width / 2, halfHeight + height / 2];
    const shifts = diagram.hasNames
      ? [
          [0, 0],
          [0, -halfHeight],
          [0, halfHeight],
          [halfWidth, 0],
          [-halfWidth, 0],
        ]
      : [
          [0, -shiftY],
          [shiftX, 0],
          [-shiftX, 0],
          [0, shiftY],
        ];
    return shifts.map(([deltaX, deltaY]) => ({
      left: clamp(x[state] + deltaX - width / 2, 0, viewport.width - width),
      top: clamp(y[state] + deltaY - height / 2, 0, viewport.height - height),
      width,
      height,
      lines,
    }));
  });
}

function boxesOverlap(first, second) {
  return (
    first.left < second.left + second.width &&
    second.left < first.left + first.width &&
    first.top < second.top + second.height &&
    second.top < first.top + first.height
  );
}

function truncateName(name) {
  const characters = [...name];
  if (characters.length <= MAX_LABEL_LENGTH) return name;
  return `${characters.slice(0, MAX_LABEL_LENGTH - 11).join("")}…${characters.slice(-10).join("")}`;
}
