include test/model/Makefile.inc
