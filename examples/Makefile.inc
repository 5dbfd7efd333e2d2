noinst_PROGRAMS += examples/hello examples/solver/solver examples/train examples/survive
EXAMPLE_LINK = $(AM_LDFLAGS) -no-install

examples_hello_SOURCES = examples/hello.c
examples_hello_LDADD = libmpi_abi.la
examples_hello_LDFLAGS = $(EXAMPLE_LINK)

examples_solver_solver_SOURCES = examples/solver/solver.c examples/solver/market.c \
    examples/solver/matrix.c examples/solver/matrix.h
examples_solver_solver_LDADD = libmpi_abi.la -lm
examples_solver_solver_LDFLAGS = $(EXAMPLE_LINK)

examples_train_SOURCES = examples/train.c examples/network.h
examples_train_LDADD = libmpi_abi.la -lm -ldl
examples_train_LDFLAGS = $(EXAMPLE_LINK)

examples_survive_SOURCES = examples/survive.c examples/network.h
examples_survive_LDADD = libmpi_abi.la -lm -ldl
examples_survive_LDFLAGS = $(EXAMPLE_LINK)
