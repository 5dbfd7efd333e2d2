libcore_la_SOURCES += \
    src/boot/boot.c src/boot/boot.h \
    src/boot/claim.c src/boot/claim.h \
    src/boot/client.c src/boot/client.h \
    src/boot/dossier.c src/boot/dossier.h \
    src/boot/hosts.c src/boot/hosts.h \
    src/boot/strangers.c src/boot/strangers.h \
    src/boot/losses.c src/boot/losses.h src/base/directives.h
