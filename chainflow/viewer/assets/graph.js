// The graph of steps. Its layout comes with the run.

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** `look` gives a step's {tone, caption, bar, onclick}. */
function graphCard(look) {
  return h("section", { "aria-label": "Graph" }, h("div.scroll", graph(run.graph, look)));
}

function graph({ width, height, boxes, arrows }, look) {
  const head = svg("marker", { id: "head", overflow: "visible" }, svg("path", { d: "M-5-3L-1 0-5 3" }));
  const paths = arrows.map((d) => svg("path", { d, "marker-end": "url(#head)" }));
  return h(
    "div.graph",
    { style: { width: `${width}px`, height: `${height}px` } },
    svg("svg", { width, height, "aria-hidden": true }, head, ...paths),
    boxes.map((each) => box(each, look)),
  );
}

function box({ step, x, y, width, height, inner }, look) {
  const { tone, caption, bar, onclick } = look(step);
  const { needs } = outlines.get(step);
  const title = joined(step, caption, needs.length && `needs ${needs.join(", ")}`);
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  const node = h(
    `button.node.${tone}`,
    { onclick, title, "data-step": step },
    h("b.clip", step.split(".").at(-1)),
    h("span.quiet.clip", caption),
    bar,
  );
  return h(inner ? "div.frame" : "div", { style }, node, inner && graph(inner, look));
}

const outlines = new Map(run.steps.map((step) => [step.name, step]));
