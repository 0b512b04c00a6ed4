# STOP_EVENTS=1 compiles in the stop events that the tests use.
# WERROR=1 turns warnings into errors.

PG_CONFIG ?= pg_config
root := $(dir $(firstword $(MAKEFILE_LIST)))

# These need no pg_config, so PGXS is left out for them.
tasks := test lint mutants soak sanitize discard-caches bench demo deb dist
ifneq ($(filter $(tasks),$(MAKECMDGOALS)),)
include $(root)scripts/tasks.mk
else

MODULE_big = thermos
EXTENSION = thermos
DATA = $(patsubst $(root)%,%,$(wildcard $(root)sql/thermos--*.sql))
OBJS = $(patsubst $(root)%.c,%.o,$(sort $(wildcard $(root)src/*/*.c)))

PG_CPPFLAGS = -I$(root)src $(if $(STOP_EVENTS),-DTHERMOS_STOP_EVENTS)
# The server's headers are not ours to keep free of -Wextra's warnings.
PG_CPPFLAGS += -isystem $(shell $(PG_CONFIG) --includedir-server)
PG_CFLAGS = -MMD -MP -g -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)
EXTRA_CLEAN = $(OBJS:.o=.d)

# Nothing here is called from an expression, so JIT has nothing to inline.
override with_llvm = no

# For a build outside the source tree.
ifneq ($(root),./)
VPATH := $(root)
$(shell mkdir -p $(sort $(dir $(OBJS))))
endif

# make installcheck leaves out the tests that need a server set up for them.
needs_own_server := thermos\.stop_at|prepare transaction|alter system|not for installcheck
portable_tests = $(basename $(notdir $(shell grep -sLiE '$(needs_own_server)' $(root)$(1))))
REGRESS := $(call portable_tests,test/sql/*.sql)
REGRESS_OPTS = --inputdir=$(root)test --load-extension=thermos
ISOLATION := $(call portable_tests,test/isolation/specs/*.spec)
ISOLATION_OPTS = --inputdir=$(root)test/isolation --load-extension=thermos

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PG_CONFIG) leads to no PGXS: install PostgreSQL's server development files, or set PG_CONFIG)
endif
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

$(OBJS): $(root)Makefile
-include $(OBJS:.o=.d)

endif
