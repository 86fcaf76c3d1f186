// Draws each chart at the width that it has, so that its text is never scaled.
const options = {
  renderer: "svg",
  actions: false,
  defaultStyle: false,
  ast: true, // the page forbids eval
  tooltip: { disableDefaultStyle: true },
};

for (const box of document.querySelectorAll(".chart")) {
  const spec = { ...JSON.parse(box.dataset.spec), width: box.clientWidth };
  vegaEmbed(box, spec, options).then(({ view }) => {
    let drawn = spec.width;
    const fit = () => drawn !== box.clientWidth && view.width((drawn = box.clientWidth)).runAsync();
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(box);
    addEventListener("printing", fit);
  });
}

// Paper is laid out after scripts have had their last turn, so the page takes its width first.
let closed = [];
addEventListener("beforeprint", () => {
  closed = document.querySelectorAll("details:not([open])");
  closed.forEach((details) => (details.open = true));
  document.body.classList.add("paper");
  dispatchEvent(new Event("printing"));
});
addEventListener("afterprint", () => {
  closed.forEach((details) => (details.open = false));
  document.body.classList.remove("paper");
});
