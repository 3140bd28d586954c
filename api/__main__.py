import sys

from graphdef.cli import main

sys.exit(main())
