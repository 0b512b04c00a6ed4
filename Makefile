# STOP_EVENTS=1 compiles in the stop events that the tests use.
# WERROR=1 turns warnings into errors.

PG_CONFIG ?= pg_config
root := $(dir $(firstword $(MAKEFILE_LIST)))

MODULE_big = thermos
EXTENSION = thermos
DATA = $(patsubst $(root)%,%,$(wildcard $(root)sql/thermos--*.sql))
OBJS = $(patsubst $(root)%.c,%.o,$(sort $(wildcard $(root)src/*/*.c)))

PG_CPPFLAGS = -I$(root)src $(if $(STOP_EVENTS),-DTHERMOS_STOP_EVENTS)
# The server's headers are not ours to keep free of -Wextra's warnings.
PG_CPPFLAGS += -isystem $(shell $(PG_CONFIG) --includedir-server)
PG_CFLAGS = -g -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

# Nothing here is called from an expression, so JIT has nothing to inline.
override with_llvm = no

# For a build outside the source tree.
ifneq ($(root),./)
VPATH := $(root)
$(shell mkdir -p $(sort $(dir $(OBJS))))
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server from a binary distribution may name a compiler that is not here, and
# flags and headers that only that compiler has.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
endif
accepts = $(shell $(CC) -Werror $(1) -fsyntax-only -x c /dev/null 2>/dev/null && echo yes)
ifeq ($(call accepts,-Wmissing-variable-declarations),)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
override CPPFLAGS += -idirafter $(root)src/compat/fallback

$(OBJS): $(wildcard $(root)src/*/*.h)
