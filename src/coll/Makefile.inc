libcore_la_SOURCES += \
    src/coll/account.c src/coll/account.h \
    src/coll/algorithm.c src/coll/algorithm.h \
    src/coll/binding.c src/coll/binding.h \
    src/coll/builder.c src/coll/builder.h \
    src/coll/check.c src/coll/check.h \
    src/coll/coll.c src/coll/coll.h src/coll/executor.h \
    src/coll/host.c src/coll/host.h \
    src/coll/mismatch.c src/coll/mismatch.h \
    src/coll/model.c src/coll/model.h src/coll/model_device.c \
    src/coll/pass.c src/coll/pass.h \
    src/coll/plan.c src/coll/plan.h \
    src/coll/run.c src/coll/run.h \
    src/coll/schedule.c src/coll/schedule.h \
    src/coll/scratch.c src/coll/scratch.h \
    src/coll/staging.c src/coll/staging.h \
    src/coll/algorithms/devices.c src/coll/algorithms/devices.h \
    src/coll/algorithms/party.c src/coll/algorithms/party.h \
    src/coll/algorithms/stages.c src/coll/algorithms/stages.h src/coll/algorithms/tables.h \
    src/coll/algorithms/allgather.c src/coll/algorithms/allreduce.c \
    src/coll/algorithms/alltoall.c src/coll/algorithms/bcast.c src/coll/algorithms/gather.c \
    src/coll/algorithms/reduce.c src/coll/algorithms/reduce_scatter.c src/coll/algorithms/scan.c

# Only the tests link the verifier.
VERIFIER = \
    src/coll/verifier/meaning.c src/coll/verifier/parts.h src/coll/verifier/steps.c \
    src/coll/verifier/streams.c src/coll/verifier/verify.c src/coll/verifier/verify.h
