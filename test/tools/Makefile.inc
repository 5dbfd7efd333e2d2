EXTRA_DIST += test/tools/manifest test/tools/examples.py test/tools/faulty.c test/tools/wrappers.py
include test/model/Makefile.inc
