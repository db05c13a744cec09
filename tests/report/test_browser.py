"""The HTML report in a real browser."""

import json
import re
import shutil
import subprocess
from html import unescape

import pytest

from tests.report.examples import check, report, results, statistic

CHROMIUM = shutil.which("chromium")
# A frame gives a phone's width, which a headless window does not.
PAGE = """<iframe width="360" height="700"></iframe><pre></pre><script>
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument, table = page.querySelector(".long table");
  table.querySelectorAll("button")[1].click();
  document.querySelector("pre").textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    sorted: [...table.querySelectorAll("td:nth-child(2)")].map((cell) => cell.textContent),
  });
};
frame.srcdoc = REPORT;
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_the_page_fits_a_phone_and_long_tables_sort_by_value(tmp_path):
    values = [7 * k % 16 - 3 for k in range(16)]
    rows = [statistic("mean", group="long" * 20 + str(v), observed=v) for v in values]
    html = report(results(check("residuals.all", *rows))).html()
    page = tmp_path / "page.html"
    page.write_text(PAGE.replace("REPORT", json.dumps(html).replace("<", r"\u003c")))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=60)
    found = json.loads(unescape(re.search(r"<pre>(\{.*?)</pre>", shown.stdout)[1]))
    assert found["overflow"] == 0
    assert [float(cell.replace("−", "-")) for cell in found["sorted"]] == sorted(values)
