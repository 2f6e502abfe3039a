"""Reads the code blocks of docs/guides."""

import re

from support.paths import ROOT

GUIDES = ROOT / "docs" / "guides"


def blocks(guide, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", (GUIDES / guide).read_text(), re.M | re.S)
    return [text for kind, text in fenced if kind == language]
