// Draws each element that has a data-chart, and keeps the chosen prompt and axes in step everywhere, the address included.
"use strict";
(() => {
  const TAP_SLOP = 10; // pixels that a pointer may move between going down and coming up
  const all = (selector) => [...document.querySelectorAll(selector)];

  const charts = all("[data-chart]").map((element) => ({ element, spec: JSON.parse(element.dataset.chart) }));
  const marking = charts.filter(({ spec }) => spec.points?.some((point) => "key" in point));
  const front = charts.find(({ element }) => element.closest("#front"));
  if (front) front.chooses = true; // the others only show the choice
  const [rows, selects] = [all("[data-chooses]"), all("[data-axis]")];

  const defaults = { prompt: document.querySelector("[data-shows]:not([hidden])")?.dataset.shows };
  const allowed = { prompt: rows.map((row) => row.dataset.chooses) };
  for (const { axis } of selects.map((select) => select.dataset)) {
    defaults[axis] = front.spec[axis];
    allowed[axis] = front.spec.measures;
  }
  let view = defaults;

  // One drawing at a time. The body has data-drawn whenever none is due.
  let drawing = Promise.resolve();
  function draw(some) {
    delete document.body.dataset.drawn;
    const turn = drawing
      .then(() => Promise.all(some.map((chart) => Charts.draw(chart, view.prompt))))
      .catch(reportError)
      .then(() => turn === drawing && (document.body.dataset.drawn = ""));
    drawing = turn;
  }

  function show(next, redrawn = marking) {
    view = next;
    for (const panel of all("[data-shows]")) panel.hidden = panel.dataset.shows !== view.prompt;
    for (const row of rows) row.querySelector("button").setAttribute("aria-pressed", row.dataset.chooses === view.prompt);
    for (const select of selects) {
      const { axis } = select.dataset;
      front.spec[axis] = view[axis];
      select.selectedIndex = allowed[axis].indexOf(view[axis]);
    }
    draw(redrawn);
  }

  function change(some) {
    show({ ...view, ...some });
    history.replaceState(null, "", `#${new URLSearchParams(view)}`);
  }

  // Whatever the address names that this run lacks keeps its default.
  function addressed() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const known = Object.keys(defaults).filter((name) => allowed[name].includes(asked.get(name)));
    return { ...defaults, ...Object.fromEntries(known.map((name) => [name, asked.get(name)])) };
  }

  // Plotly covers the page while a mouse button is down, so the release is heard on the window.
  let pressed;
  addEventListener("pointerdown", (event) => (pressed = event.button === 0 ? event : undefined), true);
  addEventListener("pointerup", (event) => {
    const chart = front?.element.contains(pressed?.target ?? null) && front;
    if (!chart || Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > TAP_SLOP) return;
    const prompt = Charts.keyAt(chart, pressed);
    if (prompt !== undefined) keepingInPlace(chart.element, () => change({ prompt }));
  }, true);

  // Panels differ in height, so changing them would move whatever is below.
  function keepingInPlace(element, act) {
    const top = element.getBoundingClientRect().top;
    act();
    scrollBy(0, element.getBoundingClientRect().top - top);
  }

  for (const row of rows) {
    row.addEventListener("click", (event) => {
      keepingInPlace(row, () => change({ prompt: row.dataset.chooses }));
      // A key press has no click count. Its focus stays on the row, so the row must stay in view.
      const card = document.getElementById("chosen");
      if (event.detail && getComputedStyle(card).position !== "sticky") {
        card.focus({ preventScroll: true });
        card.scrollIntoView({ block: "nearest" });
      }
    });
  }
  for (const select of selects) {
    const { axis } = select.dataset;
    select.addEventListener("change", () => change({ [axis]: allowed[axis][select.selectedIndex] }));
  }
  addEventListener("hashchange", () => show(addressed()));

  let width = innerWidth;
  addEventListener("resize", () => {
    // A phone's address bar changes only the height as it comes and goes.
    if (width !== innerWidth) draw(charts);
    width = innerWidth;
  });

  show(addressed(), charts);
  if (allowed.prompt.includes(new URLSearchParams(location.hash.slice(1)).get("prompt"))) {
    document.getElementById("front").scrollIntoView();
  }
})();
