"""Read a page without a browser."""

import html
import json
import re

from wfcv_assets.evaluation.assess import assess
from wfcv_assets.report.page import render_report
from wfcv_assets.report.scripts import scripts


def page_of(evidence):
    return render_report(evidence, assess(evidence))


def without_scripts(page):
    """Less the two that every page has."""
    for script in scripts():
        page = page.replace(f"<script>{script.code}</script>", "")
    return page


def results_on(file):
    """A page, less what depends on when it was made."""
    page = without_scripts(file.read_text(encoding="utf-8"))
    return re.sub(
        r'<p class="note warning"><b>Out of date.*?</p>\n|<dt>Made.*?</dd>', "", page, flags=re.S
    )


def words_of(page):
    body = without_scripts(page).partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<.*?>", " ", body, flags=re.S)).split())


def charts_of(page):
    """What each chart says on hover, by its title."""
    specs = map(json.loads, re.findall("data-spec='([^']*)'", page))
    return {spec["description"]: [row["tip"] for row in spec["data"]["values"]] for spec in specs}
