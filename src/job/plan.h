// What a job's options come to, given what its source looks like now: the columns, key and cursor
// that it reads, and the columns that it gives the target.
//
// A plan is made for each run, from the options and the source's Shape. When a job is
// defined, the key and the cursor that its plan detects are written into its effective options. So
// a run only looks those up by name, after run/source_changes.h has brought the names up to date.
// Detecting a key may also look at an existing target's.
#pragma once

#include "job/column_map.h"

namespace tablesync::job {

using source::Positions;

// What a job's past adds to its options.
struct Hindsight {
  core::Names gone;      // dropped columns, which the options may still name
  core::Options pinned;  // target names that must stay for now, by the source's names
  bool detects_key = false;
  bool had_key = false;  // the source has enforced that key
};

struct Plan {
  // Positions are those of the source's columns.
  [[nodiscard]] const source::Column& column(std::size_t position) const {
    return source.columns[position];
  }
  [[nodiscard]] core::Names Names(const Positions& positions) const;
  [[nodiscard]] const core::WritePolicy& policy() const { return spec.policy; }

  [[nodiscard]] bool KeyIsUnique() const;

  // These need a cursor.
  [[nodiscard]] pg::Type CursorType() const { return {column(*cursor).type.Base().oid}; }
  [[nodiscard]] bool CursorIsUnique() const;
  // Whether the warehouse orders the cursor's values as the source does, and can count back.
  [[nodiscard]] bool CursorIsArithmetic() const;

  core::JobSpec spec;
  core::QualifiedName target;
  source::Shape source;
  Positions chosen;  // in the source's order
  Positions key;
  std::optional<std::size_t> cursor;
  Positions update_columns, track_columns;  // those that the options list
  std::vector<Constant> constants;          // the instance is the last one
  ColumnMap map;
  // The source does not enforce the detected key for all rows, so two rows may share one.
  bool key_may_repeat;
  core::Options pinned;  // see Hindsight
};

// `instance` is given for a job in a group with a root; when it is only being defined, as "".
Plan MakePlan(const core::Options& options, source::Shape source, const pg::Value& instance,
              const Hindsight& hindsight);

// The source's own key, if the job could use it. Otherwise nothing.
core::Names UsableSourceKey(const core::Options& options, const source::Shape& source);

}  // namespace tablesync::job
