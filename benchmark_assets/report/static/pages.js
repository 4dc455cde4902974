// What each kind of page does. `data` is the JSON that its template holds.
"use strict";

const data = JSON.parse($("#data")?.textContent ?? "null");
const BUILDS_BEFORE = 25;
const DIRECTIONS = { lower: "lower is better", higher: "higher is better", same: "must stay the same" };
const DAY_MS = 24 * 3600 * 1000;

function seriesLink({ id, name }) {
  return id ? element("a", { href: `${ROOT}${data.series}#id=${id}` }, name) : name;
}

// A data script calls this once it has loaded.
function showSeries(share) {
  const id = address().get("id");
  if (!Object.hasOwn(share.series, id)) return showNoSeries();
  const series = share.series[id];
  document.title = `${series.case} · ${series.name} · Pacecar`;
  $("h1").textContent = `${series.case} · ${series.name}`;
  const builds = placesOf(series).length;
  const facts = [`${builds} build${builds === 1 ? "" : "s"}`, DIRECTIONS[series.better]];
  $(".lede").textContent = facts.filter(Boolean).join(" · ");
  const span = $("#last");
  span.value = address().get("last") ?? "90";
  span.hidden = builds <= 30;
  span.onchange = () => setAddress({ last: span.value });
  drawHistory(series, data.builds, Number(span.value) || Infinity);
  $("#changes").closest("section").hidden = !series.changes.length;
  $("#changes").replaceChildren(
    ...series.changes.map(({ cells: [since, , , moved, from, to, change] }) =>
      element("tr", {}, cell("", since), cell("", moved), cell("number wide", from),
        cell("number wide", to), cell("number", change)),
    ),
  );
  if (series.steps) {
    $("#steps-of").textContent = `of ${series.steps.trials.length} trials in ${series.steps.build}`;
    drawSteps(series.steps, series.unit);
  }
  if (series.sweep !== null) drawSweep(share.sweeps[series.sweep], id, series.unit);
}

function showNoSeries() {
  $("h1").textContent = "No such series";
  $(".lede").textContent = "It has no history yet, or the report was just refreshed: reload the page.";
}

const PAGES = {
  front() {
    $("#stale").hidden = Date.now() - new Date($("time").dateTime) < DAY_MS;
    filterBy($$("[data-facets]").map(cardItem), (fits) => {
      for (const list of $$("[data-list]")) showCards(list, fits);
    });
  },

  suite() {
    for (const list of $$("[data-list]")) showCards(list);
    const classes = ["number wide", "number", "number wide", "number wide"];
    pagedTable(data.rows, (row) => [
      cell("name", seriesLink(row)),
      ...row.cells.map((text, at) => cell(classes[at], text)),
    ]);
  },

  comparison() {
    drawCurves(data.curves);
    const cellsOf = (row) => [
      cell("", ...row.facets.verdict.flatMap((state) => [badge(state), " "])),
      cell("name", seriesLink(row), element("small", {}, row.note)),
      ...row.cells.map((text, at) => cell(at === 2 ? "number" : "number wide", text)),
    ];
    pagedTable(data.rows, cellsOf, (shown) => {
      const rows = shown.filter((row) => row.change !== null);
      $("#plot").hidden = !rows.length;
      if (rows.length) draw("forest", { rows });
    });
  },

  finding() {
    if (!data) return;
    drawCurves(data.curves);
    if (!data.series) return;
    const since = placesOf(data.series).at(-1) - data.builds.keys.indexOf(data.first_bad);
    drawHistory(data.series, data.builds, since + BUILDS_BEFORE);
  },

  series() {
    followAddress(() => {
      for (const section of $$("main section")) section.hidden = true;
      const script = data.scripts[parseInt(address().get("id"), 16) % data.scripts.length];
      if (!script) return showNoSeries();
      document.body.append(element("script", { src: ROOT + script, onerror: showNoSeries }));
    });
  },
};

PAGES[document.body.dataset.page]?.();
