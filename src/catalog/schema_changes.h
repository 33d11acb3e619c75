// The rows of sync_schema_changes. A change that a run has followed is only logged. One that needs
// a person stands until its cause is gone, and is pending until then unless it is acknowledged.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::catalog {

struct SchemaChange {
  std::string change;  // added, renamed, retyped, dropped, key, new table or table gone
  std::string name;
  std::string detail;
};

using SchemaChanges = std::vector<SchemaChange>;

// Both give a NOTICE for each row that they add. `of` is a job or, for new tables, a group.
void LogSchemaChange(const Definition& of, const SchemaChange& change);
// Of the standing changes whose detail starts with `prefix`, only `changes` stand from now on.
void SaveStandingChanges(const Definition& of, const SchemaChanges& changes,
                         const std::string& prefix = "");

// The names of the tables that stand as new in a group.
core::Names StandingTables(const std::string& group);

// Returns how many were pending. A group's include those of its jobs.
int64 AcknowledgeChanges(const Definition& of);

}  // namespace tablesync::catalog
