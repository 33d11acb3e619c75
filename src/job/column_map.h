// The columns that a job gives its target: their names and types, what each is for, and where its
// value comes from. The target layer knows the source's columns only through this map, and the
// engine matches the source's names with the target's only here.
//
// Take a history job on `orders (id, total)` with constants {"region": "eu"}:
//
//   Name            Role        Value
//   id              kKey        source column 0
//   total           kValue      source column 1
//   region          kConstant   'eu'
//   fromtimestamp   kRunTime    the run's time, on kInsert
//   totimestamp     kEndTime    the run's time, on kEnd; a row is live while this is NULL
#pragma once

#include "core/job_spec.h"
#include "job/constants.h"
#include "source/shape.h"

namespace tablesync::job {

enum class Role {
  kKey,
  kValue,
  kConstant,
  kRunTime,
  kEndTime,  // the end of a version, or a deletion mark
  kOldMark,  // the mark of a job that no longer marks rows: never created, and cleared if it is
             // there
};

// What a run does to a row. To end it is to mark it, or to close its version.
enum class RowEvent { kInsert, kUpdate, kEnd };

struct Transform {
  std::string sql;  // over the source's names
  pg::Type type;
  source::Positions inputs;
};

// What the options make of the source's columns.
struct Shaping {
  core::Options names;                          // the target's, by the source's
  std::map<std::size_t, Transform> transforms;  // by position in the source
};

struct MappedColumn {
  // That of a column that a run creates. A varchar becomes text, since a view would forbid widening
  // it.
  [[nodiscard]] pg::Type CreatedType() const;
  [[nodiscard]] std::string TransformSql() const { return transform ? transform->sql : ""; }

  std::string name;  // in the target
  pg::Type type;     // that holds all of its values
  Role role;

  // For kKey and kValue: the source's column, and what its values are when they have been read and
  // transformed.
  std::optional<std::size_t> source;
  std::optional<Transform> transform;
  pg::Type incoming_type;
  core::Names incoming_fields;  // of a composite

  std::string constant;         // for kConstant
  std::set<RowEvent> timed_on;  // for kRunTime and kEndTime: when it gets the run's time
};

class ColumnMap {
 public:
  // `chosen` and `key` are positions in `source`. Refuses names that clash, or are too many.
  ColumnMap(const source::Columns& source, const source::Positions& chosen,
            const source::Positions& key, const std::vector<Constant>& constants,
            const core::JobSpec& spec, const Shaping& shaping);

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
