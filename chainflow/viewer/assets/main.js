// Which page shows, and the keys. The address keeps the page, so links and Back work.

const main = document.querySelector("main");
const list = new RowList();
let showing = null;

function show() {
  if (showing === location.hash) return;
  showing = location.hash;
  const onlyRow = !location.hash && run.rows.length === 1 && run.rows[0];
  const row = onlyRow || run.rows.find(({ row }) => location.hash === `#row=${row}`);
  const hadFocus = main.contains(document.activeElement);
  main.replaceChildren(h("div.stack", row ? rowPage(row) : runPage()));
  main.scrollTop = 0;
  if (hadFocus) main.focus();
  list.mark(row);
}

function go(row) {
  location.hash = row ? `#row=${row.row}` : "#run";
  show(); // at once, so that a held key moves on from this row
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const isTyping = event.target === $("search") && event.key.length === 1;
    if (!actions[event.key] || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

function enterList() {
  $("rows").focus();
  list.move(0);
}

bindKeys(document, {
  j: () => list.move(1),
  k: () => list.move(-1),
  r: () => go(null),
  t: switchTheme,
  "/": () => $("search").focus(),
});
bindKeys($("search"), { Enter: enterList, ArrowDown: enterList });
bindKeys(main, { Escape: () => $("rows").focus() });
bindKeys($("rows"), {
  ArrowDown: () => list.move(1),
  ArrowUp: () => list.move(-1),
  PageDown: () => list.move(10),
  PageUp: () => list.move(-10),
  Home: () => list.move(-Infinity),
  End: () => list.move(Infinity),
  Enter: () => main.focus(),
});

document.title = `${run.pipeline} · chainflow`;
$("pipeline").textContent = run.pipeline;
$("about").textContent = joined(run.models.join(", "), new Date(run.time).toLocaleString(), `seed ${run.seed}`);
$("theme").onclick = switchTheme;
addEventListener("hashchange", show);
show();
