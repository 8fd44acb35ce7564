"""`python -m rdmasim` is the command line, for where pip's scripts are not on the PATH."""

import signal
import subprocess
import sys

from ._process import program

if __name__ == "__main__":
    # The program gets the same Ctrl-C, and needs time to save what it has.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([program(), *sys.argv[1:]]))
