libcore_la_SOURCES += \
    src/sentry/porter.c src/sentry/porter.h \
    src/sentry/sentry.c src/sentry/sentry.h
