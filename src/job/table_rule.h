// What the rules of sync_add_tables select: tables, and the columns that are private.
#pragma once

#include "catalog/table_rules.h"
#include "source/shape.h"

namespace tablesync::job {

using Listing = std::vector<source::TableEntry>;

core::Names NamesOf(const Listing& tables);

// What `tables` or `except_tables` match. A view is selected only by its own name.
core::Names SelectedTables(const catalog::TableRule& rule, const Listing& tables);
core::Names ExceptedTables(const catalog::TableRule& rule, const core::Names& tables);

// Those of the source's rules that select this table, in their order.
catalog::TableRules RulesFor(const catalog::TableRules& rules, const core::QualifiedName& table);

// The tables that the source's rules select, but that they have not dealt with and that have no
// job.
core::Names NewTables(const catalog::TableRules& rules, const std::string& source,
                      const Listing& tables);

// Of one table, by a rule's `except_columns` and `transform`.
struct PrivateColumns {
  PrivateColumns() = default;
  PrivateColumns(const core::Options& rule_options, const std::string& table,
                 const core::Names& columns);

  // Those of `columns` that are private by a job's own options.
  static PrivateColumns OfJob(const core::Options& job_options, const core::Names& columns);

  void AddTo(core::Options& job_options) const;
  void RemoveFrom(core::Options& job_options) const;

  core::Names excepted;
  core::Options transforms;
  std::set<std::string> used;  // the option and the text of each entry that matched
};

// The same texts for all entries of those two options.
std::set<std::string> PrivateEntries(const core::Options& rule_options);

}  // namespace tablesync::job
