"""A script that ends its parent if that is still running some seconds after a SIGTERM.

Its input is the numbers of the parent's signals. Its arguments are the message for when a
checkpoint exists, the one for when none does, and the checkpoints' paths.
"""

import os
import signal
import sys
import time
from pathlib import Path

GRACE = 5.0  # seconds

if __name__ == "__main__":
    parent = os.getppid()
    while number := os.read(0, 1):
        if number[0] == signal.SIGTERM:
            time.sleep(GRACE)
            if os.getppid() == parent:
                saved = any(Path(path).exists() for path in sys.argv[3:])
                print("The simulator did not return.", sys.argv[2 - saved], file=sys.stderr)
                sys.stderr.flush()
                os.kill(parent, signal.SIGKILL)
            break
