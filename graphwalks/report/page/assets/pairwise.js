// The controls for the hitting time from A to B, and for the distribution over time.

const PLAYBACK_DURATION_MS = 8000;
const MAX_FRAME_DURATION_MS = 600;

class PairControls {
  #intervalId = 0;

  constructor(explorer) {
    const { names, hitting, distributions } = explorer.data;
    Object.assign(this, {
      explorer,
      data: explorer.data,
      start: hitting.start,
      target: hitting.target,
    });
    this.startSelects = document.querySelectorAll("#hitting-start, #distribution-start");
    this.targetSelect = getElement("hitting-target");
    const sortedStates = getIndices(names.length).sort((a, b) => compareCells(names[a], names[b]));
    for (const select of [...this.startSelects, this.targetSelect]) {
      select.append(...sortedStates.map((state) => new Option(names[state], state)));
    }
    getElement("hitting-start").onchange = ({ target }) => this.setPair(+target.value, this.target);
    this.targetSelect.onchange = ({ target }) => this.setPair(this.start, +target.value);
    getElement("swap").onclick = () => this.setPair(this.target, this.start);
    if (distributions) {
      this.slider = getElement("time");
      this.slider.max = distributions.times.length - 1;
      this.slider.oninput = () => this.#showFrame(this.slider.valueAsNumber);
      this.slider.onpointerdown = () => this.stopPlayback();
      getElement("play").onclick = () => this.#togglePlayback();
      getElement("distribution-start").onchange = ({ target }) =>
        this.setPair(+target.value, this.target, "distribution");
    }
    this.#updateTexts();
  }

  /** Set A and B. By default the colors then show the hitting times or probabilities of B. */
  setPair(start, target, coloringKey = "hitting") {
    const keepsDistribution =
      target === this.target && this.explorer.coloringKey === "distribution";
    Object.assign(this, { start, target });
    this.#updateTexts();
    this.explorer.setColoring(keepsDistribution ? "distribution" : coloringKey);
  }

  getHittingColoring() {
    const { names, hitting } = this.data;
    const [first, last] = [this.target * names.length, (this.target + 1) * names.length];
    const isCertain = hitting.isCertain[this.target];
    return {
      header: `${isCertain ? "Mean hitting time of" : "Probability of reaching"} ${names[this.target]}`,
      values: (isCertain ? hitting.times : hitting.probabilities).subarray(first, last),
      colors: hitting.colors.subarray(3 * first, 3 * last),
      legend: hitting.legends[this.target],
      markers: { A: this.start, B: this.target },
      preventsDimming: true,
    };
  }

  getDistributionColoring() {
    const {
      names,
      distributions: { codes, palette, legend, resolution },
    } = this.data;
    const first = (this.slider.valueAsNumber * names.length + this.start) * names.length;
    const values = codes.subarray(first, first + names.length);
    const colors = new Uint8Array(3 * names.length);
    values.forEach((code, state) =>
      colors.set(palette.subarray(3 * code, 3 * code + 3), 3 * state),
    );
    const formatValue = (code) =>
      code === 1 ? `< ${1 / resolution}` : code ? ((code - 1) / resolution).toFixed(4) : "0";
    const header = `Probability at ${this.#formatTime()}, from ${names[this.start]}`;
    const markers = { A: this.start };
    return { header, values, colors, legend, formatValue, markers, preventsDimming: true };
  }

  stopPlayback() {
    if (!this.#intervalId) return;
    clearInterval(this.#intervalId);
    this.#intervalId = 0;
    getElement("play").textContent = "Play";
  }

  #formatTime() {
    const time = this.data.distributions.times[this.slider.valueAsNumber];
    return `${this.data.isContinuous ? "time" : "step"} ${formatNumber(time)}`;
  }

  #showFrame(frame) {
    this.slider.value = frame;
    this.setPair(this.start, this.target, "distribution");
  }

  #togglePlayback() {
    if (this.#intervalId) return this.stopPlayback();
    const lastFrame = +this.slider.max;
    const showNextFrame = () => {
      this.#showFrame(this.slider.valueAsNumber + 1);
      if (this.slider.valueAsNumber === lastFrame) this.stopPlayback();
    };
    this.#showFrame(this.slider.valueAsNumber % lastFrame);
    const frameDuration = Math.min(PLAYBACK_DURATION_MS / lastFrame, MAX_FRAME_DURATION_MS);
    this.#intervalId = setInterval(showNextFrame, frameDuration);
    getElement("play").textContent = "Pause";
  }

  #updateTexts() {
    const { names, hitting, isContinuous } = this.data;
    for (const select of this.startSelects) select.value = this.start;
    this.targetSelect.value = this.target;
    if (this.slider) getElement("time-text").value = this.slider.ariaValueText = this.#formatTime();
    const index = this.target * names.length + this.start;
    const formatDuration = (time) =>
      isContinuous || time === Infinity ? formatNumber(time) : formatCount(time, "step");
    const results = [
      ["Probability of reaching B", formatNumber(hitting.probabilities[index])],
      ["Mean hitting time", formatDuration(hitting.times[index])],
    ];
    if (hitting.times[index] === Infinity && hitting.probabilities[index] > 0) {
      results.push(["Mean time if B is reached", formatDuration(hitting.conditionalTimes[index])]);
    }
    const createResult = ([term, text]) =>
      createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, text));
    getElement("hitting-result").replaceChildren(...results.map(createResult));
  }
}
