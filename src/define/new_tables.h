// new_tables => 'add': before a group runs, its jobs follow the source's list of tables.
#pragma once

#include "catalog/definitions.h"
#include "catalog/table_rules.h"

namespace tablesync::define {

bool AddsNewTables(const catalog::TableRule& rule);

// Adds the jobs of new tables, and drops those of tables that are gone. Returns whether it did
// either. A failure is only a warning, so that the other tables are still synced.
bool FollowTables(const catalog::Definition& group);

void WarnLeftOut(const std::string& table, const core::Error& error);

}  // namespace tablesync::define
