// Search, filters and paging. Their state is in the address after "#", so that it can be shared.
// Users' text goes into the page as text nodes only.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const ROOT = document.body.dataset.root;
const ROWS_PER_PAGE = 20;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const cell = (className, ...children) => element("td", { className }, ...children);
const badge = (state) => element("span", { className: `badge ${state}` }, state);
const link = (page, text) => element("a", { href: ROOT + page }, text);
const address = () => new URLSearchParams(location.hash.slice(1));

// On a phone a row's cells are stacked, each after the heading of its column.
function labelCells(body) {
  const headings = $$("th", body.closest("table")).map((th) => th.textContent);
  for (const row of body.rows) {
    [...row.cells].forEach((td, at) => td.matches(".number, .wide") && td.textContent.trim() && (td.dataset.label = headings[at]));
  }
}

function fillTable(body, lines) {
  body.replaceChildren(...lines.map((cells) => element("tr", {}, ...cells)));
  labelCells(body);
}

function setAddress(changes) {
  const state = address();
  for (const [name, value] of Object.entries(changes)) {
    value ? state.set(name, value) : state.delete(name);
  }
  history.replaceState(null, "", `#${state}`);
  dispatchEvent(new Event("hashchange"));
}

function followAddress(show) {
  addEventListener("hashchange", show);
  show();
}

// Items have `text` and `facets`. Calls `show` with a test of them, now and on each change.
function filterBy(items, show) {
  const form = $(".filters");
  const selects = $$("select", form);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => setAddress({ [target.name]: target.value, page: "" }));
  followAddress(() => {
    const state = address();
    for (const select of selects) {
      const chosen = state.get(select.name) ?? "";
      const values = new Set(items.flatMap((item) => item.facets[select.name] ?? []));
      if (chosen) values.add(chosen); // A shared link may ask for what is no longer there.
      select.replaceChildren(select.options[0], ...[...values].sort().map((v) => new Option(v, v)));
      select.value = chosen;
      select.hidden = !values.size;
    }
    const query = state.get("q") ?? "";
    if (form.q.value !== query) form.q.value = query;
    const words = query.toLowerCase().split(/\s+/);
    show((item) => {
      const text = `${item.text} ${Object.values(item.facets).flat().join(" ")}`.toLowerCase();
      return (
        words.every((word) => text.includes(word)) &&
        selects.every(({ name, value }) => !value || item.facets[name]?.includes(value))
      );
    });
  });
}

// Fills the page's table with the rows that fit, a page at a time.
function pagedTable(rows, cellsOf, alsoShow = () => {}) {
  const [status, previous, next] = $(".pager").children;
  const itemOf = (row) => ({ text: `${row.name} ${row.note ?? ""} ${row.message ?? ""}`, facets: row.facets ?? {} });
  filterBy(rows.map(itemOf), (fits) => {
    const found = rows.filter((row) => fits(itemOf(row)));
    const pages = Math.max(1, Math.ceil(found.length / ROWS_PER_PAGE));
    const page = Math.min(pages, Math.max(1, parseInt(address().get("page")) || 1));
    const start = (page - 1) * ROWS_PER_PAGE;
    const shown = found.slice(start, start + ROWS_PER_PAGE);
    const none = element("td", { className: "calm", colSpan: 9 }, "No series to show.");
    const lines = shown.length ? shown.map(cellsOf) : [[none]];
    fillTable($("#rows"), lines);
    $(".pager").hidden = pages === 1;
    status.textContent = `${start + 1} to ${start + shown.length} of ${found.length.toLocaleString("en")}`;
    for (const [button, to] of [[previous, page - 1], [next, page + 1]]) {
      button.disabled = to < 1 || to > pages;
      button.onclick = () => {
        setAddress({ page: to });
        $(".filters").scrollIntoView();
      };
    }
    alsoShow(shown);
  });
}

// Shows the cards of a list that fit: at first only a few, if the list says so.
function showCards(list, fits = () => true) {
  const cards = $$("[data-facets]", list);
  const found = cards.filter((card) => fits(cardItem(card)));
  const shown = new Set(found.slice(0, Number(list.dataset.first) || found.length));
  for (const card of cards) card.hidden = !shown.has(card);
  for (const note of $$("[data-none]", list)) note.hidden = found.length > 0;
  list.hidden = "optional" in list.dataset && !found.length;
  for (const more of $$(".more", list)) {
    more.hidden = shown.size === found.length;
    more.textContent = `Show ${found.length - shown.size} more`;
    more.onclick = () => {
      delete list.dataset.first;
      showCards(list, fits);
    };
  }
}

function cardItem(card) {
  const { name, search, facets } = card.dataset;
  return { name, text: `${card.textContent} ${search}`, facets: JSON.parse(facets) };
}

$$("tbody").forEach(labelCells);
for (const night of $$(".night")) night.title = night.ariaLabel;

// The keyboard can scroll only what it can reach.
const overflow = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const box = target.parentElement;
    box.scrollWidth > box.clientWidth ? (box.tabIndex = 0) : box.removeAttribute("tabindex");
  }
});
for (const table of $$(".scroll > table")) overflow.observe(table);

for (const button of $$(".copy")) {
  button.onclick = async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // A page on plain HTTP has no clipboard.
    }
  };
}
