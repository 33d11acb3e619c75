// A job's view of its target: the layout of the rows that it writes, and the SQL fragments
// that every mode shares. In them, `t` is the target and `s` a row store in that layout.
#pragma once

#include "pg/citus.h"
#include "sync/plan.h"

namespace tablesync::sync {

// The target's column for `name`, unless it belongs to another of `rivals` by its exact name.
const pg::Attribute* MatchColumn(const pg::Table& table, const std::string& name,
                                 const core::Names& rivals);

// Whether the column takes different texts for equal, as citext does.
bool IgnoresSpelling(const pg::Attribute& column);

// A column of the row store `s`.
inline std::string Stored(std::size_t position) { return "s." + pg::StoreColumn(position); }

core::Names StoredColumns(const Positions& positions);
Positions FirstPositions(std::size_t count);

std::string RowText(const core::Names& values);
// Two select items: the values as one text, and which copy of that text the row is.
std::string NumberedCopies(const core::Names& values);

class Target {
 public:
  explicit Target(const Plan& plan);

  [[nodiscard]] pg::Types Types() const;
  [[nodiscard]] std::string Sql() const { return table.name.Sql() + " t"; }
  [[nodiscard]] std::string Column(std::size_t position) const;

  [[nodiscard]] core::Names Columns(const Positions& positions) const;
  [[nodiscard]] Positions OtherThan(const Positions& positions) const;
  // Where a source column goes in the layout, if it is written.
  [[nodiscard]] std::optional<std::size_t> PositionOf(std::size_t source) const;

  // The rows that the job may touch; and among those, the ones that are not closed or marked.
  [[nodiscard]] std::string InScope() const;
  [[nodiscard]] std::string Live() const;
  [[nodiscard]] std::string IsOpen() const;

  [[nodiscard]] std::string KeysMatch() const;
  [[nodiscard]] std::string Differs(const Positions& positions) const;

  [[nodiscard]] std::string Same(const Positions& positions) const;
  // Equal keys in two stores, `s` and `o`.
  [[nodiscard]] std::string StoredKeysMatch() const;

  // A condition on `s` alone: no row of the target meets `condition` with it.
  [[nodiscard]] std::string Lacks(const std::string& condition) const;
  // A condition between `t` and the absent rows `s` that a comparison found.
  [[nodiscard]] std::string IsAbsentRow(const pg::RowStore& absent) const;
  // Whether absent rows are known by all their values, and not by key or place.
  [[nodiscard]] bool FindsRowsByContent() const { return distribution && !enforces_key; }

  // For statements on the target that also read `rows` as _sync_rows.
  pg::Result Execute(const std::string& sql, const pg::RowStore& rows) const;
  void ForEach(const std::string& sql, const pg::RowStore& rows,
               const std::function<void(const pg::Row&)>& visit) const;

  // Whether looking these rows up by key takes less than a scan of the target.
  [[nodiscard]] bool IsLookupCheaper(const pg::RowStore& rows) const;
  [[nodiscard]] bool HasRows() const;
  [[nodiscard]] bool HasLiveRows() const;
  [[nodiscard]] int64 CountLive() const;

  pg::Table table;
  std::optional<pg::Distribution> distribution;

  // The row layout: key, constants, then the other columns.
  std::vector<pg::Attribute> columns;
  Positions sources;            // what to read for the columns that are not constants
  std::size_t match_width = 0;  // key and constants, or zero without a key
  std::size_t first_value = 0;

  Positions updated;  // what an update in place writes
  Positions tracked;  // what opens a new version

  std::optional<std::string> started_at, ended_at;  // period, or deletion mark
  bool enforces_key = false;
  bool keys_are_unique = false;  // those of the source, also by the target's idea of equality

 private:
  void LayOut(const Plan& plan);
  void ChooseUpdated(const Plan& plan);
  void ClearOldMarks(const Plan& plan);

  core::Names scope_;  // a condition for each constant
};

}  // namespace tablesync::sync
