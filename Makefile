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
SCRIPTS_built = thermos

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

# installcheck runs the tests that REGRESS, ISOLATION and PROVE_TESTS name.  By default
# those are the SQL and isolation tests that need no server set up for them.
needs_own_server := thermos\.stop_at|prepare transaction|alter system|not for installcheck
for_any_server = $(basename $(notdir $(shell grep -sLiE '$(needs_own_server)' $(root)test/$(1))))
ifeq ($(REGRESS)$(ISOLATION)$(PROVE_TESTS),)
REGRESS := $(call for_any_server,sql/*.sql)
ISOLATION := $(call for_any_server,isolation/specs/*.spec)
endif
TAP_TESTS := $(if $(PROVE_TESTS),1)
REGRESS_OPTS = --inputdir=$(root)test --outputdir=results/sql-$(REGRESS) --load-extension=thermos
ISOLATION_OPTS = --inputdir=$(root)test/isolation --outputdir=results/isolation-$(ISOLATION) \
	--load-extension=thermos
REGRESS_PREP = prepare-tests

# PGXS would run them all in one database and stop at the first kind that fails.  Each
# test needs a new database, so if there are several, our rule calls PGXS's for each.
each_test := $(REGRESS:%=REGRESS=%) $(ISOLATION:%=ISOLATION=%) $(PROVE_TESTS:%=PROVE_TESTS=%)
NO_INSTALLCHECK := $(if $(word 2,$(each_test)),1)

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

# The program needs only libpq.  PGXS's PROGRAM would link it from the library's objects.
version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)thermos.control)
thermos: $(wildcard $(root)src/bin/thermos/*.[ch]) $(root)thermos.control $(root)Makefile
	$(CC) $(filter-out -MMD -MP,$(CFLAGS)) -I$(includedir) $(CPPFLAGS) -D_GNU_SOURCE \
		-DTHERMOS_VERSION='"$(version)"' $(filter %.c,$^) $(LDFLAGS) $(LDFLAGS_EX) $(libpq) -o $@

$(SHLIB_EXPORTS): $(OBJS)
	{ echo Pg_magic_func; sed -n \
		-e 's/^extern PGDLLEXPORT void \([A-Za-z0-9_]*\)(.*/\1/p' \
		-e '/^PG_FUNCTION_INFO_V1(/{s/.*(\(.*\));/\1/p;s/^/pg_finfo_/p;}' \
		$(addprefix $(root),$(OBJS:.o=.c)); } >$@

CONTRIB_TESTDB = thermos_regression
ISOLATION_TESTDB = thermos_regression
PG_PROVE_FLAGS += -I $(abspath $(root)test/perl)

.PHONY: installcheck prepare-tests drop-test-database

# Where TAP tests are not enabled, PGXS would run none and succeed.
prepare-tests:
	$(if $(TAP_TESTS),$(if $(filter yes,$(enable_tap_tests)),,$(error PROVE_TESTS needs a \
		PostgreSQL that was configured with --enable-tap-tests: use make test)))
	@mkdir -p results

drop-test-database:
	'$(bindir)/dropdb' --if-exists $(CONTRIB_TESTDB)

ifdef NO_INSTALLCHECK
installcheck:
	@failed=; for test in $(each_test); do \
		$(MAKE) -s -f $(root)Makefile installcheck REGRESS= ISOLATION= PROVE_TESTS= "$$test" || \
			failed="$$failed $$test"; \
	done; \
	$(if $(REGRESS)$(ISOLATION),$(MAKE) -s -f $(root)Makefile drop-test-database;) \
	if [ -n "$$failed" ]; then echo "Failed:$$failed"; exit 1; fi; echo "Every test passed."
endif

endif
