// Files as tiles, sized and coloured by the test time that an edit would select.

const HEAT = [[0.01, "under 1%"], [0.05, "1–5%"], [0.25, "5–25%"], [0.75, "25–75%"], [Infinity, "over 75%"]];
const HEADING = 18;
// Smaller tiles are merged, which bounds their number whatever the project's size.
const SMALLEST_AREA = 450;
const FEWEST_TILES = 100;
const MEASURES = {
  method: {
    of: (file) => file.method ?? 0,
    text: "The test time that changing one of a file’s methods selects, on average.",
  },
  whole: {
    of: (file) => file.micros,
    text: "The test time that changing all of a file selects, including what runs as it loads.",
  },
};

function folderTree(files, measure) {
  const folder = (name, parent) => ({ name, parent, value: 0, files: 0, peak: 0, children: new Map() });
  const root = folder("All files");
  for (const file of files.filter((file) => measure(file) > 0)) {
    const [value, names] = [measure(file), file.path.split("/")];
    const leaf = { name: names.pop(), file, value, files: 1, peak: value };
    let node = root;
    for (const name of names.map((name) => `${name}/`)) {
      if (!node.children.has(name)) node.children.set(name, folder(name, node));
      node = node.children.get(name);
    }
    node.children.set(leaf.name, leaf);
    for (; node; node = node.parent) {
      Object.assign(node, { value: node.value + value, files: node.files + 1, peak: Math.max(node.peak, value) });
    }
  }
  return root;
}

// The squarified layout of Bruls, Huizing and van Wijk. `nodes` are in falling order of value.
function squarify(nodes, { x, y, width, height }) {
  const scale = (width * height) / nodes.reduce((sum, node) => sum + node.value, 0);
  const placed = [];
  for (let start = 0, end = 0; start < nodes.length; start = end) {
    const side = Math.min(width, height);
    let [area, best] = [0, Infinity];
    for (; end < nodes.length; end++) {
      const next = area + nodes[end].value * scale;
      const square = (next / side) ** 2;
      const worst = Math.max((nodes[start].value * scale) / square, square / (nodes[end].value * scale));
      if (worst > best) break;
      [area, best] = [next, worst];
    }
    const [depth, upright] = [area / side, width >= height];
    let offset = 0;
    for (const node of nodes.slice(start, end)) {
      const length = (node.value * scale) / depth;
      placed.push([node, upright ? { x, y: y + offset, width: depth, height: length } : { x: x + offset, y, width: length, height: depth }]);
      offset += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return placed;
}

class Treemap {
  // `floor` is the time that any edit selects. Counting it would make all files look alike.
  constructor(files, total, floor, onFile) {
    Object.assign(this, { files, total, floor, onFile, area: $("#treemap") });
    $("#legend").append(element("span", { className: "key" }, "Share of the suite's time:"));
    $("#legend").append(...HEAT.map(([, text], level) => key(`heat${level}`, text)));
    $("#impact [role=radiogroup]").onchange = () => this.measure();
    this.area.onmouseleave = () => this.point();
    addEventListener("resize", () => this.show(this.folder));
    $("#impact [value=whole]").checked ||= !files.some((file) => file.method > floor);
    this.measure();
  }

  measure() {
    const { of, text } = MEASURES[$("#impact :checked").value];
    $("#measure").textContent = this.floor ? `${text} Add ${this.cost(this.floor)}, which any edit selects.` : text;
    this.show(folderTree(this.files, (file) => of(file) - this.floor));
  }

  show(folder) {
    this.folder = folder;
    const trail = [element("strong", {}, folder.name)];
    for (let above = folder.parent; above; above = above.parent) {
      trail.unshift(link(above.name, this.show.bind(this, above)), " › ");
    }
    $("#trail").replaceChildren(...trail);
    const box = { x: 0, y: 0, width: this.area.clientWidth, height: this.area.clientHeight };
    this.area.replaceChildren(...this.tiles(folder, box));
    this.point();
  }

  point(text = "Click a folder to open it, or a file to look it up.") {
    $("#pointed").textContent = text;
  }

  tiles(folder, box) {
    const nodes = [...folder.children.values()].sort((a, b) => b.value - a.value);
    const small = nodes.findIndex((node) => (node.value / folder.value) * box.width * box.height < SMALLEST_AREA);
    // Opening a merged tile must show something new.
    const kept = Math.max(small, folder === this.folder ? FEWEST_TILES : 0);
    if (small >= 0 && kept < nodes.length - 1) nodes.push(this.merge(nodes.splice(kept), folder));
    nodes.sort((a, b) => b.value - a.value);
    return squarify(nodes, box).flatMap(([node, place]) => {
      let name = node.name;
      while (node.children?.size === 1 && node.files > 1) {
        [node] = node.children.values();
        name += node.name;
      }
      if (!node.children || node.merged || place.width < 60 || place.height < 50) return this.tile(node, name, place);
      const inner = { x: place.x + 2, y: place.y + HEADING, width: place.width - 4, height: place.height - HEADING - 2 };
      return [this.tile(node, name, place, true), ...this.tiles(node, inner)];
    });
  }

  merge(nodes, parent) {
    const sum = (field) => nodes.reduce((sum, node) => sum + node[field], 0);
    const peak = nodes.reduce((peak, node) => Math.max(peak, node.peak), 0);
    const children = new Map(nodes.map((node) => [node.name, node]));
    return { name: count(sum("files"), "more file"), parent, value: sum("value"), files: sum("files"), peak, children, merged: true };
  }

  cost(micros) {
    return `${duration(micros)} (${share(micros, this.total)} of the suite)`;
  }

  tile(node, name, { x, y, width, height }, open = false) {
    const title = node.file ? `${node.file.path}: ${this.cost(node.value)}` : `${name}${node.merged ? "" : ` (${count(node.files, "file")})`}: up to ${this.cost(node.peak)}`;
    const tile = element(
      "button",
      {
        className: open ? "folder" : `heat${HEAT.findIndex(([limit]) => node.value / node.files / this.total < limit)}`,
        title,
        onclick: () => (node.file ? this.onFile(node.file.path) : this.show(node)),
        onmouseenter: () => this.point(title),
        onfocus: () => this.point(title),
      },
      width > 36 && height > 17 && element("span", {}, name.replace(/\.rb$/, "")),
      node.file && width > 36 && height > 33 && element("span", {}, share(node.value, this.total), width > 110 && ` · ${duration(node.value)}`),
    );
    Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    return tile;
  }
}
