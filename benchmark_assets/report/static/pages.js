// What each kind of page does. `data` is the JSON that its template holds.
"use strict";

const data = JSON.parse($("#data")?.textContent ?? "null");
const BUILDS_BEFORE = 25;
const DIRECTIONS = { lower: "lower is better", higher: "higher is better", same: "must stay the same" };
const MOST_FOUND = 50;
const WORST_FIRST = ["broken", "failing", "regressed", "unmeasured", "inconclusive", "improved", "accepted", "unchanged"];
const DAY_MS = 24 * 3600 * 1000;

function seriesLink({ id, name }) {
  return id ? link(`${data.series}#id=${id}`, name) : name;
}

// The front page loads its index of series at the first search. The index then calls this.
const search = { series: null, fits: null, script: null };
function showFoundSeries(index) {
  const suites = new Map($$(".suite").map((row) => [row.dataset.name, JSON.parse(row.dataset.facets)]));
  search.series = Object.entries(index).flatMap(([suite, all]) =>
    all.map(([id, name, state, change]) => ({
      text: `${suite} · ${name}`,
      facets: { ...suites.get(suite), verdict: [state] },
      page: `suites/${suite}/series.html#id=${id}`,
      suite,
      state,
      change,
    })),
  ).sort((a, b) => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state));
  searchSeries(search.fits);
}

function searchSeries(fits) {
  const section = $("#found");
  const say = (text) => ($("[role=status]", section).textContent = text);
  search.fits = fits;
  section.hidden = !address().get("q")?.trim();
  if (section.hidden) return;
  if (!search.series) {
    const onerror = () => say("The list of series could not be loaded. Reload the page.");
    search.script ??= document.body.appendChild(element("script", { src: section.dataset.index, onerror }));
    return;
  }
  const found = search.series.filter(fits);
  const suites = new Set(found.map(({ suite }) => suite));
  showCards($(".grid"), (item) => suites.has(item.name) || fits(item));
  const count = found.length.toLocaleString("en");
  say(found.length > MOST_FOUND ? `the worst ${MOST_FOUND} of ${count}` : `${count} found`);
  $(".card", section).hidden = !found.length;
  fillTable($("tbody", section), found.slice(0, MOST_FOUND).map(({ state, page, text, change }) => [
    cell("", badge(state)), cell("name", link(page, text)), cell("number", change),
  ]));
}

function showState({ name, says, findings }) {
  $("#state").hidden = false;
  $("#state").replaceChildren(
    element("p", {}, badge(name), ` ${says}`),
    ...findings.map(([id, page]) => element("p", {}, link(page, `Finding ${id}`))),
  );
}

// A data script calls this once it has loaded.
function showSeries(share) {
  const id = address().get("id");
  if (Object.hasOwn(share.moved, id)) return setAddress({ id: share.moved[id] });
  if (!Object.hasOwn(share.series, id)) return showNoSeries();
  const series = share.series[id];
  document.title = `${series.case} · ${series.name} · Pacecar`;
  $("h1").textContent = `${series.case} · ${series.name}`;
  const builds = placesOf(series).length;
  const facts = [`${builds} build${builds === 1 ? "" : "s"} with a value`, DIRECTIONS[series.better]];
  $(".lede").textContent = facts.filter(Boolean).join(" · ");
  showState(series.state);
  if (!builds) return;
  const span = $("#last");
  span.value = address().get("last") ?? "90";
  span.hidden = builds <= 30;
  span.onchange = () => setAddress({ last: span.value });
  drawHistory(series, data.builds, Number(span.value) || Infinity);
  $("#changes").closest("section").hidden = !series.changes.length;
  fillTable($("#changes"), series.changes.map(({ cells: [since, , , moved, from, to, change] }) => [
    cell("", since), cell("name", moved), cell("number wide", from), cell("number wide", to), cell("number", change),
  ]));
  if (series.steps) {
    $("#steps-of").textContent = `of ${series.steps.trials.length} trials in ${series.steps.build}`;
    drawSteps(series.steps, series.unit);
  }
  if (series.sweep === null) return;
  const sweep = share.sweeps[series.sweep];
  drawSweep(sweep, id, series.unit);
  fillTable($("#sizes"), sweep.points.map(({ id, size, state, cells: [stable, nightly, change] }) => [
    cell("", badge(state)),
    cell("name", element("a", { href: `#id=${id}` }, `${sweep.along}=${size}`)),
    cell("number wide", stable), cell("number wide", nightly), cell("number", change),
  ]));
}

function showNoSeries() {
  $("h1").textContent = "No such series";
  $(".lede").textContent = "No night that counts has a value for it, or the report was just refreshed: reload the page.";
}

const PAGES = {
  front() {
    $("#stale").hidden = Date.now() - new Date($("time").dateTime) < DAY_MS;
    filterBy($$("[data-facets]").map(cardItem), (fits) => {
      for (const list of $$("[data-list]")) showCards(list, fits);
      searchSeries(fits);
    });
  },

  suite() {
    for (const list of $$("[data-list]")) showCards(list);
    pagedTable(data.rows.map((row) => ({ ...row, facets: { verdict: [row.state] } })), (row) => [
      cell("", badge(row.state)),
      cell("name", seriesLink(row)),
      ...row.cells.map((text, at) => cell(at === 2 ? "number" : "number wide", text)),
    ]);
  },

  async comparison() {
    drawCurves(data.curves);
    const cellsOf = (row) => [
      cell("", ...row.facets.verdict.flatMap((state) => [badge(state), " "])),
      cell("name", seriesLink(row), element("small", {}, row.note), element("small", { className: "message" }, row.message)),
      ...cellsOfRow(row, data.confidence).map((text, at) => cell(at === 2 ? "number" : "number wide", text)),
    ];
    pagedTable(await comparedRows(data), cellsOf, (shown) => {
      const rows = shown.filter((row) => row.change !== null);
      $("#plot").hidden = !rows.length;
      if (rows.length) draw("forest", { rows: rows.map(forestRow) });
    });
  },

  finding() {
    if (!data) return;
    drawCurves(data.curves);
    if (!data.series) return;
    const since = placesOf(data.series).at(-1) - data.builds.keys.indexOf(data.first_bad);
    drawHistory(data.series, data.builds, since + BUILDS_BEFORE);
  },

  moved() {
    location.replace($("#onward").href + location.hash);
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
