// Keeps a source's foreign tables in step with its remote tables.
#pragma once

#include "source/sources.h"

namespace tablesync::define {

// Returns the number of foreign tables.
int64 RefreshSource(const std::string& name, source::Sources& sources);
void RefreshSourceIfOwned(const std::string& name, source::Sources& sources);

}  // namespace tablesync::define
