// The large view, and the ticks. A tab keeps its ticks while it goes from page to page. It builds on live.js.
"use strict";

const ticked = new Set(JSON.parse(sessionStorage.getItem("ticked") ?? "[]"));
const KEYS = { ArrowLeft: "#previous", ArrowRight: "#next" };
let moves = Promise.resolve();

function showTicks() {
  for (const box of document.querySelectorAll("[data-tick]")) box.checked = ticked.has(box.dataset.tick);
  $("#ticks").hidden = !ticked.size;
  $("#ticks b").textContent = `${ticked.size.toLocaleString("en")} ticked`;
  sessionStorage.setItem("ticked", JSON.stringify([...ticked]));
}

async function sendTicks(path) {
  const response = await ask(path, { method: "POST", body: JSON.stringify([...ticked]) });
  if (!response.ok) throw new Failed(response.statusText);
  return response;
}

// So that the next list doesn't name what has been discarded.
async function untickWhatHasGone() {
  const sent = [...ticked];
  const there = new Set(await (await sendTicks("dashboard/ticked")).json());
  sent.filter((key) => !there.has(key)).forEach((key) => ticked.delete(key));
  showTicks();
}

async function saveTicks() {
  const list = URL.createObjectURL(await (await sendTicks("dashboard/list")).blob());
  Object.assign(document.createElement("a"), { href: list, download: "discard.txt" }).click();
}

// Each waits for the one before, so that three presses of a key go three pictures on.
function move(findLink, isANewView) {
  moves = moves.then(() => findLink()?.href && go(findLink().search || "?", { isANewView }));
}

function update() {
  const dialog = $("#large");
  if (dialog.children.length && !dialog.open) dialog.showModal();
  if (!dialog.children.length) dialog.close();
  showTicks();
  if (ticked.size) untickWhatHasGone().catch(() => {}); // The banner says why.
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place][href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  move(() => link, !link.matches("#previous, #next"));
});
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.tick) return;
  ticked[target.checked ? "add" : "delete"](target.dataset.tick);
  showTicks();
});
document.addEventListener("keydown", (event) => {
  if (!$("#large").open || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in KEYS && !(event.repeat && $("main").ariaBusy)) move(() => $(KEYS[event.key]), false);
  else if (event.key === " " && !event.target.dataset.tick) moves = moves.then(() => $("#large [data-tick]")?.click());
  else return;
  event.preventDefault();
});
// Escape has closed it. That works with the daemon away, too.
$("#large").addEventListener("close", () => $("#large").open || move(() => $("#close"), true));
$("#save-ticked").addEventListener("click", () => saveTicks().catch(() => {}));
$("#untick").addEventListener("click", () => {
  ticked.clear();
  showTicks();
});
document.addEventListener("shown", update);
update();
