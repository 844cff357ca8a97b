// Half a number reads as another number, so a cell that an edge would cut is blanked until it is scrolled into view.
function keepFiguresWhole(box) {
  const hint = Object.assign(document.createElement("p"), { className: "more", textContent: "Swipe for more columns →" });
  box.before(hint);
  const update = () => {
    hint.hidden = box.scrollWidth <= box.clientWidth + 1;
    const right = box.getBoundingClientRect().right;
    const cells = [...box.querySelectorAll("td:not(:first-child), thead th:not(:first-child):is([colspan='1'], :not([colspan]))")].map((cell) => {
      const text = document.createRange();
      text.selectNodeContents(cell);
      const place = text.getBoundingClientRect();
      const left = cell.parentElement.firstElementChild.getBoundingClientRect().right;
      const couldFit = place.width < right - left;
      return [cell, !hint.hidden && couldFit && (place.left < left - 1 || place.right > right + 1)];
    });
    for (const [cell, isCut] of cells) cell.classList.toggle("cut", isCut);
  };
  box.addEventListener("scroll", update, { passive: true });
  const sizes = new ResizeObserver(update);
  sizes.observe(box);
  sizes.observe(box.querySelector("table"));
}

function openLarger(image) {
  const dialog = Object.assign(document.createElement("dialog"), { className: "larger" });
  const close = Object.assign(document.createElement("button"), { textContent: "Close" });
  dialog.append(close, Object.assign(new Image(), { src: image.src, alt: image.alt }));
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("article :is(.figures, .pst-scrollable-table-container)").forEach(keepFiguresWhole);
  for (const image of document.querySelectorAll("article img")) {
    (image.closest("a") ?? image).addEventListener("click", (event) => {
      event.preventDefault();
      openLarger(image);
    });
  }
});
