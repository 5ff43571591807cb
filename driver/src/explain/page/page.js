// Brings to life each section that is not yet live. A notebook may hold many, and may run this for each of them.
document.querySelectorAll(".kdrv-explain .kdrv-panes:not(.kdrv-live)").forEach((panes) => {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const [source, code] = panes.children;
  const lines = [...source.querySelectorAll("[data-line]")];
  const views = [...code.children];
  const buttons = new Map();
  const status = make("p", { role: "status" });
  let view, chosen;

  // Scrolls the pane alone: `scrollIntoView` would move the notebook too.
  const reveal = (pane, row, room = row.offsetHeight) => {
    const top = row.offsetTop - pane.scrollTop;
    if (top < 0 || top + room > pane.clientHeight) pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
  };

  const light = () => {
    panes.querySelectorAll(".kdrv-lit").forEach((row) => row.classList.remove("kdrv-lit"));
    const title = view.firstElementChild.textContent;
    status.textContent = `${title}. Choose a line of the source, with a click or the arrow keys.`;
    if (!chosen) return [];
    const rows = [...view.querySelectorAll(`[data-at~="${chosen.dataset.line}"]`)];
    [chosen, ...rows].forEach((row) => row.classList.add("kdrv-lit"));
    const number = chosen.dataset.line.split(":")[1];
    status.textContent = `${title}. From line ${number}: ${rows.length} ${rows.length === 1 ? "line" : "lines"}.`;
    return rows;
  };

  const follow = () => light().slice(0, 1).forEach((row) => reveal(code, row, code.clientHeight / 2));

  const show = (wanted) => {
    view = wanted;
    for (const each of views) {
      each.hidden = each !== view;
      buttons.get(each).ariaPressed = each === view;
    }
    code.scrollTo(0, 0);
    follow();
  };

  const choose = (line) => {
    chosen = line;
    for (const each of lines) {
      each.ariaPressed = each === line;
      each.tabIndex = each === line ? 0 : -1;
    }
    reveal(source, line);
  };

  for (const kind of ["Stage", "Pass"]) {
    const row = make("div", { className: "kdrv-choices", role: "group", ariaLabel: kind });
    for (const each of views.filter((each) => each.dataset.kind === kind)) {
      buttons.set(each, make("button", { type: "button", textContent: each.dataset.name, onclick: () => show(each) }));
      row.append(buttons.get(each));
      each.open = each.firstElementChild.hidden = true;
    }
    if (!row.firstChild) continue;
    row.prepend(make("b", { textContent: kind }));
    panes.before(row);
  }
  panes.before(status);

  lines.forEach((line, position) => {
    Object.assign(line, { role: "button", ariaPressed: false, tabIndex: position ? -1 : 0 });
    line.onclick = () => {
      choose(line);
      follow();
    };
    line.onkeydown = (event) => {
      const moves = { ArrowUp: position - 1, ArrowDown: position + 1, Home: 0, End: lines.length - 1 };
      const target = { ...moves, Enter: position, " ": position }[event.key];
      if (target === undefined || event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      lines[target]?.click();
      lines[target]?.focus();
    };
  });

  Object.assign(code, { tabIndex: 0, role: "region", ariaLabel: "Code" });
  code.onclick = (event) => {
    const place = event.target.closest("[data-at]")?.dataset.at.split(" ")[0];
    const line = lines.find((line) => line.dataset.line === place);
    if (!line) return;
    choose(line);
    light();
  };

  // JupyterLab would take the arrow keys and Enter for its cells.
  panes.parentElement.dataset.lmSuppressShortcuts = "true";
  panes.classList.add("kdrv-live");
  show(views.findLast((each) => each.dataset.kind === "Stage"));
});
