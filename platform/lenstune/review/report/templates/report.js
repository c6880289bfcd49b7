// The candidates wait in a template, so that only one page's pictures are ever loaded.
// All that the user chooses is in the address, so Back, a reload and a bookmark keep it.
"use strict";

const PAGE_SIZE = 24;
const FILTERS = { all: "*", new: ".is-new", known: ".is-known" };
const START = { page: 1, show: "all", view: 0, rings: 1, threshold: null, rank: null, open: null };
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const entries = [...byId("entries").content.children];
const placeOf = (entry) => Number(entry.dataset.place);
const files = JSON.parse(byId("files").textContent);
const dialog = document.querySelector("dialog");
const stops = sliderRanks();
let state, chosen, cut;

function readAddress() {
  const query = new URLSearchParams(location.search);
  state = { ...START };
  for (const key of Object.keys(START)) {
    const number = Number(query.get(key) || NaN);
    if (number >= 0) state[key] = key === "threshold" ? Math.min(number, 1) : Math.floor(number);
  }
  state.show = byId("filter") && Object.hasOwn(FILTERS, query.get("show")) ? query.get("show") : "all";
  draw();
}

function go(changes, record = "pushState") {
  Object.assign(state, changes);
  draw();
  const query = new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== START[key]));
  if (`${query}` !== location.search.slice(1)) history[record](null, "", `?${query}`);
}

function draw() {
  chosen = entries.filter((entry) => entry.matches(FILTERS[state.show]));
  if (state.threshold !== null) cut = cutAtThreshold(state.threshold);
  else cut = state.rank === null ? null : cutAfterRank(state.rank);
  const opened = chosen.findIndex((entry) => placeOf(entry) === state.open);
  if (opened >= 0) state.page = pageOf(opened);
  else state.open = null;
  state.page = clamp(state.page, 1, pageOf(chosen.length - 1));
  drawChoices();
  drawCut();
  drawGallery();
  drawCloseUp(chosen[opened]);
  drawSaving();
}

const pageOf = (index) => Math.floor(Math.max(index, 0) / PAGE_SIZE) + 1;
const passes = (entry) => !cut || placeOf(entry) <= cut.count;

function drawChoices() {
  const views = document.querySelectorAll("#views input");
  state.view = Math.min(state.view, views.length - 1);
  views[state.view].checked = true;
  if (byId("filter")) byId("filter").value = state.show;
  if (byId("rings")) byId("rings").checked = state.rings;
}

function drawCut() {
  const rank = cut && (ranking.ranks[cut.count - 1] ?? null);
  byId("threshold").value = cut?.threshold ?? "";
  byId("rank").value = rank ?? "";
  byId("slider").max = stops.length - 1;
  byId("slider").value = cut?.count === 0 ? stops.length : stops.findLastIndex((stop) => rank && stop >= rank);
  byId("chosen").hidden = !cut;
  if (cut) yieldOf(cut).forEach((text, n) => (byId("chosen").cells[n].textContent = text));
  byId("not-found").value = "";
}

function drawGallery() {
  const start = (state.page - 1) * PAGE_SIZE;
  const shown = chosen.slice(start, start + PAGE_SIZE);
  const cards = shown.map((entry) => {
    const card = entry.cloneNode(true);
    const views = card.querySelector(".views");
    views.replaceChildren(views.children[state.view]);
    views.addEventListener("click", () => go({ open: placeOf(entry) }));
    card.classList.toggle("below", !passes(entry));
    return card;
  });
  const above = chosen.filter(passes).length;
  if (cut && pageOf(above - 1) === state.page) cards.splice(above - start, 0, cutLine());
  byId("gallery").replaceChildren(...cards);
  byId("place").value = shown.length ? `${start + 1}–${start + shown.length} of ${chosen.length}` : "None";
  byId("previous").disabled = state.page === 1;
  byId("next").disabled = state.page === pageOf(chosen.length - 1);
}

function cutLine() {
  const line = Object.assign(document.createElement("p"), { id: "cut" });
  const [threshold, objects, time, known] = yieldOf(cut);
  const beyond = cut.count - entries.length;
  line.textContent =
    (cut.threshold === null ? `Down to rank ${byId("rank").value}` : `Above ${threshold}`) +
    `: ${objects} object${cut.count === 1 ? "" : "s"}, ${time} to inspect` +
    (known ? `, and ${known} known lenses.` : ".") +
    (beyond > 0 ? ` The gallery ends here, without the last ${counted(beyond)} of them.` : "");
  return line;
}

