"""`python -m writegate`"""

import os
import sys

from .binary import binary_path

os.execvp(binary_path(), ["writegate", *sys.argv[1:]])
