// Pan and zoom by mouse, touch and keyboard.

const ZOOM_STEP = 1.5;
const PAN_STEP_PIXELS = 60;
const MAX_TAP_DISTANCE_PIXELS = 6;
const SCROLL_TIMEOUT_MS = 300;
const BUTTON_ROW_PIXELS = 30;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** Maps a diagram point to the pixel (offsetX + scale * x, offsetY + scale * y). */
class Viewport {
  scale = 1;
  fitScale = 1;
  offsetX = 0;
  offsetY = 0;
  width = 0;
  height = 0;
  #pointers = new Map();
  #dragDistance = 0;
  #lastScrollTime = -Infinity;

  /** `options` holds getBounds, maxFitScale, maxScale, onChange, onTap and onHover. */
  constructor(element, options) {
    Object.assign(this, options, { element });
    element.tabIndex = 0;
    element.role = "application";
    element.ariaLabel = "Diagram. Arrow keys pan, plus and minus zoom, and 0 fits.";
    element.addEventListener("pointerdown", (event) => this.#handlePointerDown(event));
    element.addEventListener("pointermove", (event) => this.#handlePointerMove(event));
    element.addEventListener("pointerup", (event) => this.#handlePointerUp(event));
    element.addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId));
    element.addEventListener("pointerleave", (event) => {
      if (event.pointerType !== "touch") this.onHover(null);
    });
    element.addEventListener("dblclick", (event) => this.zoom(2, this.#getPosition(event)));
    element.addEventListener("keydown", (event) => this.#handleKey(event));
    element.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    // One finger scrolls the page until the diagram is zoomed; two fingers never do.
    const preventPinchScroll = (event) => event.touches.length > 1 && event.preventDefault();
    element.addEventListener("touchmove", preventPinchScroll, { passive: false });
    addEventListener("wheel", (event) => {
      if (!event.defaultPrevented) this.#lastScrollTime = event.timeStamp;
    });
    getElement("zoom-in").onclick = () => this.zoom(ZOOM_STEP);
    getElement("zoom-out").onclick = () => this.zoom(1 / ZOOM_STEP);
    getElement("zoom-fit").onclick = () => this.fit();
  }

  get isZoomed() {
    return this.scale > 1.001 * this.fitScale;
  }

  fit() {
    const [left, top, width, height] = this.getBounds();
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    const usableHeight = this.height - BUTTON_ROW_PIXELS;
    if (!this.width) return; // A hidden notebook cell is fitted when it becomes visible.
    this.fitScale = Math.min(this.width / width, usableHeight / height, this.maxFitScale);
    this.scale = this.fitScale;
    this.offsetX = this.width / 2 - this.scale * (left + width / 2);
    this.offsetY = BUTTON_ROW_PIXELS + usableHeight / 2 - this.scale * (top + height / 2);
    this.pan(0, 0);
  }

  centerOn(x, y, scale) {
    this.scale = clamp(scale, this.fitScale, this.maxScale);
    this.offsetX = this.width / 2 - this.scale * x;
    this.offsetY = this.height / 2 - this.scale * y;
    this.pan(0, 0);
  }

  /** Move the diagram, but never so far that it leaves the center of the viewport. */
  pan(deltaX, deltaY) {
    const [left, top, width, height] = this.getBounds().map((length) => length * this.scale);
    const [maxX, maxY] = [this.width / 2 - left, this.height / 2 - top];
    this.offsetX = clamp(this.offsetX + deltaX, maxX - width, maxX);
    this.offsetY = clamp(this.offsetY + deltaY, maxY - height, maxY);
    this.element.classList.toggle("is-zoomed", this.isZoomed);
    this.onChange();
  }

  zoom(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const ratio = clamp(this.scale * factor, this.fitScale, this.maxScale) / this.scale;
    this.scale *= ratio;
    if (factor < 1 && !this.isZoomed) this.fit();
    else this.pan((x - this.offsetX) * (1 - ratio), (y - this.offsetY) * (1 - ratio));
  }

  #getPosition(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #handlePointerDown(event) {
    if (event.button !== 0) return;
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#getPosition(event));
    this.#dragDistance = this.#pointers.size > 1 ? Infinity : 0;
  }

  #handlePointerMove(event) {
    const [x, y] = this.#getPosition(event);
    if (!this.#pointers.has(event.pointerId)) return this.onHover([x, y]);
    const [previousX, previousY] = this.#pointers.get(event.pointerId);
    const anchor = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, [x, y]);
    this.#dragDistance += Math.hypot(x - previousX, y - previousY);
    this.pan((x - previousX) / this.#pointers.size, (y - previousY) / this.#pointers.size);
    if (anchor) {
      const previousSpan = Math.hypot(previousX - anchor[0], previousY - anchor[1]);
      const span = Math.hypot(x - anchor[0], y - anchor[1]);
      this.zoom(span / previousSpan || 1, [(x + anchor[0]) / 2, (y + anchor[1]) / 2]);
    }
  }

  #handlePointerUp(event) {
    if (this.#pointers.delete(event.pointerId) && this.#dragDistance < MAX_TAP_DISTANCE_PIXELS) {
      this.onTap(this.#getPosition(event));
    }
  }

  /** Zoom, unless the page is being scrolled past the diagram or there is nothing to zoom out. */
  #handleWheel(event) {
    const isScrolling = event.timeStamp - this.#lastScrollTime < SCROLL_TIMEOUT_MS;
    if (!event.ctrlKey && (isScrolling || (event.deltaY >= 0 && !this.isZoomed))) return;
    event.preventDefault();
    // A pinch on a touchpad sets ctrlKey, and has small deltas.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    this.zoom(ZOOM_STEP ** clamp(-pixels / 150, -1, 1), this.#getPosition(event));
  }

  #handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in PAN_KEYS)
      this.pan(...PAN_KEYS[event.key].map((sign) => sign * PAN_STEP_PIXELS));
    else if (event.key === "+" || event.key === "=") this.zoom(ZOOM_STEP);
    else if (event.key === "-") this.zoom(1 / ZOOM_STEP);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
