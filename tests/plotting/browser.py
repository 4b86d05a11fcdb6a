"""A page in a real browser, with no network: Leaflet comes from the system's package."""

import shutil
from pathlib import Path

LEAFLET = Path("/usr/share/javascript/leaflet")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",  # WebGL for the 3-D plot, without a graphics card.
]
ADDRESS = "http://localhost/page.html"


def find_browser():
    return shutil.which("chromium") or shutil.which("google-chrome")


class Page:
    """An open map or plot, and the errors in its console other than missing tiles."""

    def __init__(self, browser, html):
        self.html, self.errors = html, []
        self.tab = browser.new_page(viewport={"width": 900, "height": 600})
        self.tab.route("**/*", self._answer)
        self.tab.on("pageerror", lambda error: self.errors.append(str(error)))
        self.tab.on("dialog", lambda dialog: self.errors.append(dialog.dismiss()))
        self.tab.on("console", self._log)
        self.tab.goto(ADDRESS)
        self.settle()

    def settle(self):
        self.tab.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def on_map(self, expression):
        """Evaluate JavaScript in which `map` is the Leaflet map and `all` its layers."""
        return self.tab.evaluate(
            f"""() => {{
                const map = window[document.querySelector(".folium-map").id];
                const all = [];
                map.eachLayer(layer => all.push(layer));
                return {expression};
            }}"""
        )

    def sites(self):
        """Return the number, colour, longitude and screen position of each drawn dot."""
        return self.on_map(
            """all.filter(l => l instanceof L.CircleMarker).map(l => ({
                site: l.options.site, color: l.options.fillColor, lon: l.getLatLng().lng,
                ...map.latLngToContainerPoint(l.getLatLng()),
            })).sort((a, b) => a.site - b.site)"""
        )

    def pick(self, title):
        self.tab.select_option(".stcv-panel select", label=title)
        self.settle()

    def tooltip(self, at):
        self.tab.mouse.move(at["x"], at["y"])
        return self.tab.inner_text(".leaflet-tooltip")

    def _answer(self, route):
        request = route.request
        name = request.url.rpartition("/")[2]
        if request.url == ADDRESS:
            route.fulfill(body=self.html, content_type="text/html; charset=utf-8")
        elif name in ("leaflet.js", "leaflet.css"):
            route.fulfill(path=LEAFLET / name)
        elif request.resource_type in ("script", "stylesheet"):
            route.fulfill(body="")  # folium's other scripts, which our maps must not need.
        else:
            route.abort()

    def _log(self, message):
        is_image = message.location["url"].endswith((".png", ".ico"))
        if message.type == "error" and not is_image:
            self.errors.append(message.text)
