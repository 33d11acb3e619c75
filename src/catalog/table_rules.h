// What sync_add_tables was told, which goes on holding for later tables and columns.
#pragma once

#include "catalog/access.h"
#include "core/dialect.h"

namespace tablesync::catalog {

// Calls with the same group, source and `tables` are one rule.
struct TableRule {
  std::string group;
  std::string source;
  std::string tables;  // empty for all
  std::string target_schema;
  core::Options options;  // the other arguments, without the schedule
  std::string search_path;
};

using TableRules = std::vector<TableRule>;

// The one that was given last comes last.
TableRules RulesOf(const std::string& group);
void SaveRule(const TableRule& rule);

// Of the group's jobs on this source that are not paused, the first by name.
pg::Value FirstJobOn(const std::string& group, const std::string& source);

// The source's tables that the group's rules have dealt with, and that are therefore not new.
std::set<std::string> HandledTables(const std::string& group, const std::string& source);
void SaveHandled(const std::string& group, const std::string& source, const std::string& table,
                 bool is_handled);

// Some options of a job that a rule has dropped, for when its table returns: except_columns and
// transform, and its own ones if the table was gone.
core::Options LoadKeptOptions(const std::string& group, const core::QualifiedName& table);
void SaveKeptOptions(const std::string& group, const core::QualifiedName& table,
                     const core::Options& options);

}  // namespace tablesync::catalog