function drawCloseUp(entry) {
  if (!entry) return dialog.close();
  const card = entry.cloneNode(true);
  card.querySelector(".views").disabled = true;
  if (!passes(entry)) card.querySelector(".result").append(" · below the cut");
  byId("close-up").replaceChildren(card);
  if (!dialog.open) dialog.showModal();
}

// A browser opens a link to a file on disk as text, and saves only what the page itself has made.
function drawSaving() {
  const lines = [0, ...chosen.filter(passes).map(placeOf)];
  const quote = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const writers = { csv: (n) => `${files.csv[n].map(quote).join(",")}\n`, reg: (n) => files.reg[n] };
  const name = [state.show !== "all" && state.show, "candidates", cut && `of_best_${Math.min(cut.count, entries.length)}`];
  byId("saved").textContent = `Save ${counted(lines.length - 1)} as`;
  for (const link of document.querySelectorAll("#save a")) {
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob(lines.map(writers[link.dataset.format]), { type: "application/octet-stream" }));
    link.download = `${name.filter(Boolean).join("_")}.${link.dataset.format}`;
  }
}

function turnPage(step) {
  const before = state.page;
  go({ page: before + step });
  if (state.page !== before && byId("candidates").getBoundingClientRect().top < 0) {
    byId("candidates").scrollIntoView();
  }
}

function stepCloseUp(step) {
  const next = chosen[chosen.findIndex((entry) => placeOf(entry) === state.open) + step];
  if (next) go({ open: placeOf(next) }, "replaceState");
}

function typeCut({ target }) {
  if (!target.reportValidity()) return;
  Object.assign(state, { threshold: null, rank: null, [target.id]: target.value === "" ? null : Number(target.value) });
  draw();
  go(cut ? { page: pageOf(chosen.filter(passes).length - 1) } : {});
  byId("cut")?.scrollIntoView({ block: "nearest" });
}

// An ID may be a number too, so a bare number is a rank only where no ID is that number.
function jump(text) {
  const same = (name) => name.toLowerCase() === text.toLowerCase();
  const rank = Number(text.match(/^#?([\d,]+)$/)?.[1].replaceAll(",", ""));
  const entry =
    entries.find((each) => each.dataset.id === text) ??
    entries.find((each) => [each.dataset.id, ...JSON.parse(each.dataset.names)].some(same)) ??
    entries.find((each) => Number(each.dataset.rank) === rank);
  if (entry) go({ open: placeOf(entry), show: chosen.includes(entry) ? state.show : "all" });
  else byId("not-found").value = `${text} is not among the gallery's ${counted(entries.length)} objects.`;
}

byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
byId("views").addEventListener("change", ({ target }) => go({ view: Number(target.value) }, "replaceState"));
byId("rings")?.addEventListener("change", ({ target }) => go({ rings: Number(target.checked) }, "replaceState"));
byId("filter")?.addEventListener("change", ({ target }) => go({ show: target.value, page: 1 }));
for (const box of [byId("threshold"), byId("rank")]) box.addEventListener("change", typeCut);
// Browsers limit how often the address may change, so it waits until the slider is let go.
byId("slider").addEventListener("input", ({ target }) => {
  Object.assign(state, { threshold: null, rank: stops[target.value] });
  draw();
});
byId("slider").addEventListener("change", () => go({}, "replaceState"));
byId("slider").addEventListener("pointerup", ({ target }) => setTimeout(() => target.blur()));
// The close event comes a frame late, when a redraw could wipe what has been typed since.
// So the pointer and Escape act at once, and it serves only other ways, such as a phone's Back.
dialog.addEventListener("click", ({ target }) => target.matches("dialog, form button") && go({ open: null }));
dialog.addEventListener("close", () => dialog.open || state.open === null || go({ open: null }));
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && dialog.open) {
    event.preventDefault();
    go({ open: null });
  }
  if (target.matches(".typed input") && key === "Enter") {
    // Otherwise the same Enter would press the close-up's button.
    event.preventDefault();
    target.blur();
    if (target.id === "jump" && target.value.trim()) jump(target.value.trim());
  }
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step || target.matches(".typed input, #slider") || event.altKey || event.metaKey) return;
  // The filter and the views would take these keys too. They keep ↑ and ↓.
  if (target.matches("select, [type=radio]")) event.preventDefault();
  if (dialog.open) stepCloseUp(step);
  else if (byId("gallery").getBoundingClientRect().bottom > 0) turnPage(step);
});
window.addEventListener("popstate", readAddress);
// A browser puts its own memory of the choices back once the page has loaded.
window.addEventListener("pageshow", drawChoices);
readAddress();
