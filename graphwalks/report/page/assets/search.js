// The search box: a combobox over the state names.

const MAX_MATCH_COUNT = 10;

/** Return the states that contain `query`: equal names first, then those that start with it. */
function findMatches(normalizedNames, order, query) {
  const getRank = (name) => (name === query ? 0 : name.startsWith(query) ? 1 : 2);
  return [...order]
    .filter((state) => normalizedNames[state].includes(query))
    .sort((first, second) => getRank(normalizedNames[first]) - getRank(normalizedNames[second]));
}

function initializeSearch({ names, labelOrder }, onSelect) {
  const [input, list] = [getElement("search"), getElement("search-results")];
  const normalizedNames = names.map(normalizeText);
  let [matches, activeIndex] = [[], 0];

  function setExpanded(isExpanded) {
    list.hidden = !isExpanded;
    input.ariaExpanded = isExpanded;
  }

  function setActiveIndex(index) {
    activeIndex = index;
    matches.forEach((_, position) => (list.children[position].ariaSelected = position === index));
    input.setAttribute("aria-activedescendant", matches.length ? `match-${index}` : "");
  }

  function selectMatch(state) {
    input.value = names[state];
    setExpanded(false);
    onSelect(state);
  }

  function updateMatches() {
    const query = normalizeText(input.value.trim());
    const allMatches = findMatches(normalizedNames, labelOrder, query);
    // Of names that differ only in case or accents, the one that was typed comes first.
    const typedState = names.indexOf(input.value);
    if (typedState >= 0)
      allMatches.unshift(...allMatches.splice(allMatches.indexOf(typedState), 1));
    matches = allMatches.slice(0, MAX_MATCH_COUNT);
    const options = matches.map((state, index) => {
      const properties = {
        id: `match-${index}`,
        role: "option",
        onclick: () => selectMatch(state),
      };
      return createElement("li", properties, names[state]);
    });
    const omittedCount = allMatches.length - matches.length;
    if (omittedCount || !matches.length) {
      const text = omittedCount ? `and ${formatNumber(omittedCount)} more` : "No match";
      options.push(createElement("li", { role: "option", ariaDisabled: true }, text));
    }
    list.replaceChildren(...options);
    setActiveIndex(0);
    setExpanded(query !== "");
  }

  input.oninput = updateMatches;
  input.onfocus = () => input.select();
  input.onblur = () => setExpanded(false);
  list.onmousedown = (event) => event.preventDefault(); // Keeps the focus, and so the list.
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (list.hidden) updateMatches();
    if (list.hidden || !matches.length) return;
    if (step) setActiveIndex((activeIndex + step + matches.length) % matches.length);
    else selectMatch(matches[activeIndex]);
  };
}
