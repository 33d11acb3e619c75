# Read after the last release's own Makefile. Most of its build goes into the server's headers, so
# these are parsed only once.
WITH_SERVER := $(patsubst src/%.cpp,$(BUILD)/%.o,$(shell grep -L '<mysql.h>' $(SOURCES)))
$(WITH_SERVER): private CPPFLAGS += -include $(BUILD)/server.h
$(WITH_SERVER): $(BUILD)/server.h.gch
$(BUILD)/server.h.gch:
	@mkdir -p $(@D)
	echo '#include "pg/server.h"' >$(BUILD)/server.h
	$(CXX) $(CXXFLAGS) -fPIC $(INCLUDES) $(CPPFLAGS) -x c++-header $(BUILD)/server.h -o $@
