// The grader's desk: one candidate at a time, or a grid of them.

import { picture, request } from "./api.js";
import { CommentField } from "./comment.js";
import { $, counted, element, write } from "./elements.js";
import { arrangePanels, draw, newFigure, setScaleBar } from "./figures.js";

const AHEAD = 4;
const GRID_COLUMNS = 6;
const GRID_SIZE = 24;
// A grader who takes longer has left the desk.
const MAX_SECONDS = 300;
// Nobody sees a whole grid in less, so a second rejection this soon is a slip of the finger.
const GLANCE_MS = 600;

const label = (id, text) => write($(id).querySelector("span"), text);

export class Desk {
  view = 0;
  stretch = 0;
  cursor = -1;
  sheet = null; // The grid's items, while it is open.
  original = null; // The item whose neighbours the grid shows, if it does.
  trouble = "";
  #visited = new Set();
  #pictured = null; // The item or the sheet whose pictures are on the screen.
  #picturedAt = 0;
  #glancing = null; // The sheet that a rejection has just brought up.
  #turn = 0;

  // `changed` is to call `showStanding`.
  constructor(list, items, gradebook, changed) {
    Object.assign(this, { list, items, gradebook, changed, grades: Object.keys(list.scale) });
    this.comment = new CommentField($("comment"), gradebook, changed);
    $("like").hidden = list.mocks || items.length < 2;
    $("scale").hidden = !list.field;
    if (list.field) setScaleBar($("scale"), list.field);
    arrangePanels($("single"), list.panels.length - 1);
    const axes = list.north_up ? ", north up, east left" : "";
    $("orientation").textContent = list.field ? `${list.field.toFixed(1)}″ wide${axes}.` : "";
    for (const [grade, meaning] of Object.entries(list.scale)) {
      const name = grade.length > 1 ? grade : `Grade ${grade}`;
      const button = element("button", element("kbd", grade[0]), name, element("small", meaning));
      $("grades").append(Object.assign(button, { value: grade, onclick: () => this.grade(grade) }));
    }
  }

  resume() {
    const last = this.gradebook.places.get(this.gradebook.lastGrades()?.changes[0].key) ?? -1;
    this.goTo(this.ungraded(last + 1, 1)[0] ?? Math.max(last, 0));
  }

  get item() {
    return this.items[this.at];
  }

  // Whether the pictures on the screen are those that a key would grade.
  get ready() {
    return this.#pictured === (this.sheet ?? this.item);
  }

  // The places of the next items with no grade, going round to the start.
  ungraded(from, count, keptToo = true) {
    const found = [];
    for (let step = 0; step < this.items.length && found.length < count; step++) {
      const at = (from + step) % this.items.length;
      const { grade, kept } = this.gradebook.of(this.items[at].key);
      if (!grade && (keptToo || !kept)) found.push(at);
    }
    return found;
  }

  unsorted(count) {
    return this.ungraded(0, count, false).map((at) => this.items[at]);
  }

  // Another tab may have graded or kept some of the grid since it was opened.
  rest() {
    return this.sheet
      .map(({ key }) => key)
      .filter((key) => !this.gradebook.of(key).grade && !this.gradebook.of(key).kept);
  }

