/* libmpich.so.12, which is Debian's name for libmpi.so.12. It has no code, and only loads that. */
