// Draws each element that has a data-chart (see _charts.py), and keeps the chosen prompt in step everywhere.
"use strict";
(() => {
  const INK = "#1d2433";
  const FAINT = "#5d6679";
  const ROLES = {
    front: { name: "evolved", color: "#2563b0", symbol: "circle", size: 10 },
    recommended: { name: "recommended", color: "#d9770b", symbol: "star", size: 16 },
    seed: { name: "seed", color: INK, symbol: "diamond", size: 12 },
    baseline: { name: "baseline", color: "#8a93a5", symbol: "square", size: 9 },
  };
  const LINE_COLOURS = ["#2563b0", "#d9770b", "#17754a", "#8e44ad", "#b3302b", "#8a93a5"];

  let chosen = document.querySelector("[data-shows]:not([hidden])")?.dataset.shows;

  // Plotly reads tags and entities in every label.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

  const written = ({ mean, low, high }) =>
    mean.toFixed(3) + (low < high ? ` (${low.toFixed(3)} to ${high.toFixed(3)})` : "");

  const axis = (title, more) => ({
    title: { text: plain(title), standoff: 8 },
    gridcolor: "#eceff4",
    zeroline: false,
    automargin: true,
    fixedrange: true,
    ...more,
  });

  const bars = (estimates, color) => ({
    array: estimates.map(({ mean, high }) => high - mean),
    arrayminus: estimates.map(({ mean, low }) => mean - low),
    color: `${color}80`,
    thickness: 1.3,
    width: 0,
  });

  const hover = ({ label, values }) =>
    [`<b>${plain(label)}</b>`, ...Object.entries(values).map(([name, each]) => `${plain(name)}: ${written(each)}`)].join("<br>");

  // Each label in turn takes the corner where it covers the fewest markers and earlier labels.
  // Sizes are shares of the points' span, estimated because nothing is drawn yet.
  function labelCorners(points, x, y) {
    const [LETTER, LINE, GAP] = [0.014, 0.04, 0.015];
    const [across, up] = [x, y].map((of) => {
      const means = points.map((point) => of(point).mean);
      const span = Math.max(...means) - Math.min(...means) || 1;
      return (point) => of(point).mean / span;
    });
    const taken = points.map((point) => ({ x: across(point), y: up(point), width: GAP, height: GAP }));
    const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
    const covered = (box) => taken.filter((other) => overlap(box, other)).length;
    const corners = new Map();
    for (const point of points) {
      const width = LETTER * (point.short ?? "").length;
      const boxes = [[1, 1], [-1, 1], [1, -1], [-1, -1]].map(([right, top]) => ({
        corner: `${top > 0 ? "top" : "bottom"} ${right > 0 ? "right" : "left"}`,
        x: across(point) + right * (GAP + width / 2),
        y: up(point) + top * (GAP + LINE / 2),
        width,
        height: LINE,
      }));
      const freest = boxes.reduce((best, box) => (covered(box) < covered(best) ? box : best));
      taken.push(freest);
      corners.set(point, freest.corner);
    }
    return corners;
  }

  // A trace for each role, and a ring around the chosen point. `x` and `y` give a point's estimates.
  function markers(points, x, y, labelled) {
    const at = (some) => ({ x: some.map((point) => x(point).mean), y: some.map((point) => y(point).mean) });
    const corners = labelled ? labelCorners(points, x, y) : null;
    const traces = Object.entries(ROLES).map(([role, { name, ...marker }]) => {
      const own = points.filter((point) => point.role === role);
      return {
        ...at(own),
        name,
        marker,
        mode: labelled ? "markers+text" : "markers",
        text: own.map((point) => plain(point.short ?? "")),
        ...(corners && { textposition: own.map((point) => corners.get(point)) }),
        textfont: { size: 11, color: FAINT },
        cliponaxis: false,
        error_x: bars(own.map(x), marker.color),
        error_y: bars(own.map(y), marker.color),
        customdata: own.map((point) => point.key),
        hovertext: own.map(hover),
        hoverinfo: "text",
      };
    });
    const ring = {
      ...at(points.filter((point) => "key" in point && String(point.key) === chosen)),
      mode: "markers",
      marker: { symbol: "circle-open", size: 26, color: INK, line: { width: 1.5 } },
      cliponaxis: false,
      hoverinfo: "skip",
      showlegend: false,
    };
    return [...traces, ring];
  }

  // Each kind of chart gives its traces and its layout.
  const KINDS = {
    scatter({ points, x, y, titles, diagonal, legend = false }) {
      const traces = markers(points, (point) => point.values[x], (point) => point.values[y], legend);
      if (diagonal) {
        const means = points.flatMap(({ values }) => [values[x].mean, values[y].mean]);
        const ends = [Math.min(...means), Math.max(...means)];
        traces.unshift({ x: ends, y: ends, mode: "lines", line: { color: FAINT, width: 1, dash: "dot" }, hoverinfo: "skip" });
      }
      return [traces, { xaxis: axis(titles[x]), yaxis: axis(titles[y]), showlegend: legend }];
    },

    rows({ points, x, titles }) {
      const row = (point) => ({ mean: points.indexOf(point), low: points.indexOf(point), high: points.indexOf(point) });
      const yaxis = axis("", {
        tickvals: points.map((_, place) => place),
        ticktext: points.map((point) => plain(point.label)),
        ticklabelstandoff: 8,
        range: [points.length - 0.5, -0.5],
      });
      return [markers(points, (point) => point.values[x], row, false), { xaxis: axis(titles[x]), yaxis, showlegend: false }];
    },

    curves({ lines, titles }) {
      const traces = lines.map(({ label, x, y }, place) => {
        const color = LINE_COLOURS[place % LINE_COLOURS.length];
        return {
          x,
          y: y.map(({ mean }) => mean),
          name: plain(label),
          mode: "lines+markers",
          line: { color, width: 2 },
          error_y: bars(y, color),
          hovertext: y.map((each, at) => `${plain(titles.x)}: ${x[at]}<br>${plain(label)}: ${written(each)}`),
          hoverinfo: "text",
        };
      });
      return [traces, { xaxis: axis(titles.x), yaxis: axis(titles.y), showlegend: lines.length > 1 }];
    },
  };

  function draw({ element, spec }) {
    const [traces, layout] = KINDS[spec.kind](spec);
    const common = {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
      margin: { l: 8, r: 24, t: 16, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      hovermode: "closest",
      hoverlabel: { bgcolor: "#fff", align: "left" },
      dragmode: false,
    };
    return Plotly.react(element, traces, { ...common, ...layout }, { responsive: true, displayModeBar: false });
  }

  const charts = [...document.querySelectorAll("[data-chart]")].map((element) => ({
    element,
    spec: JSON.parse(element.dataset.chart),
  }));
  const choosable = charts.filter(({ spec }) => spec.points?.some((point) => "key" in point));

  function choose(key) {
    chosen = String(key);
    for (const panel of document.querySelectorAll("[data-shows]")) panel.hidden = panel.dataset.shows !== chosen;
    for (const row of document.querySelectorAll("[data-chooses]")) {
      row.querySelector("button").setAttribute("aria-pressed", row.dataset.chooses === chosen);
    }
    choosable.forEach(draw);
  }

  for (const { element, spec } of charts) {
    if (spec.kind === "rows") element.style.height = `${32 * spec.points.length + 70}px`;
  }
  Promise.all(charts.map(draw)).then(() => {
    for (const { element } of choosable) element.on("plotly_click", ({ points }) => choose(points[0].customdata));
    document.body.dataset.drawn = "";
  });
  for (const row of document.querySelectorAll("[data-chooses]")) {
    row.addEventListener("click", () => {
      choose(row.dataset.chooses);
      document.getElementById("chosen").scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
  }
  for (const select of document.querySelectorAll("[data-axis]")) {
    select.addEventListener("change", () => {
      const front = charts.find(({ element }) => element.closest("#front"));
      front.spec[select.dataset.axis] = front.spec.measures[select.selectedIndex];
      draw(front);
    });
  }
})();
