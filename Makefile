# make && make install   build for the server that PG_CONFIG names
# make dist | deb        pack a PGXN distribution, or a Debian package
# make demo | test | test-quick | bench | lint | soak | fuzz | test-sanitize
#                        install what they need, and use throwaway servers

PG_CONFIG ?= pg_config
MARIADB_CONFIG ?= mariadb_config

EXTENSION = pg_tablesync
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

# These goals must work before PostgreSQL is installed, so they cannot include PGXS.
CHECKS = demo test test-quick bench lint soak fuzz test-sanitize
PACKAGES = dist deb

ifneq ($(filter $(CHECKS) $(PACKAGES),$(MAKECMDGOALS)),)

.PHONY: $(CHECKS) $(PACKAGES)
$(CHECKS):
	@test/$@.sh
$(PACKAGES):
	@packaging/$@.sh $(EXTVERSION)

else

# One directory per installation, because make does not notice a change of PG_CONFIG.
BUILD ?= build/$(if $(QUICK),quick-)$(shell $(PG_CONFIG) --version --includedir-server | cksum | cut -d' ' -f1)

SOURCES := $(sort $(wildcard src/*.cpp src/*/*.cpp src/*/*/*.cpp))
MODULE_big = $(EXTENSION)
OBJS = $(SOURCES:src/%.cpp=$(BUILD)/%.o)
DATA = $(wildcard sql/$(EXTENSION)--*.sql)
DATA_built = $(BUILD)/$(EXTENSION)--$(EXTVERSION).sql
EXTRA_CLEAN = build

WARNINGS = -Wall -Wextra -Wno-missing-field-initializers
INCLUDES = -Isrc -DTABLESYNC_VERSION=\"$(EXTVERSION)\" -isystem $(includedir_server) -isystem $(includedir) \
	$(patsubst -I%,-isystem %,$(shell $(MARIADB_CONFIG) --include))
PG_CXXFLAGS = -std=c++20 $(WARNINGS) $(WERROR) -fno-semantic-interposition $(EXTRA_FLAGS)
SHLIB_LINK = $(libpq) $(shell $(MARIADB_CONFIG) --libs) $(EXTRA_FLAGS)

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(PGXS),)
$(error $(PG_CONFIG) was not found: install the server's development package, or set PG_CONFIG)
endif
include $(PGXS)

override COMPILER = $(CXX) $(CXXFLAGS)

# Without optimisation, GCC 12 sees overflows in std::string that are not there.
UNOPTIMISED = -O0 -g1 -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread
COMPILE = $(CXX) $(CXXFLAGS) $(if $(QUICK),$(UNOPTIMISED)) -fPIC $(INCLUDES) $(CPPFLAGS) -MMD -MP

$(BUILD)/%.o: src/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(PRECOMPILED) -c $< -o $@

$(BUILD)/%.o: test/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/catalog/version.o: $(EXTENSION).control

# QUICK=1 skips optimisation, and parses the server's headers only once. They clash with mysql.h.
ifdef QUICK
WITHOUT_SERVER := $(shell grep -l '<mysql.h>' $(SOURCES)) $(wildcard src/core/*.cpp)
WITH_SERVER := $(patsubst src/%.cpp,$(BUILD)/%.o,$(filter-out $(WITHOUT_SERVER),$(SOURCES)))
$(WITH_SERVER): PRECOMPILED = -include $(BUILD)/server.h
$(WITH_SERVER): $(BUILD)/server.h.gch
$(BUILD)/server.h.gch: src/pg/server.h
	@mkdir -p $(@D)
	echo '#include "pg/server.h"' >$(BUILD)/server.h
	$(COMPILE) -x c++-header $(BUILD)/server.h -o $@
endif

$(DATA_built): $(sort $(wildcard sql/extension/*.sql))
	@mkdir -p $(@D)
	cat $^ >$@

# The library is linked again whenever it was last linked from another directory.
$(shlib): build/linked-from
build/linked-from: FORCE
	@mkdir -p build
	@echo $(BUILD) | cmp -s - $@ || echo $(BUILD) >$@

$(BUILD)/unit-tests: $(patsubst test/%.cpp,$(BUILD)/%.o,$(wildcard test/unit/*.cpp)) \
		$(filter $(BUILD)/core/%,$(OBJS))
	$(COMPILER) $^ -lgtest -lgtest_main -pthread -o $@

$(BUILD)/tablesync_probe.so: $(addprefix $(BUILD)/,probe/probe.o probe/imitations.o pg/guard.o pg/session.o)
	$(COMPILER) -shared $^ -o $@

.PHONY: FORCE test-programs print-flags
test-programs: $(BUILD)/unit-tests $(BUILD)/tablesync_probe.so

# Without WERROR: clang-tidy fails on our own warnings anyway, and would on the server's macros too.
print-flags:
	@echo -std=c++20 -D_GNU_SOURCE $(WARNINGS) $(INCLUDES)

-include $(wildcard $(BUILD)/*.d $(BUILD)/*/*.d $(BUILD)/*/*/*.d)

endif
