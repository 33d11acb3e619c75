// sync_add_tables: makes a group with a job for each table of a source.
#pragma once

#include "pg/spi.h"

namespace tablesync::define {

// Returns how many jobs it added.
int64 AddTables(const std::string& source, const std::string& target_schema,
                const core::Options& options);

}  // namespace tablesync::define
