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
EXTRA_CLEAN = $(OBJS:.o=.d) results $(SHLIB_EXPORTS)

# The server loads every library into one namespace, so export only what it calls.
SHLIB_EXPORTS = exports.txt
# Given such a list, PGXS leaves out the flag that lets the compiler inline the rest.
PG_CFLAGS += $(CFLAGS_SL_MODULE)

# Nothing here is called from an expression, so JIT has nothing to inline.
override with_llvm = no

# For a build outside the source tree.
ifneq ($(root),./)
VPATH := $(root)
$(shell mkdir -p $(sort $(dir $(OBJS))))
endif

# The rule for installcheck is below.
NO_INSTALLCHECK = 1

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PG_CONFIG) leads to no PGXS: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)

# A server from a binary distribution may name a compiler or an awk that is not here,
# and flags and headers that only that compiler has.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
endif
ifeq ($(shell command -v $(firstword $(AWK))),)
AWK = awk
endif
accepts = $(shell $(CC) -Werror $(1) -fsyntax-only -x c /dev/null 2>/dev/null && echo yes)
ifeq ($(call accepts,-Wmissing-variable-declarations),)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
override CPPFLAGS += -idirafter $(root)src/compat/fallback

$(OBJS): $(root)Makefile
-include $(OBJS:.o=.d)

$(SHLIB_EXPORTS): $(OBJS)
	{ echo Pg_magic_func; sed -n \
		-e 's/^extern PGDLLEXPORT void \([A-Za-z0-9_]*\)(.*/\1/p' \
		-e '/^PG_FUNCTION_INFO_V1(/{s/.*(\(.*\));/\1/p;s/^/pg_finfo_/p;}' \
		$(addprefix $(root),$(OBJS:.o=.c)); } >$@

# Each test gets a new database.  Those that need a server set up for them are left out.
# $(call run_each,driver,directory,files)
needs_own_server := thermos\.stop_at|prepare transaction|alter system|not for installcheck
run_each = for test in $(basename $(notdir $(shell grep -LiE '$(needs_own_server)' $(root)$(2)/$(3)))); do \
		$(1) --inputdir=$(root)$(2) --outputdir=results/$(notdir $(2))-$$test \
			--dbname=thermos_regression --load-extension=thermos $$test || failed="$$failed $$test"; \
	done

.PHONY: installcheck
installcheck:
	@mkdir -p results; failed=; \
	$(call run_each,$(pg_regress_installcheck),test,sql/*.sql); \
	$(call run_each,$(pg_isolation_regress_installcheck),test/isolation,specs/*.spec); \
	'$(bindir)/dropdb' thermos_regression; \
	if [ -n "$$failed" ]; then echo "Failed:$$failed"; exit 1; fi; echo "Every test passed."

endif
