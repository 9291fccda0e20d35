"""The report in headless Chromium. A page of this test frames it, and writes down what the browser made of it."""

import html
import json
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from known import base

import shrinkwise as sw
from shrinkwise.report import render_report

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

NAMES = ['"><img src=leak>', "<script>ran=1</script>", "]]></svg>&amp;", r"$\frac$ {{ 1 }}", "価格 🙂", "W" * 200]
TITLE = "</title><img src=leak><script>ran=1</script>"
PROBE = """<!DOCTYPE html><link rel="icon" href="data:,"><pre></pre>
<script>
function pictureFacts(image) {
  const canvas = new OffscreenCanvas(200, 160).getContext("2d");
  if (!image.naturalWidth) return {colouredPixels: 0, texts: []};
  canvas.drawImage(image, 0, 0, 200, 160);
  const pixels = canvas.getImageData(0, 0, 200, 160).data;
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0));
  const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
  return {
    colouredPixels: pixels.filter((red, at) => at % 4 == 0 && Math.abs(red - pixels[at + 2]) > 60).length,
    texts: [...svg.querySelectorAll("text")].map(text => text.textContent),
  };
}
onload = () => {
  const seen = {};
  for (const {name, contentWindow: frame, contentDocument: page} of document.querySelectorAll("iframe")) {
    page.querySelectorAll("details").forEach(details => details.open = true);
    seen[name] = {
      title: page.title,
      text: page.body.innerText,
      ran: "ran" in frame,
      requests: frame.performance.getEntriesByType("resource").map(entry => entry.name),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      pictures: [...page.images].map(pictureFacts),
    };
  }
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def browse(frames, profile):
    """From {name: (page, width)} to what each frame held. No host but this test's own server can be reached."""
    pages = {f"/{name}": page for name, (page, _) in frames.items()}
    pages["/"] = PROBE + "".join(
        f"<iframe name={n} src={n} width={width}></iframe>" for n, (_, width) in frames.items()
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server", "--dump-dom"]
        options += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={profile}"]
        try:
            command = [CHROMIUM, *options, f"http://127.0.0.1:{server.server_port}/"]
            dom = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8").stdout
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    X, y, _ = base(0, 90, len(NAMES))
    columns = dict(zip(NAMES, X.T, strict=True))
    columns[NAMES[0]] = pl.Series(X[:, 0]).scatter(0, None)  # the gap puts this name into a note
    labels = np.array(NAMES[:3])[np.digitize(y, [2, 4])]
    models = {
        "numbers": sw.fit(pl.DataFrame({**columns, TITLE: y}), TITLE),
        "classes": sw.fit(pl.DataFrame(columns), labels, lambdas=[1, 10]),
        "polynomial": sw.fit(pl.DataFrame({NAMES[1]: X[:, 0], TITLE: y}), TITLE, basis=sw.Legendre(9)),
    }
    frames = {"control": ("<img src=leak><script>ran=1</script><p style='width:900px'>wide", 360)}
    for name, model in models.items():
        page = render_report(model, title=TITLE)
        # Without its content policy, the page has only its escaping to rely on.
        bare, count = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
        assert count == 1
        frames |= {name: (page, 1200), f"{name}-phone": (bare, 360)}
    return browse(frames, tmp_path_factory.mktemp("profile"))


def test_the_probe_notices_a_bad_page(seen):
    control = seen["control"]
    assert control["ran"]
    assert control["requests"][0].endswith("/leak")
    assert control["overflow"] > 0
    assert control["pictures"][0]["colouredPixels"] == 0


@pytest.mark.parametrize("width", ["", "-phone"])
@pytest.mark.parametrize("name", ["numbers", "classes", "polynomial"])
def test_the_page_is_whole_and_fits_its_window(seen, name, width):
    page = seen[name + width]
    assert (page["requests"], page["ran"], page["overflow"], page["title"]) == ([], False, 0, TITLE)
    assert [picture["colouredPixels"] > 30 for picture in page["pictures"]] == [True] * 4


def test_names_stay_text(seen):
    for page in ("numbers", "classes-phone"):
        assert all(name in seen[page]["text"] for name in [*NAMES, TITLE])
    assert set(NAMES[:5]) <= set(seen["numbers"]["pictures"][2]["texts"])
    assert f"x is {NAMES[1]}." in seen["polynomial"]["text"]
