// Turns a chart's data (see _charts.py) into Plotly's traces, and finds the point under a finger or a mouse.
"use strict";
const Charts = (() => {
  const INK = "#1d2433";
  const FAINT = "#5d6679";
  const ROLES = {
    front: { name: "evolved", color: "#2563b0", symbol: "circle", size: 10 },
    recommended: { name: "recommended", color: "#d9770b", symbol: "star", size: 16 },
    seed: { name: "seed", color: INK, symbol: "diamond", size: 12 },
    baseline: { name: "baseline", color: "#8a93a5", symbol: "square", size: 9 },
  };
  const LINE_COLOURS = ["#2563b0", "#d9770b", "#17754a", "#8e44ad", "#b3302b", "#8a93a5"];
  const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x"];
  const LABEL_SIZE = 11;
  const REACH = { touch: 28, other: 16 }; // pixels from a marker's centre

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

  const bars = (estimates, color, width = 3) => ({
    array: estimates.map(({ mean, high }) => high - mean),
    arrayminus: estimates.map(({ mean, low }) => mean - low),
    color: `${color}aa`,
    thickness: 1.3,
    width,
  });

  const hover = ({ label, values }) =>
    [`<b>${plain(label)}</b>`, ...Object.entries(values).map(([name, each]) => `${plain(name)}: ${written(each)}`)].join("<br>");

  // A trace for each role, and a ring around the chosen point. `x` and `y` give a point's estimates.
  // Where bars would run into each other, only the chosen point has them.
  function markers(points, x, y, chosen, crowded) {
    const at = (some) => ({ x: some.map((point) => x(point).mean), y: some.map((point) => y(point).mean) });
    const traces = Object.entries(ROLES).map(([role, { name, ...marker }]) => {
      const own = points.filter((point) => point.role === role);
      return {
        ...at(own),
        name,
        marker,
        mode: "markers",
        cliponaxis: false,
        error_x: crowded ? undefined : bars(own.map(x), marker.color, 0),
        hovertext: own.map(hover),
        hoverinfo: "text",
      };
    });
    const ringed = points.filter((point) => "key" in point && point.key === chosen);
    const ring = {
      ...at(ringed),
      ...(crowded && { error_x: bars(ringed.map(x), INK, 0), error_y: bars(ringed.map(y), INK, 0) }),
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
    scatter({ points, x, y, titles, diagonal }, chosen) {
      const traces = markers(points, (point) => point.values[x], (point) => point.values[y], chosen, true);
      if (diagonal) {
        const means = points.flatMap(({ values }) => [values[x].mean, values[y].mean]);
        const ends = [Math.min(...means), Math.max(...means)];
        traces.unshift({ name: "the same score", x: ends, y: ends, mode: "lines", line: { color: FAINT, width: 1, dash: "dot" }, hoverinfo: "skip" });
      }
      return [traces, { xaxis: axis(titles[x]), yaxis: axis(titles[y]), showlegend: true }];
    },

    rows({ points, x, titles }, chosen) {
      const row = (point) => ({ mean: points.indexOf(point), low: points.indexOf(point), high: points.indexOf(point) });
      const yaxis = axis("", {
        tickvals: points.map((_, place) => place),
        ticktext: points.map((point) => plain(point.label)),
        ticklabelstandoff: 8,
        range: [points.length - 0.5, -0.5],
      });
      return [markers(points, (point) => point.values[x], row, chosen), { xaxis: axis(titles[x]), yaxis, showlegend: false }];
    },

    curves({ lines, titles }) {
      // Lines are set a little apart, so that their bars stand side by side.
      const places = [...new Set(lines.flatMap(({ x }) => x))].sort((a, b) => a - b);
      const step = Math.min(...places.slice(1).map((each, at) => each - places[at]), places.at(-1) - places[0] || 1);
      const apart = Math.min(step / (lines.length + 1), (places.at(-1) - places[0] || 1) / 50);
      const traces = lines.map(({ label, x, y }, place) => {
        const color = LINE_COLOURS[place % LINE_COLOURS.length];
        return {
          x: x.map((each) => each + apart * (place - (lines.length - 1) / 2)),
          y: y.map(({ mean }) => mean),
          name: plain(label),
          mode: "lines+markers",
          line: { color, width: 2 },
          marker: { symbol: SYMBOLS[place % SYMBOLS.length], size: 7 },
          error_y: bars(y, color),
          hovertext: y.map((each, at) => `${plain(titles.x)}: ${x[at]}<br>${plain(label)}: ${written(each)}`),
          hoverinfo: "text",
        };
      });
      return [traces, { xaxis: axis(titles.x), yaxis: axis(titles.y), showlegend: lines.length > 1 }];
    },
  };

  // The plotting area on the screen, and each point's place in it, in pixels.
  function geometry({ element, spec }) {
    const area = element.querySelector(".nsewdrag").getBoundingClientRect();
    const share = (value, { range: [from, to] }) => (value - from) / (to - from);
    const places = spec.points.map((point, row) => ({
      point,
      x: area.width * share(point.values[spec.x].mean, element.layout.xaxis),
      y: area.height * (1 - share(spec.kind === "rows" ? row : point.values[spec.y].mean, element.layout.yaxis)),
      radius: ROLES[point.role].size / 2,
    }));
    return { area, places };
  }

  // Labels are placed after drawing, because only then is it known which markers crowd each other.
  function label(chart) {
    const { area, places } = geometry(chart);
    const ruler = document.createElement("canvas").getContext("2d");
    ruler.font = `${LABEL_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
    const sized = places.map((place) => ({ ...place, width: ruler.measureText(place.point.short).width + 4, height: LABEL_SIZE + 3 }));
    // Choosing a prompt redraws the chart, but seldom moves a marker.
    const scene = JSON.stringify(places.map(({ x, y }) => [x, y].map(Math.round)));
    if (scene !== chart.scene) Object.assign(chart, { scene, labels: placeLabels(sized, area) });
    const annotations = places.map(({ point, x, y, radius }, at) => ({
      text: plain(point.short),
      font: { size: LABEL_SIZE, color: INK },
      borderpad: 0,
      bgcolor: "#ffffffb0",
      // In shares of the area, so that a label never stretches the axes.
      xref: "paper",
      yref: "paper",
      x: x / area.width,
      y: 1 - y / area.height,
      ax: chart.labels[at].x - x,
      ay: chart.labels[at].y - y,
      arrowhead: 0,
      arrowwidth: 1,
      arrowcolor: chart.labels[at].tied ? INK : "#0000",
      standoff: radius - 1,
    }));
    return Plotly.relayout(chart.element, { annotations });
  }

  // The key of the marker or label at a pointer event, if there is one. Plotly's own click event names
  // the point last hovered, which under a finger is the one tapped before.
  function keyAt(chart, { clientX, clientY, pointerType }) {
    const { area, places } = geometry(chart);
    const [x, y] = [clientX - area.left, clientY - area.top];
    const distance = (place) => Math.hypot(place.x - x, place.y - y);
    const nearest = places.reduce((best, place) => (distance(place) <= distance(best) ? place : best));
    const named = chart.labels?.findIndex((box) => Math.abs(box.x - x) <= box.width / 2 && Math.abs(box.y - y) <= box.height / 2);
    if (named >= 0 && distance(nearest) > nearest.radius) return places[named].point.key;
    return distance(nearest) <= (REACH[pointerType] ?? REACH.other) ? nearest.point.key : undefined;
  }

  async function draw(chart, chosen) {
    const { element, spec } = chart;
    if (spec.kind === "rows") element.style.height = `${32 * spec.points.length + 70}px`;
    const [traces, layout] = KINDS[spec.kind](spec, chosen);
    const common = {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
      // Room for the ticks: a margin that followed them would wrap the legend, which changes the ticks, without end.
      margin: { l: layout.showlegend ? 62 : 8, r: 24, t: 16, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      // Without a mouse nothing would dismiss a hover label, and it would cover the next point.
      hovermode: chart.chooses && matchMedia("(hover: none)").matches ? false : "closest",
      hoverlabel: { bgcolor: "#fff", align: "left" },
      dragmode: false,
    };
    const size = { width: element.clientWidth, height: element.clientHeight };
    await Plotly.react(element, traces, { ...common, ...size, ...layout }, { displayModeBar: false, doubleClick: false });
    if (spec.kind === "scatter") await label(chart);
  }

  return { draw, keyAt };
})();
