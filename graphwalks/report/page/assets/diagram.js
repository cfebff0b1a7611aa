// The diagram: the SVG that Python drew, a canvas below it, and labels above it.

// Names are 10 units high, so these are tenths of their size in pixels.
const MIN_LEGIBLE_SCALE = 0.75;
const MAX_NAMED_FIT_SCALE = 1.6;
const MAX_NAMED_SCALE = 5;
const MAX_DOT_SCALE = 400;
const DOT_GROWTH_EXPONENT = 0.4;
// The minimum radius of a dot is this fraction of the mean spacing, within a range of pixels.
const MIN_RADIUS_FRACTION = 0.11;
const MIN_RADIUS_RANGE_PIXELS = [1.1, 3.5];
const HIT_TOLERANCE_PIXELS = 12;
// With more elements, a gesture moves the painted image, and repainting waits until it pauses.
const MAX_LIVE_ELEMENT_COUNT = 6000;
const REPAINT_DELAY_MS = 120;

class Diagram {
  coloring = null;
  edgeCount = 0;
  /** The selected state, its adjacent states and its outgoing and incoming edges; or null. */
  selection = null;
  /** The states marked with a letter. */
  markers = {};
  #paintedView = null;
  #frameId = 0;
  #timeoutId = 0;

  constructor(data, onSelect) {
    this.data = data;
    this.element = getElement("viewport");
    this.scenes = [...this.element.querySelectorAll(".scene")];
    this.drawing = data.drawings[0];
    this.canvas = this.element.querySelector("canvas");
    this.nodes = [...this.element.querySelectorAll(".node")];
    this.edgeElements = [...this.element.querySelectorAll("[data-edge]")];
    this.routedEdges = new Set(this.edgeElements.map((element) => +element.dataset.edge));
    this.hasNames = this.nodes.length > 0;
    // The position of each state in pixels.
    this.x = new Float32Array(data.names.length);
    this.y = new Float32Array(data.names.length);
    for (const scene of this.scenes) {
      scene.removeAttribute("viewBox");
      if (!this.hasNames) scene.firstElementChild.replaceChildren();
    }
    this.viewport = new Viewport(this.element, {
      getBounds: () => this.drawing.bounds,
      maxFitScale: this.hasNames ? MAX_NAMED_FIT_SCALE : Infinity,
      maxScale: this.hasNames ? MAX_NAMED_SCALE : MAX_DOT_SCALE,
      onChange: () => this.#handleViewChange(),
      onTap: (position) => {
        const state = this.#findStateAt(position);
        onSelect(state);
        this.#showTooltip(state);
      },
      onHover: (position) => this.#showTooltip(position && this.#findStateAt(position)),
    });
    new ResizeObserver(() => this.#handleResize()).observe(this.element);
  }

  setColoring(coloring) {
    this.coloring = coloring;
    this.element.classList.toggle("prevents-dimming", coloring.preventsDimming ?? false);
    this.#showTooltip(null);
    for (const node of this.nodes) {
      const state = +node.dataset.state;
      node.setAttribute("fill", formatColor(coloring.colors, state));
      node.classList.toggle("has-dark-fill", isDarkColor(coloring.colors, state));
    }
    this.requestPaint();
  }

  setEdgeCount(edgeCount) {
    this.edgeCount = edgeCount;
    for (const element of this.edgeElements) {
      element.classList.toggle("is-hidden", +element.dataset.edge >= edgeCount);
    }
    this.requestPaint();
  }

  setSelection(selection) {
    this.selection = selection;
    this.element.classList.toggle("has-selection", selection !== null);
    const [outgoing, incoming] = [new Set(selection?.outgoing), new Set(selection?.incoming)];
    for (const { classList, dataset } of this.edgeElements) {
      classList.toggle("is-outgoing", outgoing.has(+dataset.edge));
      classList.toggle("is-incoming", incoming.has(+dataset.edge) && !outgoing.has(+dataset.edge));
    }
    for (const { classList, dataset } of this.nodes) {
      classList.toggle("is-selected", +dataset.state === selection?.state);
      classList.toggle("is-adjacent", selection?.states.has(+dataset.state) ?? false);
    }
    this.requestPaint();
  }

  /** Bring the selected state into view, and zoom a dot to its neighborhood. */
  revealSelection() {
    const {
      viewport,
      drawing: { points },
      selection: { state, states },
    } = this;
    const [x, y] = points.subarray(2 * state);
    if (this.hasNames) {
      if (!this.isVisible(state)) viewport.centerOn(x, y, viewport.scale);
      return;
    }
    const distances = Float64Array.from(states, (other) =>
      Math.hypot(points[2 * other] - x, points[2 * other + 1] - y),
    ).sort();
    const radius = distances[Math.floor(0.9 * distances.length)];
    const scale = (0.35 * Math.min(viewport.width, viewport.height)) / radius;
    viewport.centerOn(x, y, Math.min(scale, (viewport.fitScale * Math.sqrt(this.x.length)) / 5));
  }

  isVisible(state) {
    const {
      x,
      y,
      viewport: { width, height },
    } = this;
    return x[state] >= 0 && x[state] <= width && y[state] >= 0 && y[state] <= height;
  }

  /** Return half the width and height in pixels. Dots grow more slowly than the zoom. */
  getHalfSize(state) {
    const { scale, fitScale } = this.viewport;
    const factor = this.hasNames ? scale : fitScale * (scale / fitScale) ** DOT_GROWTH_EXPONENT;
    const { halfSizes, bounds } = this.drawing;
    const spacing = scale * Math.sqrt((bounds[2] * bounds[3]) / this.x.length);
    const minSize = clamp(MIN_RADIUS_FRACTION * spacing, ...MIN_RADIUS_RANGE_PIXELS);
    return [0, 1].map((axis) => Math.max(factor * halfSizes[2 * state + axis], minSize));
  }

  getNameLines(state) {
    if (!this.hasNames) return [truncateName(this.data.names[state])];
    return [...this.nodes[state].querySelectorAll("tspan")].map((line) => line.textContent.trim());
  }

  requestPaint() {
    clearTimeout(this.#timeoutId);
    this.#frameId ||= requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    const { scale, offsetX, offsetY } = this.viewport;
    const isOverview = !this.hasNames || scale < MIN_LEGIBLE_SCALE;
    this.#frameId = 0;
    this.#paintedView = { scale, offsetX, offsetY };
    this.#transformPaintedLayers("");
    this.element.classList.toggle("is-overview", isOverview);
    paintCanvas(this.canvas, this);
    getElement("labels").replaceChildren(...createLabels(this, isOverview));
  }

  #transformPaintedLayers(transform) {
    this.canvas.style.transform = getElement("labels").style.transform = transform;
  }

  /** Fit the drawing that the style sheet shows at this width. */
  #handleResize() {
    const index = this.scenes.findIndex((scene) => getComputedStyle(scene).display !== "none");
    this.drawing = this.data.drawings[index];
    this.#paintedView = null;
    this.viewport.fit();
  }

