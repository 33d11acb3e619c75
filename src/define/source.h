// Makes, changes and drops a source's foreign server, user mapping, schema and foreign tables.
#pragma once

#include "source/sources.h"

namespace tablesync::define {

// Returns the number of foreign tables.
int64 AddSource(const std::string& name, const std::string& uri, const core::Options& options,
                bool replace);

void DropSource(const std::string& name);

}  // namespace tablesync::define
