// Builds the Leaflet layer that web.py describes. Text reaches the page only through
// textContent, so nothing in a user's data is read as HTML.
function (data) {
  const renderer = L.canvas({ tolerance: 2 });
  const layer = L.featureGroup();
  let view;

  const element = (tag, parent, text, style) => {
    const node = L.DomUtil.create(tag, "", parent);
    node.textContent = text;
    node.style.cssText = style || "";
    return node;
  };
  const lines = (texts) => element("div", null, texts.join("\n"), "white-space:pre;font-size:12px");
  const colors = (site) => [...view.fills[site]].map((c) => view.palette[c.charCodeAt(0) - 65]);
  const path = (closed, rings, style) =>
    (closed ? L.polygon : L.polyline)(rings, { renderer, ...style }).addTo(layer);

  // A circle cut into equal slices, which run clockwise from the top.
  const Pie = L.CircleMarker.extend({
    _updatePath() {
      L.CircleMarker.prototype._updatePath.call(this);
      const slices = this.options.slices;
      if (slices.length < 2 || !renderer._drawing || this._empty()) return;
      const { x, y } = this._point;
      const angle = (k) => 2 * Math.PI * (k / slices.length - 0.25);
      const context = renderer._ctx;
      slices.forEach((color, k) => {
        if (color === slices[k - 1]) return;
        let end = k;
        while (slices[end] === color) end++;
        context.beginPath();
        context.moveTo(x, y);
        context.arc(x, y, this._radius, angle(k), angle(end));
        context.fillStyle = color;
        context.fill();
      });
    },
  });

  const describe = (site) => {
    const facts = data.facts.map(([name, values]) => `${name}: ${values[site]}`);
    const role = view.onTop && view.legend.find(([, color]) => color === colors(site)[0]);
    return lines(role ? [...facts, role[0]] : facts);
  };

  for (const [block, closed, rings] of data.outlines) {
    path(closed, rings, { color: "#444", weight: 1, fillOpacity: 0, block });
  }
  const areas = data.areas.map(([site, closed, rings]) =>
    path(closed, rings, { color: "#444", weight: closed ? 0.5 : 3, site }),
  );
  const withoutDot = new Set(data.withoutDot);
  const radius = Math.max(2, Math.min(6, 200 / Math.sqrt(data.sites.length)));
  const style = { renderer, color: "#333", weight: 0.5, stroke: radius > 3, fillOpacity: 1 };
  const dots = data.sites.map((at, site) => new Pie(at, { ...style, slices: [], site }));
  layer.bindTooltip(
    ({ options }) =>
      "site" in options ? describe(options.site) : lines([`block: ${data.blocks[options.block]}`]),
    { sticky: true },
  );

  const panel = element("div", null, "", "background:#fff;padding:8px;font:12px/1.4 sans-serif;width:210px");
  panel.className = "leaflet-bar stcv-panel";
  L.DomEvent.disableClickPropagation(panel).disableScrollPropagation(panel);
  if (data.views.length > 1) {
    const picker = element("select", panel, "", "width:100%;font:inherit;font-weight:bold");
    picker.setAttribute("aria-label", "What the map shows");
    data.views.forEach(({ title }) => element("option", picker, title));
    picker.selectedIndex = data.first;
    picker.onchange = () => show(picker.selectedIndex);
  } else {
    element("strong", panel, data.views[0].title);
  }
  const details = element("div", panel, "", "max-height:60vh;overflow:auto;overflow-wrap:anywhere");

  function show(number) {
    view = data.views[number];
    const pies = Array.isArray(view.fills);
    for (const area of areas) {
      const color = colors(area.options.site)[0];
      const line = { color: pies ? "#444" : color };
      area.setStyle(area instanceof L.Polygon ? { fillColor: color, fillOpacity: pies ? 0 : 0.75 } : line);
    }
    dots.forEach((dot, site) => {
      if (withoutDot.has(site) && !pies) return layer.removeLayer(dot);
      const slices = colors(site);
      dot.setStyle({ slices, fillColor: slices[0], radius: pies ? 1.5 * radius : radius });
      if (!layer.hasLayer(dot)) layer.addLayer(dot);
    });
    raise();
    details.replaceChildren();
    element("div", details, view.notes, "color:#444;margin:4px 0;white-space:pre-line");
    if (view.legend.length) element("strong", details, view.heading);
    const brief = view.legend.length > 8 && view.legend.every(([name]) => name.length < 13);
    const list = element("div", details, "", brief ? "columns:2" : "");
    for (const [name, color] of view.legend) {
      const entry = element("div", list, "");
      element("span", entry, "", `display:inline-block;width:10px;height:10px;margin-right:5px;background:${color}`);
      element("span", entry, name);
    }
  }

  // The few test sites of a fold must not lie hidden under its training sites.
  function raise() {
    for (const dot of dots) if (dot.options.fillColor === view.onTop) dot.bringToFront();
  }

  const control = L.control({ position: "topright" });
  control.onAdd = () => panel;
  layer.on("add", () => {
    control.addTo(layer._map);
    raise();
  });
  if (data.fit) {
    layer.once("add", () => {
      const map = layer._map;
      const beside = map.getSize().x > 600 ? 250 : 30; // Room for the panel.
      const maxZoom = map.options.crs === L.CRS.Simple ? 40 : 18;
      const padding = { paddingTopLeft: [50, 30], paddingBottomRight: [beside, 40] };
      map.fitBounds(data.bounds, { ...padding, maxZoom, animate: false });
    });
  }
  layer.on("remove", () => control.remove());
  show(data.first);
  return layer;
}
