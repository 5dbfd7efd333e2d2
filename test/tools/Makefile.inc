EXTRA_DIST += test/tools/manifest test/tools/examples.py test/tools/faulty.c test/tools/wrappers.py
EXTRA_DIST += test/tools/doctor.py
include test/model/Makefile.inc
