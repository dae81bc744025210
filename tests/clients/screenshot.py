"""Makes the README's picture of the router's page, with the real model."""

import os
import sys
from pathlib import Path

from browser import find_chromium, open_tab
from cluster import REAL_MODEL, serve

PROMPT = "What is the capital of France, and what is it known for? Answer in one sentence."

if __name__ == "__main__":
    chromium = find_chromium() or sys.exit("Chromium is not installed.")
    picture = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "docs/images/page.png")
    flags = (f"--served-model-name={REAL_MODEL}", "--decode-replicas=2")
    with serve(REAL_MODEL, *flags) as cluster, open_tab(chromium) as tab:
        tab.visit(cluster.router.url, width=920)
        tab.enter("#max-tokens", "64")
        tab.enter("#prompt", PROMPT)
        tab.press_enter()
        tab.wait_for("#timeline")
        tab.wait_for("#load", "0 requests")
        picture.write_bytes(tab.screenshot())
