"""`python -m writegate`"""

import os
import subprocess
import sys

from .binary import binary_path

# On Windows `exec` returns to the shell at once, and loses the exit code.
if os.name == "nt":
    sys.exit(subprocess.call([binary_path(), *sys.argv[1:]]))
os.execvp(binary_path(), ["writegate", *sys.argv[1:]])
