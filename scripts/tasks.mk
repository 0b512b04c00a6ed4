# The targets that do not go through PGXS; see docs/contributing.md.

export PYTHONPATH := $(abspath $(root)scripts):$(abspath $(root))
export PYTHONDONTWRITEBYTECODE := 1

# These are regular expressions, in which make would take "$|" for a variable.
ifdef TESTS
override TESTS := $(value TESTS)
export TESTS
endif
ifdef MUTANTS
override MUTANTS := $(value MUTANTS)
export MUTANTS
endif

# $(call run,what to set up,Python module)
run = @$(root)scripts/setup.sh $(1) /usr/bin/python3 -u -m $(2)

.PHONY: $(tasks)
.NOTPARALLEL:

test:
	$(call run,all,harness.test)

lint:
	$(call run,lint,harness.lint)

mutants:
	$(call run,assert,harness.mutants)

soak: export THERMOS_SOAK = 1
soak: export TESTS ?= ^tap/
soak:
	$(call run,assert,harness.test)

sanitize discard-caches:
	$(call run,assert,harness.strain $@)

bench:
ifdef SERVER
	@$(or $(PYTHON),python3) -u -m bench $(ARGS)
else
	$(call run,bench,bench $(ARGS))
endif

demo:
	$(call run,release,bench.demo $(ARGS))

deb:
	@$(root)scripts/setup.sh deb $(root)scripts/package.sh deb

dist:
	@$(root)scripts/package.sh dist
