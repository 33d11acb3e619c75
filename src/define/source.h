// Makes, refreshes and drops a source's foreign server, user mapping, schema and foreign tables.
#pragma once

#include "pg/spi.h"

namespace tablesync::define {

// Each returns the number of foreign tables.
int64 AddSource(const std::string& name, const std::string& uri, const pg::Value& remote_schema,
                bool replace);
int64 RefreshSource(const std::string& name);

void RefreshSourceIfOwned(const std::string& name);
void DropSource(const std::string& name);

}  // namespace tablesync::define
