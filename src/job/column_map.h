// The columns that a job gives its target: their names and types, what each is for, and where its
// value comes from. This is the one place where these names are matched with those of a table.
//
// Take a history job on `orders (id, total)` with constants {"region": "eu"}:
//
//   Name            Role           Value
//   id              kKey           source column 0
//   total           kValue         source column 1
//   region          kConstant      'eu'
//   fromtimestamp   kPeriodStart   the time of the run that inserts the version
//   totimestamp     kPeriodEnd     the time of the run that closes it
#pragma once

#include "core/job_spec.h"
#include "job/constants.h"
#include "source/shape.h"

namespace tablesync::job {

enum class Role { kKey, kValue, kConstant, kDeletedAt, kPeriodStart, kPeriodEnd };

struct MappedColumn {
  // Whether a run sets it to its own time.
  [[nodiscard]] bool IsRunTime() const { return role >= Role::kDeletedAt; }

  std::string name;  // in the target
  pg::Type type;     // what it gets when a run creates it
  Role role;
  std::optional<std::size_t> source;  // for kKey and kValue: its position in the source
  std::string constant;               // for kConstant: its value
};

class ColumnMap {
 public:
  // `chosen` and `key` are positions in `source`. Refuses names that clash, or are too many.
  ColumnMap(const source::Columns& source, const source::Positions& chosen,
            const source::Positions& key, const std::vector<Constant>& constants,
            const core::JobSpec& spec);

  // In the order that a new table gets them.
  [[nodiscard]] const std::vector<MappedColumn>& columns() const { return columns_; }

  // In the same order, except that key columns come in the order of the key.
  [[nodiscard]] std::vector<const MappedColumn*> WithRole(Role role) const;

  // The table's column for one of ours, or null if it lacks it.
  [[nodiscard]] const pg::Attribute* Match(const MappedColumn& column,
                                           const pg::Table& table) const;

  // The column of ours that a table's column of this name stands for, or null.
  [[nodiscard]] const MappedColumn* ForTargetName(const std::string& name) const;

 private:
  void Add(MappedColumn column);

  std::vector<MappedColumn> columns_;
  core::Names names_;
  source::Positions key_;
};

// A table's column of exactly this name, or else the one that differs only in letter case. For
// callers that have a name, but no map because they do not open the source.
const pg::Attribute* FindColumn(const pg::Table& table, const std::string& name);

}  // namespace tablesync::job
