// Finds a place for each marker's label, in pixels from the top left of the plotting area.
// A label that could be taken for another marker's is `tied`: it needs a line to its own.
"use strict";
function placeLabels(markers, area) {
  const GAPS = [2, 12, 24, 38, 54, 72];
  const CLEAR = 7; // how much further than its own every other marker must be from an untied label
  const SPILL = 16; // into the chart's top and right margins
  // Diagonals first, because the interval bars run along the axes.
  const ANGLES = [-45, -135, 45, 135, -22, -158, 22, 158, -68, -112, 68, 112, -90, 90, 0, 180].map((degrees) => (degrees * Math.PI) / 180);

  const distance = (box, { x, y }) =>
    Math.hypot(Math.max(0, Math.abs(box.x - x) - box.width / 2), Math.max(0, Math.abs(box.y - y) - box.height / 2));
  const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
  const outside = ({ x, y, width, height }) => x < width / 2 || y < height / 2 - SPILL / 2 || x + width / 2 > area.width + SPILL || y + height / 2 > area.height;
  const along = (from, to) =>
    Array.from({ length: 12 }, (_, step) => ({ x: from.x + ((to.x - from.x) * (step + 1)) / 12, y: from.y + ((to.y - from.y) * (step + 1)) / 12 }));

  const turn = (a, b, c) => Math.sign((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x));
  const cross = (a, b, c, d) => turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;

  const placed = new Map();

  function candidate(marker, gap, angle) {
    const { width, height, radius } = marker;
    const [across, down] = [Math.cos(angle), Math.sin(angle)];
    const reach = radius + gap + Math.min(width / 2 / Math.abs(across), height / 2 / Math.abs(down));
    const box = { x: marker.x + across * reach, y: marker.y + down * reach, width, height };
    const [others, labels] = [markers.filter((other) => other !== marker), [...placed.values()]];
    const own = distance(box, marker);
    const tied = gap > GAPS[0] || others.some((other) => distance(box, other) < own + CLEAR);
    const line = tied ? along(marker, box) : [];
    const hidden = markers.filter((other) => distance(box, other) < other.radius + 1).length + labels.filter((other) => overlap(box, other)).length;
    const crossed =
      others.filter((other) => line.some(({ x, y }) => Math.hypot(other.x - x, other.y - y) < other.radius + 2)).length +
      labels.filter((other) => line.some((at) => !distance(other, at)) || other.line.some((at) => !distance(box, at))).length +
      [...placed].filter(([other, its]) => tied && its.tied && cross(marker, box, other, its)).length;
    const crowded = others.filter((other) => distance(box, other) < other.radius + CLEAR).length;
    // A line as short as the first gap cannot be seen.
    const unseen = tied && gap === GAPS[0];
    const faults = hidden + Number(outside(box)) + Number(unseen);
    return { ...box, tied, line, cost: 1000 * faults + 60 * crossed + 20 * crowded + gap };
  }

  // The most crowded markers choose first. In later rounds each chooses again, knowing where the rest went.
  const neighbours = (marker) => markers.filter(({ x, y }) => Math.hypot(marker.x - x, marker.y - y) < 40).length;
  const order = [...markers].sort((a, b) => neighbours(b) - neighbours(a));
  for (const marker of [...order, ...order, ...order]) {
    placed.delete(marker);
    const candidates = GAPS.flatMap((gap) => ANGLES.map((angle) => candidate(marker, gap, angle)));
    placed.set(marker, candidates.reduce((best, each) => (each.cost < best.cost ? each : best)));
  }
  return markers.map((marker) => placed.get(marker));
}
