// Makes, refreshes and drops a source's foreign server, user mapping, schema and foreign tables.
#pragma once

#include "source/sources.h"

namespace tablesync::define {

// Each returns the number of foreign tables.
int64 AddSource(const std::string& name, const std::string& uri, const core::Options& options,
                bool replace);
int64 RefreshSource(const std::string& name);

void RefreshSourceIfOwned(const std::string& name, source::Sources& sources);
void DropSource(const std::string& name);

}  // namespace tablesync::define
