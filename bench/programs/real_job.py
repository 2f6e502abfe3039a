"""A job of plain Python, whose stacks are deep and never stand still: real_job.py FILES

It parses, rewrites, tokenizes and compares that many files of the standard library, and then
prints the CPU time that it took.
"""

import ast
import difflib
import io
import itertools
import json
import sys
import time
import tokenize
import zlib
from pathlib import Path


def work(path: Path) -> None:
    source = path.read_text(encoding="utf-8")
    rewritten = ast.unparse(ast.parse(source))
    tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    zlib.compress(json.dumps(tokens).encode())
    list(difflib.unified_diff(source.splitlines(), rewritten.splitlines()))


library = sorted(Path(ast.__file__).parent.glob("*.py"))
for file in itertools.islice(itertools.cycle(library), int(sys.argv[1])):
    work(file)
print(time.process_time())
