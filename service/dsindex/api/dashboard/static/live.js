// Keeps the page current, and changes the view in place, so that the focus stays where it is. Links need no script.
"use strict";

const TICK_MS = 1000;
const SILENT_AFTER_MS = 8000;
const LINKS_EVERY_MS = 5000;
// The figures cost the daemon real work, so it spends at most about a tenth of its time on them.
const REST_FACTOR = 10;
const $ = (selector, within = document) => within.querySelector(selector);

let wanted = null; // a view that the user has asked for, and that has not come yet
let requests = 0;
let isRefreshing = false;
let restUntil = 0;
let shownAt = performance.now();

class Failed extends Error {}

function urlOf(path) {
  return new URL(path, location.origin + location.pathname);
}

async function ask(path, options = {}) {
  const response = await fetch(urlOf(path), { headers: { "X-Requested-With": "fetch" }, ...options });
  if (response.status === 401) $("#refused").hidden = false;
  return response;
}

async function fetchPage(path, options) {
  const response = await ask(path, options);
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) throw new Failed(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Makes `old` like `fresh`, and keeps every node that both have: focus, scrolling and typed text live in those.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType !== Node.ELEMENT_NODE) return fresh;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if ((name === "open" && value === null) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const keyOf = (node) => `${node.nodeName} ${node.id} ${node.dataset?.key}`;
  const spare = [...old.childNodes];
  const kept = [...fresh.childNodes].map((child) => {
    const place = spare.findIndex((each) => keyOf(each) === keyOf(child));
    return place < 0 ? child : morph(spare.splice(place, 1)[0], child);
  });
  [...old.childNodes].filter((child) => !kept.includes(child)).forEach((child) => child.remove());
  kept.forEach((child, place) => child === old.childNodes[place] || old.insertBefore(child, old.childNodes[place]));
  return old;
}

function show(page, ...selectors) {
  const focused = document.activeElement;
  for (const selector of selectors) morph($(selector), $(selector, page));
  focused.focus({ preventScroll: true }); // It loses the focus if it is moved.
}

// The daemon's record of the view decides what the address is.
function settle(isANewView) {
  const address = urlOf($("main").dataset.address.replace(/^\?$/, ""));
  if (address.search !== location.search) {
    if (isANewView) history.pushState(null, "", address);
    else history.replaceState(null, "", address + location.hash);
  }
  shownAt = performance.now();
  document.dispatchEvent(new Event("shown"));
}

// What has been typed since the form was sent stays.
function showForm(page, sent) {
  const typed = [...new FormData($("form"))].filter(([name, value]) => sent.has(name) && sent.get(name) !== value);
  show(page, "form");
  $("form").reset();
  for (const [name, value] of typed) $("form").elements[name].value = value;
  $("form .notice")?.scrollIntoView({ block: "nearest" });
}

async function go(search, { form = null, isANewView = true } = {}) {
  const number = ++requests;
  wanted = () => go(search, { form, isANewView });
  $("main").ariaBusy = true;
  try {
    const page = await fetchPage(search);
    if (number !== requests) return;
    show(page, "#roots", "main", "#large");
    if (form) showForm(page, form);
    [wanted, $("#failed").hidden] = [null, true];
    settle(isANewView);
  } catch (error) {
    if (number !== requests) return;
    $("main").ariaBusy = null;
    if (error instanceof Failed) [wanted, $("#failed").hidden] = [null, false];
  }
}

async function refresh() {
  const [number, started] = [requests, performance.now()];
  isRefreshing = true;
  try {
    const page = await fetchPage(location.search);
    if (number !== requests) return;
    show(page, "main", "#large");
    settle(false);
  } catch (error) {
    if (error instanceof Failed) $("#failed").hidden = false;
  } finally {
    [isRefreshing, restUntil] = [false, started + REST_FACTOR * (performance.now() - started)];
  }
}

function catchUp() {
  const [main, now] = [$("main"), performance.now()];
  const linksAreDue = "hasLinks" in main.dataset && now > shownAt + LINKS_EVERY_MS;
  const isBehind = $("#roots").dataset.seen !== main.dataset.seen || linksAreDue;
  if (wanted && !main.ariaBusy) wanted();
  else if (!wanted && isBehind && !isRefreshing && now >= restUntil) refresh();
}

// A preview may have failed because the daemon was down. Each gets a few more tries after each silence.
let previewTries = new WeakMap();
function retryPreviews() {
  for (const image of document.images) {
    const tries = previewTries.get(image) ?? 0;
    if (image.complete && !image.naturalWidth && tries < 3) {
      previewTries.set(image, tries + 1);
      image.setAttribute("src", image.getAttribute("src"));
    }
  }
}

async function tick() {
  if (!document.hidden) {
    const number = requests;
    try {
      const roots = await fetchPage("dashboard/roots" + location.search, { signal: AbortSignal.timeout(SILENT_AFTER_MS) });
      if (number === requests) show(roots, "#roots");
      $("#silent").hidden = true;
      retryPreviews();
      catchUp();
    } catch (error) {
      previewTries = new WeakMap();
      $("#silent").hidden = error instanceof Failed;
      if (error instanceof Failed && $("#refused").hidden) $("#failed").hidden = false;
    }
  }
  if ($("#refused").hidden) setTimeout(tick, TICK_MS);
}

function send() {
  const form = new FormData($("form"));
  go("?" + new URLSearchParams([...form].filter(([, value]) => value)), { form });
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
addEventListener("popstate", () => location.search === urlOf($("main").dataset.address).search || location.reload());
addEventListener("pageshow", (event) => event.persisted && location.reload());
if (!new URL(document.URL).password) {
  settle(false);
  setTimeout(tick, TICK_MS);
}
