// The entry point. Until it has run, the page shows its static content.

const payload = await decodePayload(getElement("payload").textContent);
document.documentElement.classList.add("has-script");
const explorer = payload.explorer && new Explorer(payload.explorer);
document.querySelectorAll(".data-table").forEach((element, index) => {
  new DataTable(element, payload.tables[index], explorer);
});

// In a notebook, the iframe takes the height of its content.
if (location.protocol === "about:" && window.frameElement) {
  new ResizeObserver(() => {
    window.frameElement.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`;
  }).observe(document.body);
}
