// Keeps the page current, and applies the form in place, so that the focus stays where it is. Links need no script.
"use strict";

const TICK_MS = 1000;
// The figures cost the daemon real work, so it spends at most about a tenth of its time on them.
const REST_FACTOR = 10;
const $ = (selector, within = document) => within.querySelector(selector);

let shownSearch = location.search;
let restUntil = 0;
let formsSent = 0;
let formsAnswered = 0;

async function fetchPage(path) {
  // Through `origin`, since fetch refuses a page address that holds a password.
  const url = new URL(path + location.search, location.origin + location.pathname);
  const response = await fetch(url, { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(60_000) });
  if (response.status === 401) $("#refused").hidden = false;
  if (!response.headers.get("Content-Type").startsWith("text/html")) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Makes `old` like `fresh`, and keeps every node that both have: focus, scrolling and typed text live in those.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType !== Node.ELEMENT_NODE) return fresh;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const keyOf = (node) => `${node.nodeName} ${node.id} ${node.dataset?.key}`;
  const spare = [...old.childNodes];
  const wanted = [...fresh.childNodes].map((child) => {
    const place = spare.findIndex((each) => keyOf(each) === keyOf(child));
    return place < 0 ? child : morph(spare.splice(place, 1)[0], child);
  });
  [...old.childNodes].filter((child) => !wanted.includes(child)).forEach((child) => child.remove());
  wanted.forEach((child, place) => child === old.childNodes[place] || old.insertBefore(child, old.childNodes[place]));
  return old;
}

function show(page, ...selectors) {
  const focused = document.activeElement;
  for (const selector of selectors) morph($(selector), $(selector, page));
  focused.focus({ preventScroll: true }); // It loses the focus if it is moved.
}

// What arrives after a form has been sent is about an address that is no longer the page's.
async function refresh() {
  const sentBefore = formsSent;
  const roots = await fetchPage("dashboard/roots");
  if (formsSent !== sentBefore || formsAnswered !== sentBefore) return;
  show(roots, "#roots");
  const started = performance.now();
  if ($("#roots").dataset.seen === $("main").dataset.seen || started < restUntil) return;
  const page = await fetchPage("");
  if (formsSent === sentBefore) show(page, "main");
  restUntil = started + REST_FACTOR * (performance.now() - started);
}

async function tick() {
  if (!document.hidden) {
    const isAnswered = await refresh().then(() => true, () => false);
    $("#silent").hidden = isAnswered || !$("#refused").hidden;
  }
  if ($("#refused").hidden) setTimeout(tick, TICK_MS);
}

async function send() {
  const values = [...new FormData($("form"))].filter(([, value]) => value);
  history.pushState(null, "", `${location.origin}${location.pathname}?${new URLSearchParams(values)}`);
  shownSearch = location.search;
  const number = ++formsSent;
  $("main").ariaBusy = true;
  try {
    const page = await fetchPage("");
    if (number === formsSent) show(page, "#roots", "form", "main");
  } catch {
    $("main").dataset.seen = ""; // so that the next tick tries again
  } finally {
    formsAnswered = Math.max(formsAnswered, number);
  }
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
$("form").addEventListener("change", (event) => {
  if (event.target.name === "policy") document.querySelectorAll(".own").forEach((control) => control.remove());
  if (event.target.matches("select, [type=checkbox]")) send();
});
$("#refused a").addEventListener("click", (event) => {
  event.preventDefault();
  location.reload();
});
addEventListener("popstate", () => location.search === shownSearch || location.reload());
addEventListener("pageshow", (event) => event.persisted && location.reload());
setTimeout(tick, TICK_MS);