  #handleViewChange() {
    const { scale, offsetX, offsetY } = this.viewport;
    for (let state = 0; state < this.x.length; state++) {
      this.x[state] = offsetX + scale * this.drawing.points[2 * state];
      this.y[state] = offsetY + scale * this.drawing.points[2 * state + 1];
    }
    const transform = `translate(${offsetX} ${offsetY}) scale(${scale})`;
    for (const scene of this.scenes) scene.firstElementChild.setAttribute("transform", transform);
    this.#showTooltip(null);
    const painted = this.#paintedView;
    if (!painted || this.x.length + this.edgeCount <= MAX_LIVE_ELEMENT_COUNT) {
      return this.requestPaint();
    }
    const ratio = scale / painted.scale;
    const [shiftX, shiftY] = [offsetX - ratio * painted.offsetX, offsetY - ratio * painted.offsetY];
    this.#transformPaintedLayers(`translate(${shiftX}px, ${shiftY}px) scale(${ratio})`);
    clearTimeout(this.#timeoutId);
    this.#timeoutId = setTimeout(() => this.requestPaint(), REPAINT_DELAY_MS);
  }

  /** Return the state whose outline is nearest to a position, or null if none is near. */
  #findStateAt([x, y]) {
    let [nearestState, minDistance] = [null, HIT_TOLERANCE_PIXELS];
    for (let state = 0; state < this.x.length; state++) {
      const [deltaX, deltaY] = [Math.abs(x - this.x[state]), Math.abs(y - this.y[state])];
      const [halfWidth, halfHeight] = this.getHalfSize(state);
      const distance =
        Math.hypot(Math.max(deltaX - halfWidth + halfHeight, 0), deltaY) - halfHeight;
      if (distance < minDistance) [nearestState, minDistance] = [state, distance];
    }
    return nearestState;
  }

  #showTooltip(state) {
    const [tooltip, { viewport, coloring }] = [getElement("tooltip"), this];
    tooltip.hidden = state === null;
    viewport.element.classList.toggle("is-over-node", state !== null);
    if (state === null) return;
    tooltip.replaceChildren(
      createElement("strong", {}, this.data.names[state]),
      `${coloring.header}: ${formatStateValue(coloring, state) || "no value"}`,
    );
    const gap = this.getHalfSize(state)[1] + 6;
    const [left, top] = [this.x[state] - tooltip.offsetWidth / 2, this.y[state] - gap];
    tooltip.style.left = `${clamp(left, 0, viewport.width - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${top > tooltip.offsetHeight ? top - tooltip.offsetHeight : top + 2 * gap}px`;
  }
}

function formatStateValue(quantity, state) {
  return (quantity.formatValue ?? formatCell)(quantity.values[state]);
}
