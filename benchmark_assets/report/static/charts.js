// Shapes data for the definitions in charts/*.yaml, and draws them.
"use strict";

const CHANNELS = ["stable", "nightly"];
const TONES = { worse: "var(--bad)", better: "var(--good)" };
const drawn = new Map();

// The chart goes into the element with that `id`. Drawings of it take turns.
function draw(id, datasets, params = {}, linkOf = () => null) {
  const target = document.getElementById(id);
  const name = target.dataset.chart ?? id;
  target.closest("section").hidden = false;
  const spec = { ...SPECS[name], datasets, width: "container" };
  spec.params = (spec.params ?? []).map((param) => ({ ...param, value: params[param.name] }));
  spec.layer = spec.layer.filter(({ data }) => !data || datasets[data.name].length);
  const embed = async (earlier) => {
    earlier?.finalize();
    const result = await vegaEmbed(target, spec, { renderer: "svg", actions: false });
    result.view.addEventListener("click", (_, item) => {
      const link = item?.datum && linkOf(item.datum);
      if (link) location.href = link;
    });
    return result;
  };
  drawn.set(id, Promise.resolve(drawn.get(id)).then(embed));
}

const placesOf = (series) =>
  [...new Set(series.stretches.flatMap(({ places }) => places))].sort((a, b) => a - b);

// Only the series' `last` builds: a year of them would bury last week.
function drawHistory(series, builds, last) {
  const first = Math.max(0, placesOf(series).at(-1) + 1 - last);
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
  draw(
    "history",
    { points, marks },
    { builds: builds.keys, unit: series.unit },
    ({ place }) => builds.pages[place] && ROOT + builds.pages[place],
  );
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
  const points = sizes.flatMap(([size, id, ...values]) =>
    CHANNELS.map((channel, at) => ({ size, id, channel, value: values[at] })),
  );
  const here = points.filter((point) => point.id === id).slice(0, 1);
  const params = { unit, along, sizes: sizes.map(([size]) => size) };
  draw("sweep", { points, peaks, here }, params, (point) => point.id && `#id=${point.id}`);
}
