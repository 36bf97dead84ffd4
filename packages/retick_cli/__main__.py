import sys

from retick_cli import main

sys.exit(main())
