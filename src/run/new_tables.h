// Lists in sync_schema_changes the tables that a group's rules select, but that have no job.
#pragma once

#include "catalog/schema_changes.h"
#include "job/table_rule.h"
#include "run/running_job.h"
#include "source/sources.h"

namespace tablesync::run {

// The source's tables and views, under the names that their foreign tables get.
job::Listing ListTables(const std::string& source, source::Sources& sources);

// `why` it has no job; empty if only because new_tables is `report`.
catalog::SchemaChange NewTable(const std::string& source, const std::string& table,
                               const std::string& why = "");
// Replaces the group's list of this source's new tables.
void SaveNewTables(const catalog::Definition& group, const std::string& source,
                   const catalog::SchemaChanges& tables);

// Uses the run's own connections. Of the atomic runs of a group, one does it for each source.
void ReportNewTables(const RunningJobs& jobs, source::Sources& sources);

}  // namespace tablesync::run
