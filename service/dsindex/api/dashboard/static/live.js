// Keeps the page current: the roots every second, and the rest when they show a change.
"use strict";

const TICK_MS = 1000;
// The figures cost the daemon real work, so it spends at most about a tenth of its time on them.
const REST_FACTOR = 10;
const $ = (selector, within = document) => within.querySelector(selector);

let shownFor = $("#roots").dataset.seen;
let restUntil = 0;

async function fetchPart(path, selector) {
  // Through `origin`, since fetch refuses a page address that holds a password.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(20_000) });
  return $(selector, new DOMParser().parseFromString(await response.text(), "text/html"));
}

function swap(selector, fresh) {
  for (const open of document.querySelectorAll("details[open]")) {
    $(`#${open.id}`, fresh)?.setAttribute("open", "");
  }
  if (!fresh.isEqualNode($(selector))) $(selector).replaceWith(fresh);
}

async function refresh() {
  swap("#roots", await fetchPart("dashboard/roots", "#roots"));
  const seen = $("#roots").dataset.seen;
  const started = performance.now();
  if ((seen !== shownFor || $("main").dataset.unfinished > 0) && started > restUntil) {
    swap("main", await fetchPart(location.search, "main"));
    shownFor = seen;
    restUntil = started + REST_FACTOR * (performance.now() - started);
  }
}

async function tick() {
  if (!document.hidden) {
    $("#silent").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(tick, TICK_MS);
}

setTimeout(tick, TICK_MS);
$("form").addEventListener("change", (event) => {
  if (event.target.name === "policy") document.querySelectorAll(".own").forEach((control) => control.remove());
  if (event.target.matches("select, [type=checkbox]")) $("form").requestSubmit();
});
