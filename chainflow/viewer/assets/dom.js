// Building blocks. Text reaches the page only through `append`, so it is never read as markup.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("run").textContent);

/** An element from "tag.class.class", optional attributes, and children. Falsy ones are dropped. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const duration = (s) => (s < 1 ? `${(s * 1000).toFixed(s < 0.01 ? 1 : 0)} ms` : `${s.toFixed(1)} s`);
const percent = (share) => `${share * 100}%`;
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const badge = (tone, text = tone) => h(`span.badge.${tone}`, text);
const quiet = (...parts) => h("span.quiet", joined(...parts));
const card = (title, ...body) => h("section.stack", h("h3", title), body);

function tokens([prompt, reused, output]) {
  const saved = reused ? ` (${number(reused)} reused)` : "";
  return `${counted(prompt, "token")} in${saved}, ${number(output)} out`;
}

/** A <details> whose body is built when it is first opened. */
function fold(kind, summary, body) {
  const details = h(`details.${kind}`, h("summary", summary));
  details.addEventListener("toggle", () => details.append(body()), { once: true });
  return details;
}

/** The first of many items, and a button for the next ones. */
function some(items, render, from = 0) {
  const to = from + 50;
  const shown = items.slice(from, to).flatMap((item) => render(item));
  if (to >= items.length) return shown;
  const onclick = () => {
    const next = some(items, render, to);
    more.replaceWith(...next);
    next[0].tabIndex = -1;
    next[0].focus();
  };
  const more = h("button", { onclick }, `Show more (${number(items.length - to)} left)`);
  return [...shown, more];
}
