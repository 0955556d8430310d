import sys

from benchmarks.accuracy.comparisons import main

sys.exit(main())
