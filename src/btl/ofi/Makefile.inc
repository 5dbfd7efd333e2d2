libcore_la_SOURCES += \
    src/btl/ofi/cache.c src/btl/ofi/cache.h \
    src/btl/ofi/card.c src/btl/ofi/card.h \
    src/btl/ofi/interface.c src/btl/ofi/interface.h \
    src/btl/ofi/library.c src/btl/ofi/library.h \
    src/btl/ofi/providers.c src/btl/ofi/providers.h \
    src/btl/ofi/rail.c src/btl/ofi/rail.h \
    src/btl/ofi/unmaps.c src/btl/ofi/unmaps.h \
    src/btl/ofi/wire.c src/btl/ofi/wire.h \
    src/btl/ofi/net.h src/btl/ofi/courier.c src/btl/ofi/fetch.c src/btl/ofi/frame.c \
    src/btl/ofi/ofi.c src/btl/ofi/ofi.h src/btl/ofi/peer.c src/btl/ofi/incoming.c \
    src/btl/ofi/failover.c src/btl/ofi/kept.c src/btl/ofi/outgoing.c src/btl/ofi/watch.c
