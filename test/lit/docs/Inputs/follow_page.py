"""Follows the code blocks of a Markdown page, in the current folder.

A block whose first line is a comment that names a file is written to that file. A
`sh` block is run. Any other with a language is an excerpt of the file that the last
commands wrote with -o, or else of what they printed, and FileCheck holds it to that:
the lines come in order, `...` stands for any text, and each %name stands for one value
throughout the block. A line that is indented by four more than the last continues it.
"""

import re
import subprocess
import sys
from pathlib import Path


def to_checks(excerpt):
    seen = set()

    def value(match):
        name = match[1]
        pattern = f"[[{name}]]" if name in seen else f"[[{name}:%[a-zA-Z0-9_]+]]"
        seen.add(name)
        return pattern

    for line in re.sub(r"(?m)^( *)(\S.*)\n\1    ", r"\1\2 ", excerpt).splitlines():
        line = re.sub(r"(^|\s)//.*", "", line).strip().removeprefix("...")
        if line := line.removesuffix("...").strip():
            line = re.sub(r" ?\.\.\. ?", "{{.*}}", line)
            yield "CHECK: " + re.sub(r"%([a-zA-Z]\w*)", value, line) + "\n"


def main():
    page = Path(sys.argv[1]).read_text()
    output, excerpts = None, 0
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page):
        if name := re.match(r"(?://|#) (\w+\.(?:mlir|cpp|txt))\n", text):
            Path(name[1]).write_text(text)
        elif language == "sh":
            with open("printed", "w") as printed:
                subprocess.run(["sh", "-exc", text], check=True, stdout=printed)
            output = ["printed", *re.findall(r"-o (\S+)", text)][-1]
        elif language:
            Path("checks").write_text("".join(to_checks(text)))
            subprocess.run(["FileCheck", "checks", "--input-file", output], check=True)
            excerpts += 1
    if not excerpts:
        sys.exit("the page has no excerpt")


if __name__ == "__main__":
    main()
