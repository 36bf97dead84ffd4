"""Runs one job in a fresh process, and exits as rtk-play would.

The argument is a file that holds the pickled call. What it returns, or the `RetickError` that it
raises, goes in a file beside it.
"""

import faulthandler
import pickle
import sys
import traceback
from pathlib import Path

from retick import RetickError

DIVERGED = 1
REFUSED = 2
CRASHED = 70


def main(job: Path) -> int:
    faulthandler.enable()
    try:
        result, code = pickle.loads(job.read_bytes())(), 0
    except RetickError as error:
        print(error, file=sys.stderr)
        result = RetickError(str(error), code=error.code)
        code = DIVERGED if error.code in ("mismatch", "system_failed") else REFUSED
    except (Exception, SystemExit):
        traceback.print_exc()
        return CRASHED
    job.with_suffix(".result").write_bytes(pickle.dumps(result))
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
