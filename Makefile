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

# SQL Server needs FreeTDS. FREETDS=no builds without it, even if it is there.
ifndef FREETDS
FREETDS := $(shell $(CXX) $(EXTRA_FLAGS) -E -include sybdb.h -x c++ /dev/null >/dev/null 2>&1 && echo yes)
endif
WITH_FREETDS := $(filter yes,$(FREETDS))

# One directory per installation, because make does not notice a change of PG_CONFIG.
BUILD ?= build/$(if $(QUICK),quick-,$(if $(UNOPTIMISED),unoptimised-))$(shell (echo $(WITH_FREETDS); $(PG_CONFIG) --version --includedir-server) | cksum | cut -d' ' -f1)

SOURCES := $(sort $(wildcard src/*.cpp src/*/*.cpp src/*/*/*.cpp))
ifndef WITH_FREETDS
SOURCES := $(filter-out src/source/sqlserver/%,$(SOURCES)) src/source/sqlserver/driver.cpp
endif
# The headers of a database's client library clash with the server's.
WITH_CLIENT := $(shell grep -lE '<(mysql|sybdb).h>' $(SOURCES))

# Most of a file's time goes into its headers, so the files of a folder are compiled as one, and
# must not give two things one name. QUICK=1 compiles each alone, which is quicker after an edit.
FOLDERS := $(filter-out src,$(patsubst %/,%,$(sort $(dir $(SOURCES)))))
files_of = $(filter-out $(WITH_CLIENT),$(filter $(SOURCES),$(sort $(wildcard $1/*.cpp))))
ALONE := $(call files_of,src) $(WITH_CLIENT)
UNITS := $(if $(QUICK),$(SOURCES),$(FOLDERS:%=%.folder.cpp) $(ALONE))

MODULE_big = $(EXTENSION)
OBJS = $(UNITS:src/%.cpp=$(BUILD)/%.o)
DATA = $(wildcard sql/$(EXTENSION)--*.sql)
DATA_built = $(BUILD)/$(EXTENSION)--$(EXTVERSION).sql
EXTRA_CLEAN = build

WARNINGS = -Wall -Wextra -Wno-missing-field-initializers
INCLUDES = -Isrc $(if $(WITH_FREETDS),-DTABLESYNC_FREETDS) \
	-DTABLESYNC_VERSION=\"$(EXTVERSION)\" -isystem $(includedir_server) -isystem $(includedir) \
	$(patsubst -I%,-isystem %,$(shell $(MARIADB_CONFIG) --include))
PG_CXXFLAGS = -std=c++20 $(WARNINGS) $(WERROR) -fno-semantic-interposition $(EXTRA_FLAGS)
# Otherwise each session that loads the library looks up thousands of our own functions by name.
BIND_OWN_CALLS = -Wl,-Bsymbolic-functions
SHLIB_LINK = $(libpq) $(shell $(MARIADB_CONFIG) --libs) $(if $(WITH_FREETDS),-lsybdb) \
	$(if $(filter linux,$(PORTNAME)),$(BIND_OWN_CALLS)) $(EXTRA_FLAGS)

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(PGXS),)
$(error $(PG_CONFIG) was not found: install the server's development package, or set PG_CONFIG)
endif
include $(PGXS)

override COMPILER = $(CXX) $(CXXFLAGS)

# Without optimisation, GCC 12 sees overflows in std::string that are not there.
NO_OPTIMISATION = -O0 -g1 -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread
COMPILE = $(CXX) $(CXXFLAGS) $(if $(QUICK)$(UNOPTIMISED),$(NO_OPTIMISATION)) -fPIC $(INCLUDES) \
	$(CPPFLAGS) -MMD -MP

# It is written only when the list of files has changed.
.PRECIOUS: $(BUILD)/%.folder.cpp
$(BUILD)/%.folder.cpp: FORCE
	@mkdir -p $(@D)
	@printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' \
		$(patsubst src/%,%,$(call files_of,src/$*)) >$@.new
	@cmp -s $@.new $@ || cp $@.new $@

$(BUILD)/%.folder.o: $(BUILD)/%.folder.cpp
	$(COMPILE) -c $< -o $@

$(BUILD)/%.o: src/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(PRECOMPILED) -c $< -o $@

# Optimising the tests would take far longer than running them.
$(BUILD)/%.o: test/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(NO_OPTIMISATION) -c $< -o $@

$(BUILD)/catalog/version.o $(BUILD)/catalog.folder.o: $(EXTENSION).control

# QUICK=1 also skips optimisation, and parses the server's headers only once.
ifdef QUICK
WITHOUT_SERVER := $(WITH_CLIENT) $(wildcard src/core/*.cpp)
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
		$(filter $(BUILD)/core%,$(OBJS))
	$(COMPILER) $^ -lgtest -lgtest_main -pthread -o $@

$(BUILD)/tablesync_probe.so: $(addprefix $(BUILD)/,probe/probe.o probe/imitations.o pg/guard.o pg/session.o)
	$(COMPILER) -shared $^ -o $@

.PHONY: FORCE test-programs print-flags print-units
test-programs: $(BUILD)/unit-tests $(BUILD)/tablesync_probe.so

# Without WERROR: clang-tidy fails on our own warnings anyway, and would on the server's macros too.
print-flags:
	@echo -std=c++20 -D_GNU_SOURCE $(WARNINGS) $(INCLUDES)

print-units: $(FOLDERS:src/%=$(BUILD)/%.folder.cpp)
	@printf '%s\n' $^ $(ALONE)

-include $(wildcard $(BUILD)/*.d $(BUILD)/*/*.d $(BUILD)/*/*/*.d)

endif
