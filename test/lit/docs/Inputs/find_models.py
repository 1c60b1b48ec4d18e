"""Holds each step of a page, `| N. TEXT | FILE | MODEL |`, to the source."""

import re
import sys
from pathlib import Path

source = Path(sys.argv[1])
page = (source / sys.argv[2]).read_text()
steps = re.findall(r"(?m)^\| \d+\. .* \| `(.*)` \| `(.*)` \|$", page)
if not steps:
    sys.exit("the page has no step")
for path, model in steps:
    if model not in (source / path).read_text():
        sys.exit(f"{path} has no {model}")
