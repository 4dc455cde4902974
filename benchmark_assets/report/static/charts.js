// Shapes data for the definitions in charts/*.yaml, and draws them.
"use strict";

const CHANNELS = ["stable", "nightly"];
const TONES = { worse: "var(--bad)", better: "var(--good)" };
const drawn = new Map();
// A sweep whose values are this many times apart gets a logarithmic axis.
const WIDE_RANGE = 20;

function valuesIn({ points = [] }) {
  return points.flatMap((p) => [p.value, p.low, p.high, p.stable, p.nightly]).filter(Number.isFinite);
}

// Adjusts the vertical axis, wherever in its layers a definition has that.
function setAxis(layer, scale, axis) {
  const y = layer.encoding?.y;
  if (y?.axis) Object.assign(y, { scale: { ...y.scale, ...scale }, axis: { ...y.axis, ...axis } });
  for (const inner of layer.layer ?? []) setAxis(inner, scale, axis);
}

// Values that are all the same span nothing, and Vega would label the axis with a rounded one.
function roomAround(values) {
  const [level] = values;
  if (!values.length || values.some((value) => Math.abs(value - level) > 1e-9 * Math.abs(level))) return {};
  const room = Math.abs(level) / 10 || 1;
  return { domain: [level - room, level + room], nice: false, flatAt: level };
}

// Calls `act` with whichever of `xs` is nearest to the pointer, as a finger covers several points.
function followPointer(target, view, xs, act) {
  const nearest = ({ clientX }) => {
    const left = $("svg", target).getBoundingClientRect().left + view.origin()[0] + view.padding().left;
    const distance = (x) => Math.abs(left + view.scale("x")(x) - clientX);
    return xs.reduce((best, x) => (distance(x) < distance(best) ? x : best));
  };
  let isMouse = false;
  target.style.cursor = "pointer";
  target.onpointerdown = (event) => (isMouse = event.pointerType === "mouse");
  target.onpointermove = (event) => event.pointerType === "mouse" && act(nearest(event), "hover");
  target.onclick = (event) => act(nearest(event), isMouse ? "click" : "tap");
}

// The chart goes into the element with that `id`. Drawings of it take turns.
function draw(id, datasets, params = {}, { scale = {}, xs, act } = {}) {
  const target = document.getElementById(id);
  const name = target.dataset.chart ?? id;
  target.closest("section").hidden = false;
  const spec = { ...structuredClone(SPECS[name]), datasets, width: "container" };
  const { flatAt, ...room } = datasets.peaks?.length ? {} : roomAround(valuesIn(datasets));
  setAxis(spec, { ...scale, ...room }, flatAt === undefined ? {} : { values: [flatAt], format: ",.5~g" });
  spec.params = (spec.params ?? []).map((param) => ({ ...param, value: params[param.name] }));
  spec.layer = spec.layer.filter(({ data }) => !data || datasets[data.name].length);
  const embed = async (earlier) => {
    earlier?.finalize();
    const label = target.ariaLabel;
    const result = await vegaEmbed(target, spec, { renderer: "svg", actions: false });
    // To a screen reader the chart is one labelled image, and not hundreds of nameless marks.
    Object.assign(target, { role: "img", ariaLabel: label });
    $("svg", target).ariaHidden = "true";
    if (act) followPointer(target, result.view, xs, act);
    return result;
  };
  drawn.set(id, Promise.resolve(drawn.get(id)).then(embed));
}

const placesOf = (series) =>
  [...new Set(series.stretches.flatMap(({ places }) => places))].sort((a, b) => a - b);

