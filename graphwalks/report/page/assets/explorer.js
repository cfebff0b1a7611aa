// The state of the explorer: the coloring, the number of edges and the selection.

class Explorer {
  coloringKey = null;
  coloring = null;

  constructor(data) {
    this.data = data;
    this.diagram = new Diagram(data, (state) => this.selectState(state));
    this.pairControls = data.hitting && new PairControls(this);
    initializeSearch(data, (state) => this.revealState(state));
    this.#initializeColorControl();
    this.#initializeEdgeControl();
    getElement("diagram").addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.selectState(null);
    });
  }

  /** `key` is the index of a quantity, "hitting" or "distribution". */
  setColoring(key) {
    if (key === "hitting") this.coloring = this.pairControls.getHittingColoring();
    else if (key === "distribution") this.coloring = this.pairControls.getDistributionColoring();
    else this.coloring = this.data.quantities[key];
    if (key !== "distribution") this.pairControls?.stopPlayback();
    this.coloringKey = getElement("color").value = key;
    getElement("legend-title").textContent = this.coloring.header;
    getElement("legend").innerHTML = this.coloring.legend; // Rendered and escaped by Python.
    this.diagram.markers = this.coloring.markers ?? {};
    this.diagram.setColoring(this.coloring);
    this.#updateDetails();
  }

  selectState(state) {
    this.diagram.setSelection(state === null ? null : buildSelection(this.data, state));
    this.#updateDetails();
    getElement("details").scrollTop = 0;
  }

  revealState(state) {
    this.selectState(state);
    this.diagram.revealSelection();
  }

  #updateDetails() {
    const [panel, { selection }] = [getElement("details"), this.diagram];
    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren(
      ...(selection ? createStateDetails(this, selection) : createRanking(this)),
    );
    if (hadFocus) panel.focus({ preventScroll: true });
  }

  #initializeColorControl() {
    const { quantities, hitting, distributions } = this.data;
    const select = getElement("color");
    quantities.forEach(({ header, values }, index) => {
      const isIdentifier = Array.isArray(values) && new Set(values).size === values.length;
      if (index === 0 || !isIdentifier) select.append(new Option(header, index));
    });
    if (hitting) select.append(new Option("Hitting time or probability of B", "hitting"));
    if (distributions) select.append(new Option("Distribution over time", "distribution"));
    select.onchange = () => this.setColoring(select.value);
    this.setColoring("0");
  }

  #initializeEdgeControl() {
    const slider = getElement("edge-level");
    slider.oninput = () => {
      const [edgeCount, description] = this.data.edges.levels[slider.valueAsNumber];
      getElement("edge-text").textContent = slider.ariaValueText = description;
      slider.labels[0].textContent = `Edges: ${formatNumber(edgeCount)}`;
      this.diagram.setEdgeCount(edgeCount);
    };
    slider.oninput();
  }
}
