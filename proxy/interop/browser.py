#!/usr/bin/env python3
"""The browser of a sign-in. The servers under test let anybody in, so it only follows redirects."""

import sys
from urllib.request import urlopen

if __name__ == "__main__":
    urlopen(sys.argv[1], timeout=30).close()