  // Fetches the pictures of the first of these that could come next.
  prefetch(keys) {
    const movable = keys.filter((key) => this.#isMovable(this.items[this.gradebook.places.get(key)]));
    const stretch = this.list.stretches[this.stretch];
    return Promise.all(movable.slice(0, this.sheet ? GRID_SIZE : AHEAD).map((key) => picture(key, stretch)));
  }

  // What was kept comes next, and then these. What has been looked at stays in its place, for going back.
  bringForward(keys) {
    const { items, gradebook } = this;
    const places = this.ungraded(this.at + 1, items.length).filter((at) => this.#isMovable(items[at]));
    const movable = new Map(places.map((at) => [items[at].key, items[at]]));
    const kept = [...movable.keys()].filter((key) => gradebook.of(key).kept);
    const order = new Set([...kept, ...keys.filter((key) => movable.has(key)), ...movable.keys()]);
    [...order].forEach((key, turn) => {
      items[places[turn]] = movable.get(key);
      gradebook.places.set(key, places[turn]);
    });
  }

  #isMovable(item) {
    return item && !this.#visited.has(item) && !this.sheet?.includes(item) && !this.gradebook.of(item.key).grade;
  }

  goTo(at) {
    this.comment.save();
    this.at = (at + this.items.length) % this.items.length;
    this.show();
  }

  seconds() {
    return Math.min((performance.now() - this.#picturedAt) / 1000, MAX_SECONDS);
  }

  grade(grade) {
    if (this.sheet || !this.ready) return;
    this.gradebook.grade(this.item.key, grade, this.seconds());
    this.goTo(this.ungraded(this.at + 1, 1)[0] ?? this.at);
  }

  undo() {
    const last = this.gradebook.lastGrades();
    if (!last) return;
    this.gradebook.undo(last);
    this.original = null;
    const places = last.changes.map(({ key }) => this.gradebook.places.get(key));
    this.sheet = places.length > 1 ? places.map((at) => this.items[at]) : null;
    this.goTo(places[0]);
  }

  async openSimilar(open) {
    if (!open) return this.#leaveSimilar();
    if (this.sheet || !this.ready || $("like").hidden) return;
    const [{ item }, turn] = [this, this.#turn];
    const keys = await request(`similar/${item.key}`).catch((error) => error);
    // The grid would hide a comment that has been started since, whose next letters would act as keys.
    if (turn !== this.#turn || this.comment.focused) return;
    if (keys instanceof Error) return (this.trouble = `No neighbours. ${keys.message}`), this.changed();
    this.sheet = keys.map((key) => this.items[this.gradebook.places.get(key)]);
    [this.original, this.cursor] = [item, -1];
    this.goTo(this.at);
  }

  #leaveSimilar() {
    this.sheet = this.original = null;
    this.bringForward([]);
    this.goTo(this.ungraded(this.at, 1)[0] ?? this.at);
  }

  openGrid(open) {
    if (this.original) return this.#leaveSimilar();
    const sheet = open ? this.unsorted(GRID_SIZE) : [];
    this.sheet = sheet.length ? sheet : null;
    this.cursor = -1;
    this.goTo(this.ungraded(0, 1)[0] ?? this.at);
  }

  keep(item) {
    if (!item || !this.ready) return;
    const { grade, kept } = this.gradebook.of(item.key);
    if (!grade) this.gradebook.keep(item.key, !kept);
  }

  get canReject() {
    return Boolean(this.sheet) && this.ready && this.#glancing !== this.sheet;
  }

  rejectRest() {
    if (!this.canReject) return;
    const rest = this.rest();
    if (rest.length) this.gradebook.reject(rest, this.grades.at(-1), this.seconds() / this.sheet.length);
    this.openGrid(true);
    this.#glancing = this.sheet;
  }

  move(across, down = 0) {
    if (!this.sheet) return across && this.goTo(this.at + across);
    const wanted = this.cursor < 0 ? 0 : this.cursor + across + down * GRID_COLUMNS;
    if (wanted >= 0 && wanted < this.sheet.length) this.cursor = wanted;
    this.changed();
  }

  cycle(setting, choices) {
    this[setting] = (this[setting] + 1) % choices.length;
    this.show();
  }

  async show() {
    const [turn, stretch] = [++this.#turn, this.list.stretches[this.stretch]];
    this.#visited.add(this.item);
    this.gradebook.steered = this.list.steers || Boolean(this.original);
    const wanted = (this.original ? [...this.sheet, this.original] : (this.sheet ?? [this.item])).map(({ key }) => picture(key, stretch));
    const next = this.sheet && !this.original ? this.unsorted(2 * GRID_SIZE) : this.ungraded(this.at + 1, AHEAD).map((at) => this.items[at]);
    for (const { key } of next) picture(key, stretch);
    // The last galaxy must not stand in for one that is slow to come. One that is here shows no blank.
    if (!this.ready) this.#draw(null);
    const strips = await Promise.all(wanted).catch((error) => error);
    if (turn !== this.#turn) return;
    const failed = strips instanceof Error;
    this.trouble = failed ? `No picture. ${strips.message}` : "";
    if (failed) setTimeout(() => turn === this.#turn && this.show(), 1000);
    else if (!this.ready) this.#startLooking();
    this.#draw(failed ? null : strips);
  }

  #startLooking() {
    const { sheet } = this;
    this.#picturedAt = performance.now();
    if (sheet) setTimeout(() => this.#glancing === sheet && ((this.#glancing = null), this.changed()), GLANCE_MS);
  }

  #draw(strips) {
    this.#pictured = strips && (this.sheet ?? this.item);
    if (this.sheet) this.#drawGrid(strips ?? []);
    else this.#drawOne(strips?.[0]);
    $("single").hidden = $("one").hidden = Boolean(this.sheet);
    $("grid").hidden = $("many").hidden = !this.sheet;
    this.changed();
  }

  #drawOne(strip) {
    draw($("large"), strip, this.view, this.list.panels[this.view]);
    const small = this.list.panels.map((name, panel) => {
      const figure = newFigure(() => ((this.view = panel), this.show()));
      draw(figure, strip, panel, name);
      return figure;
    });
    $("panels").replaceChildren(...small.toSpliced(this.view, 1));
    $("place").textContent = strip ? `Candidate ${counted(this.at + 1)} of ${counted(this.items.length)}` : "Waiting for the picture…";
    $("caption").textContent = this.item.caption;
    $("others").textContent = this.item.others.join("\n");
    $("one").classList.toggle("waiting", !strip);
  }

  #drawGrid(strips) {
    const figures = this.sheet.map((item, place) => {
      const figure = newFigure(() => this.keep(item));
      draw(figure, strips[place], this.view);
      return Object.assign(figure, { title: item.caption });
    });
    $("grid").replaceChildren(...figures);
    $("heading").textContent = this.original ? `Most like candidate ${counted(this.at + 1)}` : "Fast rejection";
    $("original").hidden = !this.original;
    draw($("original"), strips[this.sheet.length], this.view);
  }

  // `failing` is whether the steps that wait cannot be sent.
  showStanding(failing) {
    const { gradebook, items, item, ready } = this;
    const graded = items.reduce((sum, { key }) => sum + Boolean(gradebook.of(key).grade), 0);
    Object.assign($("bar"), { max: items.length, value: graded });
    write($("progress"), `${counted(graded)} of ${counted(items.length)} graded`);
    $("done").hidden = graded < items.length || items.some(({ key }) => gradebook.isWaiting(key));

    const { grade, kept } = gradebook.of(item.key);
    const verdict = grade || (kept ? "Kept" : "");
    write($("verdict"), verdict && verdict + (failing && gradebook.isWaiting(item.key) ? ", not saved" : ""));
    for (const button of $("grades").children) {
      button.ariaPressed = button.value === grade;
      button.disabled = !ready;
    }
    this.comment.show(item.key, ready);
    const last = gradebook.lastGrades()?.changes;
    $("undo").disabled = !last;
    label("undo", last ? `Undo the last ${last.length > 1 ? `${last.length} × ` : ""}“${last[0].grade}”` : "Undo");
    label("stretch", `Stretch: ${this.list.stretches[this.stretch]}`);
    label("view", `View: ${this.list.panels[this.view]}`);
    label("like", this.original ? "Back to the candidate" : "More like this");
    $("like").disabled = !this.original && Boolean(this.sheet || !ready);
    $("mode").hidden = Boolean(this.original);
    label("mode", this.sheet ? "One by one" : "Grid, for fast rejection");
    $("mode").disabled = !this.sheet && !this.unsorted(1).length;
    if (this.sheet) this.#markGrid();
  }

  #markGrid() {
    label("reject", this.ready ? `Reject ${this.rest().length} and go on` : "Waiting for the pictures…");
    $("reject").disabled = !this.canReject;
    [...$("grid").children].forEach((figure, place) => {
      const { grade, kept } = this.gradebook.of(this.sheet[place]?.key);
      figure.dataset.standing = grade || (kept ? "Kept" : "");
      figure.classList.toggle("kept", kept && !grade);
      figure.classList.toggle("graded", Boolean(grade));
      figure.classList.toggle("cursor", place === this.cursor);
    });
  }
}
