# Read after the Makefile, to replace flags that only conda-forge's own compiler accepts.
override CXXFLAGS = -O2 -g -fno-strict-aliasing -fwrapv $(PG_CXXFLAGS)