// Only the series' `last` builds: a year of them would bury last week.
function drawHistory(series, builds, last) {
  const own = placesOf(series);
  const first = Math.max(own[0], own.at(-1) + 1 - last);
  const points = series.stretches.flatMap((stretch, number) =>
    CHANNELS.flatMap((channel) =>
      stretch.places.map((place, at) => ({
        place, channel, stretch: number, build: builds.keys[place], value: stretch[channel][at],
      })),
    ),
  ).filter(({ place }) => place >= first);
  const edits = series.stretches.slice(1).map(({ places }) => ({ place: places[0], says: "case edited" }));
  const room = (builds.keys.length - first) * 70 / document.querySelector("main").clientWidth;
  let taken = -Infinity;
  const marks = [...series.changes, ...edits]
    .filter(({ place }) => place > first)
    .sort((a, b) => a.place - b.place)
    .map(({ place, says, effect }) => {
      const hasRoom = place - taken >= room; // Of labels that would overlap, the first is kept.
      if (hasRoom) taken = place;
      return { place: place - 0.5, says: hasRoom ? says : "", colour: TONES[effect] ?? "var(--muted)" };
    });
  const measured = new Set(own);
  const xs = [...builds.keys.keys()].filter((at) => at >= first && (measured.has(at) || builds.pages[at]));
  const gaps = xs.filter((place) => !measured.has(place)).map((place) => ({ place }));
  const choose = buildPicker(xs, points, builds, series.unit);
  const act = (place, how) => {
    choose(place);
    if (how === "click" && builds.pages[place]) location.href = ROOT + builds.pages[place];
  };
  const datasets = { points, marks, gaps, places: xs.map((place) => ({ place })) };
  draw("history", datasets, { builds: builds.keys, unit: series.unit, chosen: null }, { xs, act });
  choose(xs.at(-1));
}

// Sets up the slider under a history. Returns a function that shows the figures of one place.
function buildPicker(places, points, builds, unit) {
  const slider = Object.assign($("#pick"), { min: 0, max: places.length - 1 });
  const choose = (place) => {
    const [key, page] = [builds.keys[place], builds.pages[place]];
    const [stable, nightly] = CHANNELS.map(
      (channel) => points.findLast((p) => p.place === place && p.channel === channel)?.value ?? null,
    );
    const figures = [
      `stable ${quantity(stable, unit) || "no value"}`,
      `nightly ${quantity(nightly, unit) || "no value"}`,
      stable && nightly !== null && percent((nightly - stable) / Math.abs(stable)),
    ].filter(Boolean).join(" · ");
    slider.value = places.indexOf(place);
    slider.ariaValueText = `${key}: ${figures}`;
    $("#picked").replaceChildren(page ? link(page, key) : key, `: ${figures}`);
    drawn.get("history").then(({ view }) => view.signal("chosen", place).runAsync());
  };
  slider.oninput = () => choose(places[slider.value]);
  slider.onkeydown = ({ key }) => {
    if (key === "Enter") $("#picked a")?.click();
  };
  return choose;
}

function drawSteps({ trials }, unit) {
  const points = trials.flatMap(({ steps, values, channel }, trial) =>
    steps.map((step, at) => ({ step, trial, channel, value: values[at] })),
  );
  const last = Math.max(...trials.map(({ steps }) => steps.at(-1)));
  const warmup = Math.max(...trials.map((trial) => trial.warmup));
  const cooldown = Math.max(...trials.map((trial) => trial.cooldown));
  const trimmed = [
    warmup && { from: 1, to: warmup + 0.5, anchor: 1, align: "left", says: "warm-up" },
    cooldown && { from: last - cooldown + 0.5, to: last, anchor: last, align: "right", says: "cool-down" },
  ];
  draw("steps", { points, trimmed: trimmed.filter(Boolean) }, { unit });
}

function drawCurves(curves) {
  for (const { id, points, first_step, unit } of curves) {
    draw(id, { points, first: first_step === null ? [] : [{ step: first_step }] }, { unit });
  }
}

function drawSweep({ points: sizes, peaks, along }, id, unit) {
  const points = sizes.flatMap((one) => CHANNELS.map((channel) => ({ size: one.size, channel, value: one[channel] })));
  const here = sizes.filter((one) => one.id === id);
  const xs = sizes.map(({ size }) => size);
  const values = valuesIn({ points });
  const isWide = Math.min(...values) > 0 && Math.max(...values) >= WIDE_RANGE * Math.min(...values);
  const act = (size, how) => how === "hover" || (location.hash = `id=${sizes[xs.indexOf(size)].id}`);
  const params = { unit: isWide ? `${unit} (log scale)` : unit, along, sizes: xs };
  draw("sweep", { points, peaks, here }, params, { scale: isWide ? { type: "log" } : {}, xs, act });
  const changes = sizes.map(({ size, change, state, cells }) => ({ size, change, state, says: cells[2] }));
  $("#sweep_changes").hidden = changes.every(({ change }) => change === null);
  if (!$("#sweep_changes").hidden) draw("sweep_changes", { changes, here }, params, { xs, act });
}
