// sync_add_tables: a rule that keeps a group with a job for each table of a source.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

// Saves the rule, and applies it now unless it is for `later_only`. Returns how many jobs it added.
int64 AddTables(const std::string& source, const std::string& target_schema,
                const core::Options& options, bool later_only);

}  // namespace tablesync::define
