// The panel beside the diagram: a ranking of the states, or the details of the selected one.

const RANKING_LENGTH = 12;
const TRANSITION_LIST_LENGTH = 12;

/** Return the edges of `state`, hidden ones included, and its transitions as [state, value]. */
function buildSelection({ edges, isDirected }, state) {
  const selection = { state, outgoing: [], incoming: [], successors: [], predecessors: [] };
  for (let edge = 0; edge < edges.tails.length; edge++) {
    const [tail, head] = [edges.tails[edge], edges.heads[edge]];
    if (tail === state) {
      selection.outgoing.push(edge);
      selection.successors.push([head, edges.forwardValues[edge]]);
    } else if (head === state && isDirected) {
      selection.incoming.push(edge);
      selection.predecessors.push([tail, edges.forwardValues[edge]]);
    } else if (head === state) {
      selection.outgoing.push(edge);
      selection.successors.push([tail, edges.backwardValues[edge]]);
    }
  }
  const neighbors = [...selection.successors, ...selection.predecessors].map(([other]) => other);
  return { ...selection, states: new Set([state, ...neighbors]) };
}

/** Return a list of [state, value] items by decreasing value, each with a bar and a link. */
function createStateList(explorer, items, maxLength, formatValue = formatNumber) {
  const sortedItems = items.toSorted((first, second) => second[1] - first[1] || 0);
  const maxValue = sortedItems.find(([, value]) => Number.isFinite(value))?.[1];
  const rows = sortedItems.slice(0, maxLength).map(([state, value]) =>
    createElement(
      "li",
      { style: `--bar: ${clamp((100 * value) / maxValue || 0, 0, 100)}%` },
      createButton(explorer.data.names[state], () => explorer.revealState(state), {
        className: "link",
      }),
      createElement("span", {}, formatValue(value)),
    ),
  );
  return createElement("ul", {}, ...rows);
}

function createRanking(explorer) {
  const { coloring, data } = explorer;
  const noun = getElement("details").dataset.nodeNoun;
  const hint = createElement("p", {}, `Select a ${noun} to see its transitions and quantities.`);
  const quantity = [coloring, ...data.quantities].find(({ values }) => !Array.isArray(values));
  if (!quantity) return [hint];
  const items = [...quantity.values.entries()].filter(([, value]) => value);
  const list = createStateList(explorer, items, RANKING_LENGTH, quantity.formatValue);
  const title = createElement("header", {}, createElement("h3", {}, quantity.header));
  list.className = "ranking";
  hint.prepend("Largest values first. ");
  return [title, list, hint];
}

function createStateDetails(explorer, { state, successors, predecessors }) {
  const { data, coloring, pairControls } = explorer;
  const closeButton = createButton("×", () => explorer.selectState(null), {
    ariaLabel: "Clear the selection",
  });
  const rows = [...new Set([coloring, ...data.quantities])]
    .map((quantity) => [quantity.header, formatStateValue(quantity, state)])
    .filter(([, text]) => text)
    .map((texts) =>
      createElement("li", {}, ...texts.map((text) => createElement("span", {}, text))),
    );
  const actions = pairControls && [
    createButton("From here", () => pairControls.setPair(state, pairControls.target)),
    createButton("To here", () => pairControls.setPair(pairControls.start, state)),
  ];
  return [
    createElement("header", {}, createElement("h3", {}, data.names[state]), closeButton),
    createElement("ul", { className: "quantities" }, ...rows),
    createElement("div", { className: "actions" }, ...(actions ?? [])),
    ...createTransitionList(explorer, "outgoing", successors),
    ...createTransitionList(explorer, "incoming", predecessors),
  ];
}

function createTransitionList(explorer, direction, transitions) {
  if (!transitions.length) return [];
  const count = formatCount(transitions.length, `${direction} transition`);
  const title = `${count}, by ${explorer.data.transitionQuantity}`;
  const container = createElement("div", { className: direction });
  container.append(createStateList(explorer, transitions, TRANSITION_LIST_LENGTH));
  if (transitions.length > TRANSITION_LIST_LENGTH) {
    const showAll = () => {
      container.replaceChildren(createStateList(explorer, transitions, Infinity));
      container.querySelectorAll("button")[TRANSITION_LIST_LENGTH].focus();
    };
    container.append(createButton("Show all", showAll));
  }
  return [createElement("h4", { className: `is-${direction}` }, title), container];
}
