// sync_add_tables: a rule that keeps a group with a job for each table of a source.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

// Applies the rule, and saves it. Returns how many jobs it added.
int64 AddTables(const std::string& source, const std::string& target_schema,
                const core::Options& options);

}  // namespace tablesync::define
