// The list of rows and its filters. Only the rows in sight are in the document.

const ROW_HEIGHT = 50;
const textsOf = (named) => named.map(([, text]) => text);
const hasStatus = (row, status) => (status === "wrong" ? row.wrong : row.status === status);

class RowList {
  #statuses = new Set();
  #subset = null;
  #shown = run.rows;
  #chosen = null;

  constructor() {
    for (const status of [...STATUSES, "wrong"]) {
      const count = run.rows.filter((row) => hasStatus(row, status)).length;
      if (count) $("chips").append(this.#chip(status, count));
    }
    $("search").oninput = () => this.#filter();
    $("rows").onscroll = () => this.#draw();
    $("rows").append(h("div"));
    new ResizeObserver(() => this.#draw()).observe($("rows"));
    this.#filter();
  }

  /** Keep to the given row numbers, until the chip that says so is pressed. */
  narrow(label, rows) {
    const widen = () => {
      $("subset")?.remove();
      this.#subset = null;
      this.#filter();
      $("rows").focus();
    };
    widen();
    $("chips").append(h("button.clip", { id: "subset", "aria-pressed": true, onclick: widen }, `✕ ${label}`));
    this.#subset = rows;
    this.#filter();
  }

  mark(row) {
    this.#chosen = row;
    const index = this.#shown.indexOf(row);
    if (index >= 0) {
      const { scrollTop, clientHeight } = $("rows");
      const top = index * ROW_HEIGHT;
      $("rows").scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    }
    this.#draw();
  }

  move(by) {
    const index = this.#shown.indexOf(this.#chosen) + by;
    const row = this.#shown[Math.max(0, Math.min(index, this.#shown.length - 1))];
    if (row) go(row);
  }

  #chip(status, count) {
    const onclick = () => {
      if (!this.#statuses.delete(status)) this.#statuses.add(status);
      chip.setAttribute("aria-pressed", this.#statuses.has(status));
      this.#filter();
    };
    const chip = h(`button.${status}`, { onclick, "aria-pressed": false }, `${number(count)} ${status}`);
    return chip;
  }

  #filter() {
    const query = $("search").value.trim().toLowerCase();
    const statuses = [...this.#statuses];
    const mentions = (row) =>
      `#${row.row}` === query ||
      [...textsOf(row.inputs), ...textsOf(row.outputs), ...row.failures].some((text) => text.toLowerCase().includes(query));
    this.#shown = run.rows.filter((row) =>
      (!statuses.length || statuses.some((status) => hasStatus(row, status))) &&
      (!this.#subset || this.#subset.has(row.row)) &&
      (!query || mentions(row)));
    $("count").textContent = `${number(this.#shown.length)} of ${counted(run.rows.length, "row")}`;
    $("rows").firstChild.style.height = `${this.#shown.length * ROW_HEIGHT}px`;
    $("rows").scrollTop = 0;
    this.#draw();
  }

  #draw() {
    const box = $("rows");
    const first = Math.floor(box.scrollTop / ROW_HEIGHT);
    const inSight = this.#shown.slice(first, first + Math.ceil(box.clientHeight / ROW_HEIGHT) + 1);
    box.firstChild.replaceChildren(...inSight.map((row, offset) => this.#option(row, first + offset)));
    if (inSight.includes(this.#chosen)) box.setAttribute("aria-activedescendant", `option-${this.#chosen.row}`);
    else box.removeAttribute("aria-activedescendant");
  }

  #option(row, index) {
    const attributes = {
      id: `option-${row.row}`,
      role: "option",
      "aria-selected": row === this.#chosen,
      "aria-posinset": index + 1,
      "aria-setsize": this.#shown.length,
      style: { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` },
      onclick: () => go(row),
    };
    const brief = (texts) => joined(...texts).slice(0, 100);
    return h(
      "div",
      attributes,
      h("div.line", h("b", `#${row.row}`), rowBadges(row), h("span.clip", brief(row.failures.length ? row.failures : textsOf(row.outputs)))),
      h("div.quiet.clip", brief(textsOf(row.inputs))),
    );
  }
}
